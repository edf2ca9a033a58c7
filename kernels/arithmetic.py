"""Arithmetic for `@shared` helpers that means the same on one sample (CUDA, the simulator) and on CPU lanes.

A Python literal makes a float32 expression float64 on the GPU. Write constants as `np.float32` where that is exact,
and as `real(like, constant)` where it is not.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from . import lanes
from .jit import HELPER_OPTIONS, shared
from .lanes import Lanes

ZERO, HALF, ONE, TWO = (np.float32(value) for value in (0, 0.5, 1, 2))


def real(like: Any, value: Any) -> Any:
    """`value` in the element type of `like`, which is an array, a scalar or lanes."""
    return like.dtype.type(value)


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` where `condition` holds, else `b`."""
    return a if condition else b


def floor(x: Any) -> Any:
    """The largest whole number not above `x`, in the type of `x`."""
    return np.floor(x)


def exp(x: Any) -> Any:
    """e to the `x`. On float32 lanes it is good to 2e-7, and saturates outside -87..88."""
    return np.exp(x)


def log(x: Any) -> Any:
    """The natural logarithm. On float32 lanes it is good to 2e-7, for positive normal numbers only."""
    return np.log(x)


@overload(real, jit_options=HELPER_OPTIONS, strict=False)
def _real(like: Any, value: Any) -> Any:
    if isinstance(value, Lanes):
        return lambda like, value: lanes.convert(value, like)
    if isinstance(value, types.BaseTuple):
        return None  # a run of columns: see span.py
    kind = np.dtype(getattr(like, "dtype", like).name).type
    return lambda like, value: kind(value)


@overload(where, jit_options=HELPER_OPTIONS, strict=False)
def _where(condition: Any, a: Any, b: Any) -> Any:
    if any(isinstance(kind, Lanes) for kind in (condition, a, b)):
        return lambda condition, a, b: lanes.select(condition, a, b)
    return lambda condition, a, b: a if condition else b


@overload(floor, jit_options=HELPER_OPTIONS, strict=False)
def _floor(x: Any) -> Any:
    return (lambda x: lanes.floor(x)) if isinstance(x, Lanes) else (lambda x: real(x, math.floor(x)))


@overload(exp, jit_options=HELPER_OPTIONS, strict=False)
def _exp(x: Any) -> Any:
    if not isinstance(x, Lanes):
        return lambda x: math.exp(x)
    return (lambda x: _lanes_exp(x)) if x.dtype == types.float32 else (lambda x: lanes.exact_exp(x))


@overload(log, jit_options=HELPER_OPTIONS, strict=False)
def _log(x: Any) -> Any:
    if not isinstance(x, Lanes):
        return lambda x: math.log(x)
    return (lambda x: _lanes_log(x)) if x.dtype == types.float32 else (lambda x: lanes.exact_log(x))


@shared
def _lanes_exp(x: Any) -> Any:
    """exp(x) = 2^n exp(r), with |r| <= ln(2) / 2. ln(2) comes in two parts so that r keeps its low bits."""
    x = min(max(x, -87.0), 88.0)
    n = lanes.floor(x * (1 / math.log(2.0)) + 0.5)
    r = x - n * 0.693359375 - n * (math.log(2.0) - 0.693359375)
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))))))
    return series * lanes.reinterpret((lanes.convert(n, np.int32) + 127) << 23, np.float32)


@shared
def _lanes_log(x: Any) -> Any:
    """log(2^n m) = n ln(2) + 2 atanh((m - 1) / (m + 1)), with m between sqrt(1/2) and sqrt(2)."""
    pattern = lanes.reinterpret(x, np.int32)
    n = (pattern - 0x3F3504F3) >> 23
    m = lanes.reinterpret(pattern - (n << 23), np.float32)
    s = (m - 1.0) / (m + 1.0)
    z = s * s
    return lanes.convert(n, x) * math.log(2.0) + s * (2.0 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9)))))
