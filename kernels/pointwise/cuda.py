"""The CUDA launcher of pointwise bodies: a row of threads strides along a row of pixels."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..arithmetic import real
from ..device import Array
from ..gpu import BLOCK_COLS, BLOCK_ROWS, block_position, cuda, cuda_kernel, launch
from . import Pointwise

_PIXELS_PER_THREAD = 4
_TILE_COLS = _PIXELS_PER_THREAD * BLOCK_COLS
_PITCH = BLOCK_COLS + 1


def run(kernel: Pointwise, sums: Array, args: tuple[Any, ...]) -> None:
    shape = args[0].shape
    if kernel.sums:
        summing = _summing(kernel.body, kernel.sums, sums.dtype.type)
        launch(summing, (*shape[:2], 1), sums, args)
    else:
        launch(_mapping(kernel.body), shape, args, tile=(BLOCK_ROWS, _TILE_COLS))


@cache
def _mapping(body: Callable[..., Any]) -> Any:
    @cuda_kernel
    def map_pixels(tiles: Any, args: Any) -> None:
        plane, tile_row, tile_col = block_position(tiles)
        row = np.uint32(tile_row * BLOCK_ROWS + cuda.threadIdx.y)
        if row < args[0].shape[1]:
            for step in range(_PIXELS_PER_THREAD):
                col = np.uint32(tile_col * _TILE_COLS + step * BLOCK_COLS + cuda.threadIdx.x)
                if col < args[0].shape[2]:
                    body(np.uint32(plane), row, col, *args)

    return map_pixels


@cache
def _summing(body: Callable[..., Any], count: int, dtype: type) -> Any:
    @cuda_kernel
    def sum_rows(tiles: Any, sums: Any, args: Any) -> None:
        # Each row of threads sums one row of pixels. The odd pitch keeps the last step free of bank conflicts.
        partial = cuda.shared.array((BLOCK_ROWS, count, _PITCH), dtype)
        plane, tile_row, _ = block_position(tiles)
        y, x = cuda.threadIdx.y, cuda.threadIdx.x
        row = np.uint32(tile_row * BLOCK_ROWS + y)
        inside = row < args[0].shape[1]
        running = cuda.local.array(count, dtype)
        for term in range(count):
            running[term] = 0
        if inside:
            for col in range(x, args[0].shape[2], BLOCK_COLS):
                terms = body(np.uint32(plane), row, np.uint32(col), *args)
                for term in range(count):
                    running[term] += terms[term]
        for term in range(count):
            partial[y, term, x] = running[term]
        cuda.syncthreads()
        if inside:
            for term in range(x, count, BLOCK_COLS):
                total = real(sums, 0)
                for source in range(BLOCK_COLS):
                    total += partial[y, term, source]
                sums[plane, row, term] = total

    return sum_rows
