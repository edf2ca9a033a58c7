"""The arithmetic of the warp, for one sample or for lanes of them: where it falls, and how it weighs its taps."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arithmetic import HALF, ONE, TWO, real
from ..boundary import fold
from ..jit import shared

_THREE_HALVES, _FIVE_HALVES = np.float32(1.5), np.float32(2.5)


@shared
def locate(matrix: Any, bits: Any, row: Any, col: Any, like: Any) -> Any:
    """The pixel just before a sample along one axis, and the fraction of a pixel by which the sample is past it.

    `matrix` is that axis's row of the motion, in fixed point with `bits` binary places. Integers keep the position
    exact however large the image, with no float64 on the GPU.
    """
    position = matrix[0] * row + matrix[1] * col + matrix[2]
    pixel = position >> bits
    return np.int32(pixel), to_real(position - (pixel << bits), bits, like)


@shared
def to_real(fixed: Any, bits: Any, like: Any) -> Any:
    return real(like, fixed) * (ONE / real(like, np.int64(1) << bits))


@shared
def linear(t: Any) -> Any:
    return ONE - t, t


@shared
def cubic(t: Any) -> Any:
    """Keys's kernel with a = -1/2."""
    u = ONE - t
    outer = -HALF * t * u
    return (
        outer * u,
        ONE + t * t * (_THREE_HALVES * t - _FIVE_HALVES),
        ONE + u * u * (_THREE_HALVES * u - _FIVE_HALVES),
        outer * t,
    )


@shared
def bspline(t: Any) -> Any:
    """The cubic B-spline. It smooths: it interpolates only an image that has been turned into its coefficients."""
    u, sixth, middle = ONE - t, real(t, 1 / 6), real(t, 2 / 3)
    return u * u * u * sixth, middle + t * t * (HALF * t - ONE), middle + u * u * (HALF * u - ONE), t * t * t * sixth


@shared
def bspline_slopes(t: Any) -> Any:
    """The derivatives of `bspline` by t."""
    u = ONE - t
    return -HALF * u * u, t * (_THREE_HALVES * t - TWO), u * (TWO - _THREE_HALVES * u), HALF * t * t


@shared
def lanczos3(t: Any) -> Any:
    """sinc(x) sinc(x / 3) at x = t + 2, ..., t - 3, scaled to sum to 1 so that a flat image stays flat.

    That is sin(pi x) sin(pi x / 3) / x^2. The first sine is the same for all taps but for its sign, so the scaling
    removes it; it is replaced by t (1 - t), which cancels the poles at x = t and x = t - 1.
    """
    u = ONE - t
    near, far = _third_sinc(t), _third_sinc(u)
    a, b = near * t, far * u  # sin(pi t / 3) and sin(pi u / 3); each other tap's sine is one of these or their sum
    both = t * u
    w0, w1 = b * both / ((t + TWO) * (t + TWO)), -(a + b) * both / ((t + ONE) * (t + ONE))
    w5, w4 = a * both / ((u + TWO) * (u + TWO)), -(a + b) * both / ((u + ONE) * (u + ONE))
    w2, w3 = near * u, far * t
    scale = ONE / (w0 + w1 + w2 + w3 + w4 + w5)
    return w0 * scale, w1 * scale, w2 * scale, w3 * scale, w4 * scale, w5 * scale


@shared
def _third_sinc(t: Any) -> Any:
    """sin(x) / x at x = pi t / 3, by its series, good to 1e-12 for t in 0..1."""
    z = t * t * real(t, math.pi**2 / 9)
    tail = real(t, 1 / 362880) - z * (real(t, 1 / 39916800) - z * real(t, 1 / 6227020800))
    return ONE - z * (real(t, 1 / 6) - z * (real(t, 1 / 120) - z * (real(t, 1 / 5040) - z * tail)))


class Interpolation(NamedTuple):
    """`weights(t)` weighs `taps` pixels, the first of which is `taps // 2 - 1` before the one that `locate` gives."""

    weights: Callable[[Any], Any]
    taps: int


INTERPOLATIONS = {
    "linear": Interpolation(linear, 2),
    "cubic": Interpolation(cubic, 4),
    "bspline": Interpolation(bspline, 4),
    "lanczos3": Interpolation(lanczos3, 6),
}


@shared
def sample(image: Any, top: Any, left: Any, down: Any, across: Any, wrap: Any) -> Any:
    """The taps from pixel (top, left) on, weighed by `down` and `across`, wherever they fall.

    `wrap` is None for taps that are known to lie inside the image.
    """
    rows, cols = image.shape
    total = real(image, 0)
    for r in range(len(down)):
        line = real(image, 0)
        row = _pixel(top + r, rows, wrap)
        for c in range(len(across)):
            line += across[c] * image[row, _pixel(left + c, cols, wrap)]
        total += down[r] * line
    return total


@shared
def _pixel(index: Any, size: Any, wrap: Any) -> Any:
    if wrap is None:
        return np.uint64(index)
    return np.uint64(np.uint32(fold(index, size, wrap)))


@shared
def sample_with_gradient(image: Any, top: Any, left: Any, ty: Any, tx: Any, wrap: Any = False) -> Any:
    """The B-spline `sample`, and its derivatives down and across."""
    return (
        sample(image, top, left, bspline(ty), bspline(tx), wrap),
        sample(image, top, left, bspline_slopes(ty), bspline(tx), wrap),
        sample(image, top, left, bspline(ty), bspline_slopes(tx), wrap),
    )
