"""Lone pixels that lie far from all their neighbours."""

from typing import Any

import numpy as np

from ..arithmetic import TWO, ZERO, real, where
from ..jit import shared
from ..pointwise import pointwise
from ..pointwise.neighbours import has_right, left, right

_THREE = np.float32(3)


@shared
def widened(low: Any, high: Any) -> Any:
    """A range of values, or arrays of them, with room for the peak of an undersampled star."""
    room = _THREE * (high - low) + TWO
    return low - room, high + room


@shared
def _beside(frames: Any, plane: Any, row: Any, col: Any) -> Any:
    """The lesser and the greater of a pixel's left and right neighbours. At a border there is only one."""
    before, after = left(frames, plane, row, col), right(frames, plane, row, col)
    before, after = where(real(frames, col) > ZERO, before, after), where(has_right(frames, col) > ZERO, after, before)
    return min(before, after), max(before, after)


@pointwise(nanoseconds=0.6)
def despike(plane: Any, row: Any, col: Any, out: Any, frames: Any) -> Any:
    """Keeps each pixel within the `widened` range of its eight neighbours, in frames of at least 2 x 2."""
    low, high = _beside(frames, plane, row, col)
    here, last = np.int32(row), np.int32(frames.shape[1] - 1)
    for side in range(-1, 2, 2):
        other = np.uint32(last - abs(last - abs(here + side)))
        least, most = _beside(frames, plane, other, col)
        low, high = min(low, min(least, frames[plane, other, col])), max(high, max(most, frames[plane, other, col]))
    low, high = widened(low, high)
    out[plane, row, col] = min(max(frames[plane, row, col], low), high)
    return ()
