"""A run of columns as an index: with one, `array[..., span]` loads and stores lanes in a CPU kernel."""

import operator
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from . import lanes
from .arithmetic import real
from .jit import HELPER_OPTIONS


class Span(NamedTuple):
    """`width` columns from `start` on. Lanes past `width` load as zero and are not stored."""

    start: int
    width: int


def _is_span(kind: types.Type) -> bool:
    return getattr(kind, "instance_class", None) is Span


def _ends_in_span(array: types.Type, index: types.Type) -> bool:
    return isinstance(array, types.Array) and isinstance(index, types.BaseTuple) and _is_span(index[-1])


@overload(operator.getitem, jit_options=HELPER_OPTIONS, strict=False)
def _load(array: Any, index: Any) -> Any:
    if _ends_in_span(array, index):
        return lambda array, index: lanes.load(
            array, lanes.offset(array, index[:-1]) + index[-1].start, index[-1].width
        )
    return None


@overload(operator.setitem, jit_options=HELPER_OPTIONS, strict=False)
def _store(array: Any, index: Any, value: Any) -> Any:
    if _ends_in_span(array, index):
        return lambda array, index, value: lanes.store(
            array, lanes.offset(array, index[:-1]) + index[-1].start, index[-1].width, value
        )
    return None


@overload(real, jit_options=HELPER_OPTIONS, strict=False)
def _column_numbers(like: Any, value: Any) -> Any:
    if _is_span(value):
        return lambda like, value: lanes.convert(lanes.lane_numbers() + np.int32(value.start), like)
    return None
