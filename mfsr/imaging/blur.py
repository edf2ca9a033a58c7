"""A PSF as an operator on one grid."""

import math
from dataclasses import dataclass

import numpy as np

from .. import kernels
from ..kernels.blur import Halves, even_filter
from ..kernels.device import Array, device_of

# The inverse of the cubic B-spline at whole pixels, (1, 4, 1) / 6. It turns an image into its spline coefficients.
_PREFILTER = math.sqrt(3) * (math.sqrt(3) - 2) ** np.abs(np.arange(-12, 13))
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True, eq=False)
class Blur:
    """Convolution with a 2-D `kernel`, then with an `even`, separable one. Either may be absent."""

    kernel: np.ndarray | None
    even: tuple[Halves, Halves] | None

    @classmethod
    def of(cls, psf: list[np.ndarray], spline: bool) -> "Blur":
        """The blur with one kernel, or one for each channel. With `spline` it gives the result's spline coefficients.

        A separable PSF takes up the spline's prefilter, which then costs nothing.
        """
        if all(_is_even_and_separable(kernel) for kernel in psf):
            down, across = (tuple(_half(kernel.sum(axis), spline) for kernel in psf) for axis in (1, 0))
            return cls(None, (down, across))
        prefilter = (_half(np.ones(1), spline),)
        return cls(psf[0], (prefilter, prefilter) if spline else None)

    def apply(self, image: Array, boundary: str, out: Array | None = None) -> Array:
        if self.kernel is not None:
            kernel = device_of(image).asarray(self.kernel, np.float64)
            image = kernels.convolve(image, kernel, boundary=boundary, out=None if self.even else out)
        return self._filtered(image, boundary, out)

    def adjoint(self, image: Array, boundary: str, out: Array | None = None) -> Array:
        if self.kernel is None:
            return self._filtered(image, boundary, out)
        kernel = device_of(image).asarray(self.kernel, np.float64)
        return kernels.convolve_adjoint(self._filtered(image, boundary), kernel, boundary=boundary, out=out)

    def _filtered(self, image: Array, boundary: str, out: Array | None = None) -> Array:
        if self.even is None:
            return image
        if (count := len(self.even[0])) > 1 and image.shape[-3:-2] != (count,):
            raise ValueError(f"psf is for {count} channels, but the frames have {math.prod(image.shape[-3:-2])}")
        return even_filter(image, *self.even, boundary, out)


def _is_even_and_separable(kernel: np.ndarray) -> bool:
    mirrored = np.outer(kernel.sum(1)[::-1], kernel.sum(0)[::-1])
    others = mirrored, kernel[::-1], kernel[:, ::-1]
    return kernel.size % 2 == 1 and all(np.abs(other - kernel).max() < 1e-7 * kernel.max() for other in others)


def _half(taps: np.ndarray, spline: bool) -> tuple[float, ...]:
    if spline:
        taps = np.convolve(taps, _PREFILTER)
        skip = np.argmax(np.abs(taps) > _NEGLIGIBLE * taps.max())
        taps = taps[skip : len(taps) - skip] / taps[skip : len(taps) - skip].sum()
    return tuple(taps[len(taps) // 2 :].tolist())
