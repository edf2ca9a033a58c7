"""Working arrays that a thread keeps from one call of a CPU kernel to the next."""

import math
import threading

import numpy as np

from . import memory

_MOST_KEPT = 2**22  # elements

_this_thread = threading.local()


def kept(name: str, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An uninitialised array, which is this thread's until it asks for `name` again."""
    array = getattr(_this_thread, name, None)
    if array is None or array.shape != shape or array.dtype != dtype:
        array = memory.empty(shape, dtype)
        setattr(_this_thread, name, array if math.prod(shape) <= _MOST_KEPT else None)
    return array
