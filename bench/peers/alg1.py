"""Chantas's ALG1 in plain NumPy and SciPy: FFT operators, unpreconditioned CG, the SAR start. Scenes are periodic."""

from collections.abc import Callable

import numpy as np
from scipy import fft, optimize
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import digamma

_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))
_CG_TOLERANCE = 1e-5
_SAR_ROUNDS = 10
_ROUNDS = 2  # ALG1 is at its best here; run on, it flattens the image into a cartoon


class PeriodicModel:
    """B of eq. 1 for translations: a sinc shift and a circulant blur as one spectral product, then decimation."""

    def __init__(self, motion: np.ndarray, psf: np.ndarray, shape: tuple[int, int]) -> None:
        self.shape, self.scale = shape, round(motion[0, 0, 0])
        self.frequencies = np.stack(np.meshgrid(fft.fftfreq(shape[0]), fft.rfftfreq(shape[1]), indexing="ij"))
        offsets = motion[:, :, 2] + (np.array(psf.shape) - 1) / 2
        ramps = np.exp(2j * np.pi * np.tensordot(offsets, self.frequencies, axes=1))
        # The round trip makes the Nyquist terms those of a real kernel.
        self.transfer = fft.rfft2(fft.irfft2(ramps * fft.rfft2(psf, shape), shape))
        self.applications = 0

    def forward(self, image: np.ndarray) -> np.ndarray:
        return fft.irfft2(self.transfer * fft.rfft2(image), self.shape)[:, :: self.scale, :: self.scale]

    def adjoint(self, frames: np.ndarray) -> np.ndarray:
        spread = np.zeros((len(frames), *self.shape))
        spread[:, :: self.scale, :: self.scale] = frames
        return fft.irfft2((self.transfer.conj() * fft.rfft2(spread)).sum(axis=0), self.shape)

    def normal(self, image: np.ndarray) -> np.ndarray:
        self.applications += 1
        return self.adjoint(self.forward(image))


def alg1(frames: np.ndarray, model: PeriodicModel) -> np.ndarray:
    """Eqs. 12 to 15 without the variance term, on four first differences, from nu = 1."""
    image, noise_precision = _sar(frames, model)
    squares = _differences(image) ** 2
    nu = np.ones((len(squares), 1, 1))
    precision = 1 / squares.mean(axis=(1, 2), keepdims=True)
    for _ in range(_ROUNDS):
        squares = _differences(image) ** 2
        local = (nu + 1) / (nu + precision * squares)
        precision = 1 / (local * squares).mean(axis=(1, 2), keepdims=True)
        nu = np.reshape([_next_nu(*pair) for pair in zip(nu.flat, local, strict=True)], nu.shape)
        weights = precision * local / (len(squares) * noise_precision)
        image = _solve(model, frames, lambda x, weights=weights: _differences_adjoint(weights * _differences(x)), image)
    return image


def _sar(frames: np.ndarray, model: PeriodicModel) -> tuple[np.ndarray, float]:
    """The stationary solution and the noise precision, by evidence maximisation with the circulant part of B'B."""
    data = (np.abs(model.transfer) ** 2).sum(axis=0) / model.scale**2
    roughness = (4 - 2 * np.cos(2 * np.pi * model.frequencies).sum(axis=0)) ** 2

    def smooth(image: np.ndarray) -> np.ndarray:
        return fft.irfft2(roughness * fft.rfft2(image), model.shape)

    image, ratio = np.kron(frames[0], np.ones((model.scale, model.scale))), 0.01
    for _ in range(_SAR_ROUNDS):
        image = _solve(model, frames, lambda x, ratio=ratio: ratio * smooth(x), image)
        determined = image.size * fft.irfft2(data / (data + ratio * roughness), model.shape)[0, 0]
        noise_precision = (frames.size - determined) / ((frames - model.forward(image)) ** 2).sum()
        before, ratio = ratio, determined / (image * smooth(image)).sum() / noise_precision
        if abs(ratio / before - 1) < 0.05:
            break
    return image, noise_precision


def _solve(model: PeriodicModel, frames: np.ndarray, prior: Callable[..., np.ndarray], start: np.ndarray) -> np.ndarray:
    """Solve (B'B + prior) m = B'y."""

    def product(vector: np.ndarray) -> np.ndarray:
        return (model.normal(vector.reshape(model.shape)) + prior(vector.reshape(model.shape))).ravel()

    system = LinearOperator((start.size, start.size), product, dtype=np.float64)
    return cg(system, model.adjoint(frames).ravel(), start.ravel(), rtol=_CG_TOLERANCE)[0].reshape(model.shape)


def _differences(image: np.ndarray) -> np.ndarray:
    return np.stack([image - np.roll(image, step, (0, 1)) for step in _NEIGHBOURS])


def _differences_adjoint(fields: np.ndarray) -> np.ndarray:
    return np.sum([f - np.roll(f, (-r, -c), (0, 1)) for f, (r, c) in zip(fields, _NEIGHBOURS, strict=True)], axis=0)


def _next_nu(nu: float, local: np.ndarray) -> float:
    constant = np.mean(np.log(local) - local) + digamma((nu + 1) / 2) - np.log((nu + 1) / 2) + 1
    return optimize.brentq(lambda v: constant - digamma(v / 2) + np.log(v / 2), 1e-3, 1e3)
