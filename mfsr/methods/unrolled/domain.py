"""The inputs that a network was trained for, and how others are brought within them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...imaging.model import ImagingModel
from ...imaging.motion import diversity

# What the shipped models bear, as multiples of what they were trained on. See docs/training.md.
_PSF_RANGE = (0.7, 1.3)
_THINNEST = 0.7
_LEAST_DIVERSITY = 0.7
_NOISIEST = 16.0

_OVERSHOOT = 4.0  # how far a sharpened image may pass the frames' extremes, over their difference
_STRAY = 0.1  # of the data range: as far as noise and glints take frames beyond it


class Domain(NamedTuple):
    """What training saw. An untrained network knows its scale alone."""

    scale: int
    psf: Sequence[Sequence[float]] | None = None  # the least and the greatest (row, col) sigma
    noise: float = 0.0  # white is 1
    density: float = 1.0  # samples to an output pixel
    diversity: float = 1.0  # how evenly they lie, from 0 to 1
    blur_after_sampling: bool = False

    def mismatch(self, imaging: ImagingModel, noise: float | None, data_range: float) -> str | None:
        """Why the network cannot be adapted to this input, as the end of a sentence about it; or None."""
        if imaging.scale != self.scale:
            return f"is for scale {self.scale}, not {imaging.scale}"
        if self.psf is None:
            return None
        if imaging.blur_after_sampling != self.blur_after_sampling:
            return f"was trained with blur_after_sampling={self.blur_after_sampling}"
        sigmas, (least, most) = _sigmas(imaging), np.array(self.psf)
        if (sigmas < _PSF_RANGE[0] * least).any() or (sigmas > _PSF_RANGE[1] * most).any():
            suits = " to ".join(_pair(bound) for bound in (_PSF_RANGE[0] * least, _PSF_RANGE[1] * most))
            return f"suits a PSF from {suits} frame pixels, not {', '.join(map(_pair, sigmas))}"
        if (density := density_of(imaging.motion)) < _THINNEST * self.density:
            return f"needs about {self.density:.2f} samples to an output pixel, and these frames give {density:.2f}"
        if diversity(imaging.motion, imaging.shape) < _LEAST_DIVERSITY * self.diversity:
            return "needs frames that sample evenly between each other's pixels, and these do not"
        if noise and self.noise and (ratio := self.noise_ratio(imaging, noise) / data_range) > _NOISIEST:
            return f"copes with {_NOISIEST:g} times the noise that it was trained for, and this is {ratio:.0f} times"
        return None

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
            floor, ceiling = low - contrast / 2, high + contrast / 2
        black, white = max(floor, low - _OVERSHOOT * contrast), min(ceiling, high + _OVERSHOOT * contrast)
        wanted = data_range if noise is None or not self.noise else self.noise_ratio(imaging, noise)
        span = max(white - black, wanted) or data_range
        return max(floor, min((black + white - span) / 2, ceiling - span)), span

    def noise_ratio(self, imaging: ImagingModel, noise: float) -> float:
        """The noise per output pixel, over that in training."""
        return noise / self.noise * math.sqrt(self.density / density_of(imaging.motion))


def density_of(motion: np.ndarray) -> float:
    """Samples to an output pixel, for a motion (..., P, 2, 3)."""
    return float((1 / np.abs(np.linalg.det(motion[..., :2]))).sum(axis=-1).mean())


def _sigmas(imaging: ImagingModel) -> np.ndarray:
    """The PSF's standard deviation along (row, col) in frame pixels, for each channel."""
    sigmas = []
    for kernel in imaging.psf.kernels(imaging.scale):
        for profile in (kernel.sum(axis=1), kernel.sum(axis=0)):
            places = np.arange(len(profile))
            sigmas.append(math.sqrt(max(profile @ (places - profile @ places) ** 2, 0)))
    return np.reshape(sigmas, (-1, 2)) / imaging.scale


def _pair(sigma: np.ndarray) -> str:
    return f"({sigma[0]:.2f}, {sigma[1]:.2f})"
