"""The inputs that a network was trained for, and how others are brought within them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...imaging.model import ImagingModel
from ...imaging.motion import diversity
from ...imaging.psf import PSF, GaussianPSF, gaussian_psf


class Tolerance(NamedTuple):
    """How far an input may differ from those of training, as multiples of theirs."""

    psf: tuple[float, float]
    noise: tuple[float, float]
    density: float
    diversity: float


# Measured on the shipped models: where they stay ahead of the average, and where they match or beat `vb`.
USABLE = Tolerance(psf=(0.5, 1.6), noise=(0.0, 10.0), density=0.7, diversity=0.85)
BEST = Tolerance(psf=(0.9, 1.1), noise=(0.6, 4.0), density=0.9, diversity=0.95)

_UNLIKE_A_GAUSSIAN = 0.03  # in the transfer function, at any frequency
_OVERSHOOT = 0.6  # how far a sharpened image may pass the frames' extremes, over their difference
_STRAY = 0.1  # of the data range: as far as noise and glints take frames beyond it


class Domain(NamedTuple):
    """What training saw. An untrained network knows its scale alone."""

    scale: int
    psf: Sequence[Sequence[float]] | None = None  # the least and the greatest (row, col) sigma
    noise: float = 0.0  # white is 1
    density: float = 1.0  # samples to an output pixel
    diversity: float = 1.0  # how evenly they lie, from 0 to 1
    blur_after_sampling: bool = False

    def mismatch(self, imaging: ImagingModel, noise: float | None, data_range: float, bear: Tolerance) -> str | None:
        """Why the network does not suit this input, as the end of a sentence about it; or None."""
        if imaging.scale != self.scale:
            return f"is for scale {self.scale}, not {imaging.scale}"
        if self.psf is None:
            return None
        if imaging.blur_after_sampling != self.blur_after_sampling:
            return f"was trained with blur_after_sampling={self.blur_after_sampling}"
        if reason := _psf_mismatch(imaging, *np.multiply(self.psf, np.reshape(bear.psf, (2, 1)))):
            return reason
        if (density := density_of(imaging.motion)) < bear.density * self.density:
            return f"needs about {self.density:.2f} samples to an output pixel, and these frames give {density:.2f}"
        if diversity(imaging.motion, imaging.shape) < bear.diversity * self.diversity:
            return "needs frames that sample evenly between each other's pixels, and these do not"
        ratio = self.noise_ratio(imaging, noise) / data_range if noise is not None and self.noise else 1
        if not bear.noise[0] <= ratio <= bear.noise[1]:
            return (
                f"suits {bear.noise[0]:g} to {bear.noise[1]:g} times the noise of its training, not {ratio:.3g} times"
            )
        return None

    def return_psf(self, imaging: ImagingModel) -> PSF:
        """The PSF for A'. The long steps are tuned to the blur of A'A, so what A lacks of it is added here."""
        sigmas = sigmas_of(imaging)
        if self.psf is None or (sigmas >= self.psf[0]).all():
            return imaging.psf
        return gaussian_psf(np.sqrt(2 * np.maximum(sigmas, self.psf[0]) ** 2 - sigmas**2))

    def window(
        self, imaging: ImagingModel, low: float, high: float, data_range: float, noise: float | None
    ) -> tuple[float, float]:
        """(black, span): the intensities that the network is to see as 0..1, for frames that run from `low` to `high`.

        That is 0..`data_range` for the noise of training. With other noise it is the span in which the noise looks as
        it did in training, so far as the image still fits in it.
        """
        if not math.isfinite(low + high):
            raise ValueError("frames hold NaN or infinity: mask those samples")
        contrast, floor, ceiling = high - low, 0.0, data_range
        stray = _STRAY * data_range + 5 * (noise or 0)
        if low < -stray or high > data_range + stray:
            floor, ceiling = -math.inf, math.inf
        black, white = max(floor, low - _OVERSHOOT * contrast), min(ceiling, high + _OVERSHOOT * contrast)
        wanted = data_range if noise is None or not self.noise else self.noise_ratio(imaging, noise)
        span = max(white - black, wanted) or data_range
        return max(floor, min((black + white - span) / 2, ceiling - span)), span

    def noise_ratio(self, imaging: ImagingModel, noise: float) -> float:
        """The noise per output pixel, over that in training."""
        return noise / self.noise * math.sqrt(self.density / density_of(imaging.motion))


class BurstDomain(NamedTuple):
    """What the training of a burst network saw. An untrained one has no limits."""

    scales: Sequence[int] | None = None
    psf: Sequence[Sequence[float]] | None = None  # the least and the greatest (row, col) sigma
    frames: int = 1  # the fewest

    def mismatch(self, imaging: ImagingModel) -> str | None:
        """As for `Domain`. The motion and the noise may be any."""
        if self.scales is None or self.psf is None:
            return None
        if imaging.scale not in self.scales:
            return f"is for scale {', '.join(map(str, self.scales))} only, not {imaging.scale}"
        if len(imaging.motion) < self.frames:
            return f"needs at least {self.frames} frames"
        if imaging.blur_after_sampling:
            return "was trained with blur_after_sampling=False"
        return _psf_mismatch(imaging, *np.array(self.psf))


def _psf_mismatch(imaging: ImagingModel, least: np.ndarray, most: np.ndarray) -> str | None:
    if (((sigmas := sigmas_of(imaging)) < least) | (sigmas > most)).any():
        return f"suits a PSF from {_pair(least)} to {_pair(most)} frame pixels, not {', '.join(map(_pair, sigmas))}"
    if not _near_gaussian(imaging):
        return "was trained on Gaussian PSFs, and this kernel is far from a centred, upright Gaussian"
    return None


def density_of(motion: np.ndarray) -> float:
    """Samples to an output pixel, for a motion (..., P, 2, 3)."""
    return float((1 / np.abs(np.linalg.det(motion[..., :2]))).sum(axis=-1).mean())


def sigmas_of(imaging: ImagingModel) -> np.ndarray:
    """The PSF's standard deviation along (row, col) in frame pixels, for each channel."""
    if isinstance(imaging.psf, GaussianPSF):
        return np.array(imaging.psf.sigma)
    profiles = imaging.psf.value.sum(axis=1), imaging.psf.value.sum(axis=0)
    variances = [profile @ (np.arange(len(profile)) - len(profile) // 2) ** 2 for profile in profiles]
    return np.sqrt(np.maximum([variances], 0)) / imaging.scale


def _near_gaussian(imaging: ImagingModel) -> bool:
    if isinstance(imaging.psf, GaussianPSF):
        return True
    impulse, both = np.zeros((64, 64)), (imaging.psf, gaussian_psf(sigmas_of(imaging)))
    impulse[32, 32] = 1
    given, gaussian = (psf.on_grid(imaging.scale).apply(impulse, "wrap") for psf in both)
    return bool(np.abs(np.fft.rfft2(given - gaussian)).max() < _UNLIKE_A_GAUSSIAN)


def _pair(sigma: np.ndarray) -> str:
    return f"({sigma[0]:.2f}, {sigma[1]:.2f})"
