"""Kernels that compare frames with their prediction, to align them.

Frames of all channels are planes, (C * P, h, w). `predicted`, (3, C * P, h, w), is from `warp_with_gradient`. A frame
is brought to the prediction's brightness by its row of `levels`, (C * P, 2): a factor, then an addend.
"""

from typing import Any

from ..arithmetic import HALF, ONE, ZERO, real
from ..jit import shared
from ..pointwise import pointwise


@shared
def levelled(plane: Any, row: Any, col: Any, frames: Any, levels: Any) -> Any:
    return frames[plane, row, col] * levels[plane, 0] + levels[plane, 1]


@shared
def residual(plane: Any, row: Any, col: Any, frames: Any, levels: Any, predicted: Any) -> Any:
    return levelled(plane, row, col, frames, levels) - predicted[0, plane, row, col]


@shared
def squared_slope(plane: Any, row: Any, col: Any, predicted: Any) -> Any:
    down, across = predicted[1, plane, row, col], predicted[2, plane, row, col]
    return down * down + across * across


@pointwise()
def keep_within(plane: Any, row: Any, col: Any, good: Any, motion: Any, bounds: Any, out: Any) -> Any:
    """`good`, faded to 0 over one pixel where a sample looks beyond `bounds`: top, left, bottom, right."""
    i, j = real(good, row), real(good, col)
    y = motion[plane, 0, 0] * i + motion[plane, 0, 2] + motion[plane, 0, 1] * j
    x = motion[plane, 1, 0] * i + motion[plane, 1, 2] + motion[plane, 1, 1] * j
    depth = min(min(y - bounds[0], bounds[2] - y), min(x - bounds[1], bounds[3] - x))
    out[plane, row, col] = good[plane, row, col] * min(max(depth + ONE, ZERO), ONE)
    return ()


@pointwise(sums=3, nanoseconds=0.4)
def cauchy_weights(
    plane: Any, row: Any, col: Any, weights: Any, frames: Any, levels: Any, predicted: Any, tolerance: Any
) -> Any:
    """Scale `weights` by 1 / (1 + r^2 / t), where t is a frame's `tolerance`: a constant, plus a multiple of slope^2.

    Sums the weights as they were; and 1 and r^2 weighted by that factor twice over, which shuts out even many outliers.
    """
    misfit = residual(plane, row, col, frames, levels, predicted)
    allowed = tolerance[plane, 0] + tolerance[plane, 1] * squared_slope(plane, row, col, predicted)
    before = weights[plane, row, col]
    share = allowed / (allowed + misfit * misfit)
    weights[plane, row, col] = before * share
    return before, before * share * share, before * share * share * misfit * misfit


@pointwise(sums=28, nanoseconds=0.8)
def normal_equations(plane: Any, row: Any, col: Any, weights: Any, frames: Any, levels: Any, predicted: Any) -> Any:
    """Sums the upper triangle of w v v', with v = (gy, gy x, gx, gx x, prediction, 1, residual).

    gy and gx are the prediction's slopes, and x is the column, counted from the frame's centre.
    """
    x = real(frames, col) - HALF * real(frames, frames.shape[2] - 1)
    p, a, c = predicted[0, plane, row, col], predicted[1, plane, row, col], predicted[2, plane, row, col]
    b, d, r = a * x, c * x, residual(plane, row, col, frames, levels, predicted)
    w = weights[plane, row, col]
    wa, wb, wc, wd, wp = w * a, w * b, w * c, w * d, w * p
    return (
        wa * a, wa * b, wa * c, wa * d, wa * p, wa, wa * r,
        wb * b, wb * c, wb * d, wb * p, wb, wb * r,
        wc * c, wc * d, wc * p, wc, wc * r,
        wd * d, wd * p, wd, wd * r,
        wp * p, wp, wp * r,
        w, w * r,
        w * r * r,
    )  # fmt: skip
