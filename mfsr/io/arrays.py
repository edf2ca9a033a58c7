"""Frames that are already arrays."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from .errors import reading
from .layout import array_axes
from .stack import Stack


def is_array(candidate: object) -> bool:
    return hasattr(candidate, "ndim") and hasattr(candidate, "shape") and hasattr(candidate, "__getitem__")


def array_stack(name: str, array: Any, layout: str | None) -> Stack:
    if not isinstance(getattr(array, "dtype", None), np.dtype):
        from ..kernels.tensors import as_array  # not sooner: reading a file should not wait for Numba

        array = as_array(name, array)
    with reading(name):
        shape = tuple(array.shape)
        # Other libraries may have dtypes of their own: ask NumPy about an empty slice.
        dtype = array.dtype if isinstance(array.dtype, np.dtype) else np.asarray(array[:0]).dtype
        return Stack(name, shape, dtype, array_axes(shape, layout), partial(nullcontext, array), windowed=True)
