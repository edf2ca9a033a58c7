"""Host memory for arrays: aligned, and within a solver used again and again, as a GPU's pool does."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

_ALIGNMENT = 64
_SMALL = 4096  # bytes: NumPy's own allocation is quicker

Block = tuple[np.ndarray, int]  # memory, and the aligned address in it


class _ThisThread(threading.local):
    free: defaultdict[int, list[Block]] | None = None  # by size


_this_thread = _ThisThread()


class _Loan:
    """The base of an array. Once that and all views of it are gone, its block goes back on the shelf."""

    __slots__ = ("__array_interface__", "block", "shelf")
    __array_interface__: dict[str, Any]
    block: Block
    shelf: list[Block]

    def __del__(self) -> None:
        self.shelf.append(self.block)


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An uninitialised array. It starts on a cache line, so that vector loads and stores do not straddle two."""
    dtype = np.dtype(dtype)
    if (size := math.prod(shape) * dtype.itemsize) < _SMALL:
        return np.empty(shape, dtype)
    shelf = [] if _this_thread.free is None else _this_thread.free[size]
    block, loan = shelf.pop() if shelf else _new_block(size), _Loan()
    loan.block, loan.shelf = block, shelf
    loan.__array_interface__ = {"shape": tuple(shape), "typestr": dtype.str, "data": (block[1], False), "version": 3}
    return np.asarray(loan)


@contextmanager
def recycling() -> Iterator[None]:
    """Within this, the arrays that this thread lets go of serve the next ones of their size."""
    outer, _this_thread.free = _this_thread.free, defaultdict(list)
    try:
        yield
    finally:
        for shelf in _this_thread.free.values():
            shelf.clear()
        _this_thread.free = outer


def _new_block(size: int) -> Block:
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    return memory, -(-memory.ctypes.data // _ALIGNMENT) * _ALIGNMENT
