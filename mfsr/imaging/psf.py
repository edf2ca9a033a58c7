"""Point spread functions: the whole blur from the output to a frame."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..kernels.blur import gaussian_taps
from ..kernels.device import to_host
from .blur import Blur

_WIDEST_SIGMA = 16  # frame pixels


class PSF(ABC):
    @abstractmethod
    def kernels(self, scale: float) -> list[np.ndarray]:
        """The 2-D kernel on a grid with `scale` pixels to a frame pixel, or each channel's."""

    def on_grid(self, scale: float, spline: bool = False) -> Blur:
        """This PSF as an operator on such a grid."""
        return _blur(self, scale, spline)

    @property
    def value(self) -> Any:
        """The simplest argument for `psf=` that means this PSF."""
        return self


@dataclass(frozen=True)
class GaussianPSF(PSF):
    """A Gaussian along the output's axes. `sigma` is in frame pixels: a (row, col) for all channels, or one each."""

    sigma: tuple[tuple[float, float], ...]

    @property
    def value(self) -> Any:
        if len(self.sigma) > 1:
            return self
        rows, cols = self.sigma[0]
        return rows if rows == cols else (rows, cols)

    def kernels(self, scale: float) -> list[np.ndarray]:
        return [np.outer(*(gaussian_taps(scale * sigma) for sigma in pair)) for pair in self.sigma]


@dataclass(frozen=True, eq=False)
class KernelPSF(PSF):
    """Any small kernel on the output grid, centred on element (rows // 2, cols // 2). It sums to 1."""

    kernel: np.ndarray

    @property
    def value(self) -> np.ndarray:
        return self.kernel

    def kernels(self, scale: float) -> list[np.ndarray]:
        return [self.kernel]


@lru_cache(maxsize=16)
def _blur(psf: PSF, scale: float, spline: bool) -> Blur:
    return Blur.of(psf.kernels(scale), spline)


def gaussian_psf(sigma: Any) -> GaussianPSF:
    """The Gaussian whose `sigma`, in frame pixels, is a number, a (row, col), or a (row, col) for each channel."""
    pairs = np.asarray(sigma, np.float64) * np.ones((1, 2))
    if not ((pairs >= 0) & (pairs <= _WIDEST_SIGMA)).all():
        raise ValueError(f"psf must be a standard deviation from 0 to {_WIDEST_SIGMA} frame pixels, not {sigma}")
    return GaussianPSF(tuple((rows, cols) for rows, cols in pairs.tolist()))


def as_psf(psf: Any) -> PSF:
    """What `psf=` means: a Gaussian's sigma in frame pixels, its (row, col), a 2-D kernel, or a PSF object."""
    if isinstance(psf, PSF):
        return psf
    values = to_host(psf)
    if values.dtype.kind not in "iuf" or not (values.ndim in (0, 2) or values.shape == (2,)):
        raise ValueError(f"psf must be a Gaussian's sigma, its (row, col), or a 2-D kernel, not {psf!r}")
    if values.ndim < 2:
        return gaussian_psf(values)
    total = values.sum(dtype=np.float64)
    if not np.isfinite(total) or total <= 0:
        raise ValueError("psf, as a 2-D kernel, must be finite and have a positive sum")
    return KernelPSF(values / total)
