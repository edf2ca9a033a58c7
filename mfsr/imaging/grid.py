"""The grid that a solver works on: the output with a margin, since a scene goes on beyond what is shown."""

import math

import numpy as np
from scipy import fft

from .. import kernels
from ..kernels.device import Array, device_of
from .alignment import within
from .model import ImagingModel
from .motion import compose, invert, shift


class Grid:
    """The margin lets the samples at the output's edge be modelled in full. Samples that look further are dropped."""

    def __init__(self, model: ImagingModel, for_fft: bool = True) -> None:
        self._shape = model.shape
        periodic = model.boundary == "wrap"
        blur = max(max(kernel.shape) for kernel in model.psf.kernels(1 if model.blur_after_sampling else model.scale))
        # A Gaussian's last quarter, beyond 3 sigma, is too faint to matter.
        reach = math.ceil(0.75 * (blur // 2) * (model.scale if model.blur_after_sampling else 1)) + 1
        self._reach = -math.inf if periodic else reach
        sizes = [size + 2 * (reach + 3) for size in model.shape]
        rows, cols = model.shape if periodic else [fft.next_fast_len(n, True) for n in sizes] if for_fft else sizes
        self.shape = rows, cols
        self.corner = (rows - model.shape[0]) // 2, (cols - model.shape[1]) // 2
        self.model = model.replace(motion=compose(shift(self.corner), model.motion), shape=self.shape)

    def keep(self, good: Array, motion: np.ndarray | None = None) -> Array:
        """`good`, less the samples that depend on what lies beyond the grid: under the model's motion, or another."""
        return within(good, self.model.motion if motion is None else motion, self.shape, self._reach)

    def crop(self, image: Array) -> Array:
        (top, left), (rows, cols) = self.corner, self._shape
        return image[..., top : top + rows, left : left + cols]


def coverage(model: ImagingModel, good: Array, used: np.ndarray) -> Array:
    """Which output pixels lie within a good pixel of a frame that was `used`."""
    covered = device_of(good).full(model.shape, 0, bool)
    for frame in np.flatnonzero(used).tolist():
        back = compose(shift([1, 1]), invert(model.motion[frame]))
        # With a rim of zeros; samples that leave even that are folded back, and so are masked.
        seen = kernels.warp(np.pad(good[frame], 1), back, model.shape, "linear")[None]
        covered |= within(seen, back[None], (good.shape[1] + 2, good.shape[2] + 2), 0)[0] > 0.24
        if covered.all():
            break
    return covered
