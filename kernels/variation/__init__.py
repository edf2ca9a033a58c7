"""The fused steps of an over-relaxed primal-dual for TV and TGV. They work in place, and trust their arrays.

An image u is (C, H, W). A field has its components one after another, (K C, H, W): 2 for the slope v and for the
dual p of grad u - v, and 3 for the dual q of the symmetrised gradient E v. For TV the slope has no planes.
Differences lie between the pixels, and are zero where they would cross the border. Norms couple the channels.
"""

import math
from typing import Any

import numpy as np

from ..arithmetic import ONE, TWO, ZERO, real
from ..device import Array
from ..jit import shared
from ..pointwise import pointwise
from ..pointwise.neighbours import above, below, has_below, has_right, left, right

_ROOT_HALF = math.sqrt(0.5)


def descend_image(image: Array, ahead: Array, pull: Array, edges: Array, step: float, relaxation: float) -> Array:
    """With d = -step (pull + grad' p): ahead = u + 2 d, and u += relaxation d. Returns each row's |d|^2."""
    return _descend_image(image, ahead, pull, edges, *_like(image, step, relaxation))


def descend_slope(slope: Array, ahead: Array, edges: Array, bends: Array, step: float, relaxation: float) -> None:
    """With d = -step (E' q - p): ahead = v + 2 d, and v += relaxation d."""
    _descend_slope(slope[: len(slope) // 2], slope, ahead, edges, bends, *_like(slope, step, relaxation))


def ascend_edges(edges: Array, image: Array, slope: Array, step: float, radius: float, relaxation: float) -> None:
    """Move p by `relaxation` towards p + step (grad u - v), projected on the ball of `radius`."""
    _ascend_edges(image[:1], edges, image, slope, *_like(image, step, radius, relaxation))


def ascend_bends(bends: Array, slope: Array, step: float, radius: float, relaxation: float) -> None:
    """Move q by `relaxation` towards q + step E v, projected on the ball of `radius`."""
    _ascend_bends(slope[:1], bends, slope, *_like(slope, step, radius, relaxation))


def ascend_data(
    dual: Array, predicted: Array, frames: Array, weights: Array, step: float, relaxation: float, robust: bool
) -> None:
    """Move y by `relaxation` towards the proximal point of y + step r, with r = predicted - frames.

    The data term is w r^2 / 2, or w |r| if `robust`. `weights`, w, is (P, h, w), and the others are (C, P, h, w).
    """
    stacked = [array.reshape(len(array), -1, array.shape[-1]) for array in (dual, predicted, frames, weights[None])]
    _ascend_data(*stacked, *_like(dual, step, relaxation), robust)


def _like(array: Array, *values: float) -> list[Any]:
    return [array.dtype.type(value) for value in values]


@pointwise(sums=1, nanoseconds=0.6)
def _descend_image(c: Any, row: Any, col: Any, u: Any, ahead: Any, pull: Any, p: Any, step: Any, relax: Any) -> Any:
    across = np.uint32(c + len(u))
    divergence = p[c, row, col] - above(p, c, row, col) + p[across, row, col] - left(p, across, row, col)
    move = step * (divergence - pull[c, row, col])
    _advance(u, ahead, c, row, col, move, relax)
    return (move * move,)


@pointwise(nanoseconds=1.2)
def _descend_slope(
    c: Any, row: Any, col: Any, over: Any, v: Any, ahead: Any, p: Any, q: Any, step: Any, relax: Any
) -> Any:
    across, mixed = np.uint32(c + len(over)), np.uint32(c + 2 * len(over))
    twist = q[mixed, row, col]
    down = below(q, c, row, col) - q[c, row, col] + real(v, _ROOT_HALF) * (twist - left(q, mixed, row, col))
    sideways = (
        right(q, across, row, col) - q[across, row, col] + real(v, _ROOT_HALF) * (twist - above(q, mixed, row, col))
    )
    _advance(v, ahead, c, row, col, step * (down + p[c, row, col]), relax)
    _advance(v, ahead, across, row, col, step * (sideways + p[across, row, col]), relax)
    return ()


@pointwise(nanoseconds=1.0)
def _ascend_edges(
    _: Any, row: Any, col: Any, over: Any, p: Any, u: Any, v: Any, step: Any, radius: Any, relax: Any
) -> Any:
    squares = ZERO * over[0, row, col]
    for c in range(len(u)):
        down, across = _raised_edges(p, u, v, np.uint32(c), row, col, step)
        squares = squares + down * down + across * across
    shrink = radius / max(math.sqrt(squares), radius)
    for c in range(len(u)):
        down, across = _raised_edges(p, u, v, np.uint32(c), row, col, step)
        _relax(p, np.uint32(c), row, col, shrink * down, relax)
        _relax(p, np.uint32(c + len(u)), row, col, shrink * across, relax)
    return ()


@pointwise(nanoseconds=1.5)
def _ascend_bends(_: Any, row: Any, col: Any, over: Any, q: Any, v: Any, step: Any, radius: Any, relax: Any) -> Any:
    channels, squares = len(v) >> 1, ZERO * over[0, row, col]
    for c in range(channels):
        down, across, twist = _raised_bends(q, v, np.uint32(c), row, col, step)
        squares = squares + down * down + across * across + twist * twist
    shrink = radius / max(math.sqrt(squares), radius)
    for c in range(channels):
        down, across, twist = _raised_bends(q, v, np.uint32(c), row, col, step)
        _relax(q, np.uint32(c), row, col, shrink * down, relax)
        _relax(q, np.uint32(c + channels), row, col, shrink * across, relax)
        _relax(q, np.uint32(c + 2 * channels), row, col, shrink * twist, relax)
    return ()


@pointwise(nanoseconds=0.5)
def _ascend_data(
    c: Any, row: Any, col: Any, y: Any, predicted: Any, frames: Any, weights: Any, step: Any, relax: Any, robust: Any
) -> Any:
    weight = weights[0, row, col]
    raised = y[c, row, col] + step * (predicted[c, row, col] - frames[c, row, col])
    _relax(y, c, row, col, min(max(raised, -weight), weight) if robust else raised * weight / (weight + step), relax)
    return ()


@shared
def _raised_edges(p: Any, u: Any, v: Any, c: Any, row: Any, col: Any, step: Any) -> Any:
    """One channel of p + step (grad u - v)."""
    second = np.uint32(c + len(u))
    down, across = below(u, c, row, col) - u[c, row, col], right(u, c, row, col) - u[c, row, col]
    if len(v) > 0:
        down, across = down - v[c, row, col], across - v[second, row, col]
    return p[c, row, col] + step * has_below(u, row) * down, p[second, row, col] + step * has_right(u, col) * across


@shared
def _raised_bends(q: Any, v: Any, c: Any, row: Any, col: Any, step: Any) -> Any:
    """One channel of q + step E v. The mixed term is scaled so that the plain norm is the Frobenius norm."""
    second, mixed = np.uint32(c + (len(v) >> 1)), np.uint32(c + len(v))
    v_down, v_across = v[c, row, col], v[second, row, col]
    down = (v_down - above(v, c, row, col)) * real(v, row > 0)
    across = (v_across - left(v, second, row, col)) * min(real(v, col), ONE)
    twist = real(v, _ROOT_HALF) * (right(v, c, row, col) - v_down + below(v, second, row, col) - v_across)
    return (
        q[c, row, col] + step * has_below(v, row) * down,
        q[second, row, col] + step * has_right(v, col) * across,
        q[mixed, row, col] + step * has_below(v, row) * has_right(v, col) * twist,
    )


@shared
def _advance(x: Any, ahead: Any, plane: Any, row: Any, col: Any, move: Any, relax: Any) -> None:
    before = x[plane, row, col]
    ahead[plane, row, col] = before + TWO * move
    x[plane, row, col] = before + relax * move


@shared
def _relax(x: Any, plane: Any, row: Any, col: Any, target: Any, relax: Any) -> None:
    before = x[plane, row, col]
    x[plane, row, col] = before + relax * (target - before)
