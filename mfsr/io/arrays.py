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
    with reading(name):
        shape = tuple(array.shape)
        axes = array_axes(shape, layout)
        # PyTorch has dtypes of its own: ask NumPy about an empty slice.
        dtype = array.dtype if isinstance(array.dtype, np.dtype) else np.asarray(array[:0]).dtype
        return Stack(name, shape, dtype, axes, partial(nullcontext, array), windowed=True)
