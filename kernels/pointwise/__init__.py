"""One body, two launchers: kernels that visit each pixel once, and may sum over them.

A body is written for one pixel, `body(plane, row, col, *args)`, and indexes C-contiguous arrays with `col` last. On the
CPU `col` stands for a run of columns and what it indexes is lanes, so a body chooses with `where` rather than `if`,
and gets the column's number with `real(like, col)`. It returns a tuple of the terms to sum, which may be empty.
"""

import math
from collections.abc import Callable
from typing import Any

from ..device import Array, device_of
from ..jit import shared


class Pointwise:
    """A kernel made from `body`, which returns `sums` terms and takes about `nanoseconds` a pixel on one core."""

    def __init__(self, body: Callable[..., tuple[Any, ...]], sums: int, nanoseconds: float) -> None:
        self.body, self.sums, self.nanoseconds = shared(body), sums, nanoseconds

    def __call__(self, over: Array, *args: Any) -> Array:
        """Run the body on each pixel of `over`, (planes, rows, cols), which is also its first argument.

        Returns each row's sums, (planes, rows, sums). Adding rows up afterwards is accurate, and repeats bit for bit.
        """
        device = device_of(over)
        sums = device.empty((*over.shape[:2], self.sums), over.dtype)
        device.schedule(__name__).run(self, sums, (over, *args))
        return sums


def pointwise(sums: int = 0, nanoseconds: float = 0.15) -> Callable[[Callable[..., tuple[Any, ...]]], Pointwise]:
    """Make a `Pointwise` kernel of the decorated body."""
    return lambda body: Pointwise(body, sums, nanoseconds)


def rows_of(array: Array) -> Array:
    """A view of a C-contiguous array of any shape as (1, rows, cols), with rows of a handy length."""
    cols = math.gcd(array.size, 4096)
    if cols < 256 and array.ndim:
        cols = array.shape[-1]
    return array.reshape(1, array.size // max(cols, 1), cols)
