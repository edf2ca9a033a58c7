"""The posterior in the Fourier domain, as it would be if the weights were the same everywhere.

That gives CG its preconditioner, and gives variances by table: each pixel is treated as part of a stationary problem
with its own level of prior weights.
"""

from typing import NamedTuple

import numpy as np

from ..imaging.model import ImagingModel
from ..imaging.motion import sampling_phases
from ..kernels.device import Array, Device
from ..kernels.estimation.prior import LOG_RANGE, TERMS, inverse_spectrum


class Prior(NamedTuple):
    """exp(-sum_l |sqrt(w_l) Q_l x|^2 / 2). Methods differ in their filters, and in how they set the weights."""

    filters: np.ndarray  # (K, h, w)
    weights: Array  # (C, K, H, W)
    typical: np.ndarray  # (C, K): each filter's usual weight
    bounds: Array | None = None  # (2, C, H, W): a pixel that strays beyond these is pulled back


_MODES = 1024
_NODES = np.cos(np.pi * (np.arange(16) + 0.5) / 16)
_FIT = np.linalg.pinv(np.vander(_NODES, TERMS))


class Modes:
    """A sample of the eigenvectors of B'B.

    Sampling couples each frequency to its s^2 aliases, so B'B is not circulant but has s^2 x s^2 blocks. With few
    frames most of a block's eigenvalues are 0; its diagonal alone would credit the data with more than they hold.
    """

    def __init__(self, model: ImagingModel) -> None:
        scale, count = model.scale, max(_MODES // model.scale**2, 32)
        # Evenly scattered frequencies, each at a place of its own: under rotation the sampling phases vary with place.
        scatter = (0.5 + np.arange(count)[:, None] * 1.1673039782614187 ** -np.arange(1, 5)) % 1
        aliases = np.indices((scale, scale)).reshape(2, -1).T
        self.frequencies = (scatter[:, None, :2] + aliases) / scale
        phases = np.exp(2j * np.pi * aliases @ sampling_phases(model.motion, scatter[:, 2:] * model.shape) / scale)
        blur = np.sqrt(np.mean([self._power(kernel) for kernel in model.psf.kernels(scale)], axis=0))
        # Measured against a typical prior's spectrum, so that the modes nearly diagonalise the prior too.
        softness = (np.sin(np.pi * self.frequencies) ** 2).sum(axis=-1) ** -0.75
        rows = phases * (blur * softness)[..., None] / np.sqrt(len(model.motion))
        strength, vectors = np.linalg.eigh(rows @ rows.conj().transpose(0, 2, 1))
        self._parts = np.abs(vectors * softness[..., None]) ** 2
        lengths = self._parts.sum(axis=1)
        self._parts /= lengths[:, None]
        self._data = (np.maximum(strength, 0) / lengths).ravel()
        self._known: dict[bytes, np.ndarray] = {}

    def response_variances(self, filters: np.ndarray, precision: np.ndarray, prior: Prior) -> np.ndarray:
        """diag(Q_l R Q_l') for any `filters`, (C, K), where the prior has its typical weights."""
        variances = 1 / (precision[:, None] * self._data + prior.typical @ self._powers(prior.filters))
        return variances @ self._powers(filters).T / len(self._data)

    def table(self, precision: np.ndarray, prior: Prior) -> np.ndarray:
        """Polynomials, (C, K + 2, TERMS), for a data `precision` per pixel, (C,).

        By level s of the weights they give the logarithms of: for each filter, the precision of its response that is
        not its own weight, 1 / v_l - s G_l; the share of a pixel that the data determine; a pixel's variance.
        """
        powers, typical = self._powers(prior.filters), prior.typical
        levels = np.exp(LOG_RANGE * _NODES)[:, None]
        data = precision[:, None, None] * self._data
        variances = 1 / (data + levels * (typical @ powers)[:, None])
        others = powers.shape[1] / (variances @ powers.T) - levels * typical[:, None]
        columns = [others, (data * variances).mean(axis=-1, keepdims=True), variances.mean(axis=-1, keepdims=True)]
        return (_FIT @ np.log(np.maximum(np.concatenate(columns, axis=-1), 1e-20))).transpose(0, 2, 1)

    def _powers(self, filters: np.ndarray) -> np.ndarray:
        """|Q_l v|^2 for each filter and mode."""
        if (key := filters.tobytes()) not in self._known:
            self._known[key] = np.einsum("lfa,fam->lfm", self._power(filters), self._parts).reshape(len(filters), -1)
        return self._known[key]

    def _power(self, kernel: np.ndarray) -> np.ndarray:
        down, across = (
            np.exp(2j * np.pi * self.frequencies[..., axis, None] * np.arange(size)).reshape(-1, size)
            for axis, size in enumerate(kernel.shape[-2:])
        )
        return (np.abs(((down @ kernel) * across).sum(axis=-1)) ** 2).reshape(
            *kernel.shape[:-2], len(self.frequencies), -1
        )


def blur_powers(model: ImagingModel, device: Device) -> Array:
    """|H|^2 on the grid of `rfft2`, for the PSF or for each channel's."""
    blurs = model.psf.kernels(model.scale)
    padded = device.full((len(blurs), *model.shape), 0)
    for plane, blur in zip(padded, blurs, strict=True):
        plane[: blur.shape[0], : blur.shape[1]] = device.asarray(blur)
    return np.abs(device.rfft2(padded)) ** 2


class Circulant:
    """The inverse of the system's circulant part, 1 / (beta |H|^2 + sum_l G_l |Q_l|^2), on the grid of `rfft2`."""

    def __init__(self, device: Device, model: ImagingModel, channels: int) -> None:
        self._device, self._shape = device, model.shape
        self.power = device.asarray(np.stack([blur_powers(model, device).mean(axis=0)] * channels))
        self._known: dict[bytes, tuple[np.ndarray, Array]] = {}

    def inverse(self, precision: np.ndarray, prior: Prior) -> Array:
        if (key := prior.filters.tobytes()) not in self._known:
            self._known[key] = self._factors(prior.filters)
        downs, across = self._known[key]
        down = (prior.typical @ downs.reshape(len(downs), -1)).reshape(-1, *downs.shape[1:])
        out = self._device.empty(self.power.shape)
        inverse_spectrum(out, self.power, *map(self._device.asarray, (precision, down)), across)
        return out

    def _factors(self, filters: np.ndarray) -> tuple[np.ndarray, Array]:
        """Each |Q_l|^2 as a product of two thin matrices, of which the second is the same for all filters."""
        rows, cols = self._shape
        spectra = np.abs(np.fft.fft2(filters, [2 * size - 1 for size in filters.shape[1:]])) ** 2
        correlations = np.fft.fftshift(np.fft.ifft2(spectra).real, axes=(1, 2))
        lags = [np.arange(size) - size // 2 for size in correlations.shape[1:]]
        down = np.exp(2j * np.pi * np.outer(np.arange(rows) / rows, lags[0])) @ correlations
        across = np.exp(2j * np.pi * np.outer(lags[1], np.arange(cols // 2 + 1) / cols))
        return np.concatenate([down.real, -down.imag], axis=-1), self._device.asarray(np.r_[across.real, across.imag])
