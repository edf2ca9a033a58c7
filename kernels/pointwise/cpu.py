"""The CPU launcher of pointwise bodies: rows over threads, columns over lanes."""

from collections.abc import Callable
from functools import cache
from typing import Any

from .. import lanes, threads
from ..device import Array
from ..jit import cpu_kernel
from ..lanes import LANES
from ..span import Span
from . import Pointwise


def run(kernel: Pointwise, sums: Array, args: tuple[Any, ...]) -> None:
    over = args[0]
    threads.run(
        _kernel(kernel.body, kernel.sums), len(over) * over.shape[1], kernel.nanoseconds * over.size, sums, args
    )


@cache
def _kernel(body: Callable[..., Any], count: int) -> Callable[..., None]:
    @cpu_kernel
    def each_pixel(start: int, stop: int, sums: Any, args: Any) -> None:
        _, rows, cols = args[0].shape
        whole = cols - cols % LANES
        for number in range(start, stop):
            plane, row = number // rows, number % rows
            running = lanes.repeat(lanes.convert(0, sums), count)
            for col in range(0, whole, LANES):
                running = lanes.add_each(running, body(plane, row, Span(col, LANES), *args), LANES)
            if whole < cols:
                running = lanes.add_each(running, body(plane, row, Span(whole, cols - whole), *args), cols - whole)
            if count:
                for term in range(count):
                    sums[plane, row, term] = lanes.total(running[term])

    return each_pixel
