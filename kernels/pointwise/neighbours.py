"""The four neighbours of a pixel in a pointwise body. Beyond the border they are zero."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from .. import lanes
from ..arithmetic import ONE, real
from ..jit import HELPER_OPTIONS, shared

_LAST_LANE = lanes.LANES - 1


@shared
def above(array: Any, plane: Any, row: Any, col: Any) -> Any:
    return array[plane, np.uint32(row - 1 if row > 0 else 0), col] * real(array, row > 0)


@shared
def below(array: Any, plane: Any, row: Any, col: Any) -> Any:
    return array[plane, np.uint32(min(np.int32(row) + 1, array.shape[1] - 1)), col] * has_below(array, row)


@shared
def has_below(array: Any, row: Any) -> Any:
    """1, or 0 in the last row."""
    return real(array, np.int32(row) + 1 < array.shape[1])


@shared
def has_right(array: Any, col: Any) -> Any:
    """1, or 0 in the last column."""
    return min(real(array, array.shape[2] - 1) - real(array, col), ONE)


def left(array: Any, plane: Any, row: Any, col: Any) -> Any:
    return array[plane, row, col - 1] if col > 0 else real(array, 0)


def right(array: Any, plane: Any, row: Any, col: Any) -> Any:
    return array[plane, row, col + 1] if col + 1 < array.shape[2] else real(array, 0)


@overload(left, jit_options=HELPER_OPTIONS, strict=False)
def _left(array: Any, plane: Any, row: Any, col: Any) -> Any:
    def of_span(array: Any, plane: Any, row: Any, col: Any) -> Any:
        if col.start == 0:
            return lanes.slide(lanes.convert(0, array), array[plane, row, col], _LAST_LANE)
        return lanes.load(array, lanes.offset(array, (plane, row)) + col.start - 1, col.width)

    return of_span if isinstance(col, types.BaseTuple) else left


@overload(right, jit_options=HELPER_OPTIONS, strict=False)
def _right(array: Any, plane: Any, row: Any, col: Any) -> Any:
    def of_span(array: Any, plane: Any, row: Any, col: Any) -> Any:
        width = min(col.width, array.shape[2] - 1 - col.start)
        return lanes.load(array, lanes.offset(array, (plane, row)) + col.start + 1, width)

    return of_span if isinstance(col, types.BaseTuple) else right
