"""The separable Gaussian PSF."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..arguments import output, planes, real_arrays
from ..boundary import wraps
from ..device import Array, Device, to_host

LARGEST_RADIUS = 1024

Halves = tuple[tuple[float, ...], ...]


def gaussian_blur(
    image: Array, sigma: Any, *, radius: int | None = None, boundary: str = "reflect", out: Array | None = None
) -> Array:
    """Convolve `image`, (..., H, W), with a Gaussian that is sampled at whole pixels and scaled to sum to 1.

    `sigma`, in pixels, is a number, (row, col), or (C, 2) with a (row, col) for each channel of (..., C, H, W).
    The Gaussian is cut at 4 sigma, as in SciPy, unless `radius` says otherwise.
    """
    down, across = zip(*_sigmas(sigma), strict=True)
    if len(down) > 1 and np.shape(image)[-3:-2] != (len(down),):
        raise ValueError(
            f"sigma is for {len(down)} channels, so image must be (..., {len(down)}, H, W), not {np.shape(image)}"
        )
    return even_filter(image, _gaussian_halves(down, radius), _gaussian_halves(across, radius), boundary, out)


def gaussian_blur_adjoint(
    image: Array, sigma: Any, *, radius: int | None = None, boundary: str = "reflect", out: Array | None = None
) -> Array:
    """The exact adjoint of `gaussian_blur`. An even kernel is its own adjoint at mirrored and periodic borders."""
    return gaussian_blur(image, sigma, radius=radius, boundary=boundary, out=out)


def even_filter(image: Array, down: Halves, across: Halves, boundary: str, out: Array | None = None) -> Array:
    """Convolve with any separable, even kernel: for all channels or for each, its taps from the centre outwards."""
    device, (image,) = real_arrays(image=image)
    images = planes("image", image)
    out = output(out, image.shape, image, image)
    taps = (_on_device(device, image.dtype, halves) for halves in (down, across))
    device.schedule(__name__).blur(images, *taps, wraps(boundary), out.reshape(images.shape))
    return out


def gaussian_taps(sigma: float, radius: int | None = None) -> np.ndarray:
    """The 1-D kernel that `gaussian_blur` uses, of odd length."""
    radius = int(4 * sigma + 0.5) if radius is None else radius
    if not isinstance(radius, int | np.integer) or not 0 <= radius <= LARGEST_RADIUS:
        raise ValueError(f"radius (4 sigma by default) must be a whole number from 0 to {LARGEST_RADIUS}, not {radius}")
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / max(sigma, 1e-3)) ** 2)
    return taps / taps.sum()


def _sigmas(sigma: Any) -> list[list[float]]:
    """`sigma` as a (row, col) pair for each channel."""
    if isinstance(sigma, float | int) and 0 <= sigma < np.inf:
        return [[sigma, sigma]]
    try:
        values = to_host(sigma)
    except ValueError as error:
        raise ValueError(f"sigma must be a number or an array: {error}") from None
    fits = values.ndim == 0 or (values.ndim <= 2 and values.shape[-1] == 2 and values.size)
    if not fits or values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"sigma must be a finite number >= 0, a (row, col) pair, or a pair per channel, not {sigma!r}")
    return (values * np.ones((1, 2))).tolist()


@lru_cache(maxsize=64, typed=True)
def _gaussian_halves(sigmas: tuple[float, ...], radius: int | None) -> Halves:
    return tuple(tuple(taps[len(taps) // 2 :].tolist()) for taps in (gaussian_taps(sigma, radius) for sigma in sigmas))


@lru_cache(maxsize=64)
def _on_device(device: Device, dtype: np.dtype, halves: Halves) -> Array:
    longest = max(map(len, halves))
    if longest > LARGEST_RADIUS + 1:
        raise ValueError(f"a separable kernel's radius may be at most {LARGEST_RADIUS}, not {longest - 1}")
    return device.asarray([np.pad(half[:0:-1] + half, longest - len(half)) for half in halves], dtype)
