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
_THREADS = BLOCK_ROWS * BLOCK_COLS
_PITCH = _THREADS + 1


def run(kernel: Pointwise, sums: Array, args: tuple[Any, ...]) -> None:
    shape = args[0].shape
    if kernel.sums:
        summing = _summing(kernel.body, kernel.sums, sums.dtype.type)
        # Long rows are few, so each takes a whole block: else most of the GPU would idle.
        block = (1, _THREADS) if shape[2] >= _PIXELS_PER_THREAD * _THREADS else (BLOCK_ROWS, BLOCK_COLS)
        launch(summing, (*shape[:2], 1), sums, args, block=block)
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
                if col >= np.uint32(args[0].shape[2]):
                    break
                body(np.uint32(plane), row, col, *args)

    return map_pixels


@cache
def _summing(body: Callable[..., Any], count: int, dtype: type) -> Any:
    @cuda_kernel
    def sum_rows(tiles: Any, sums: Any, args: Any) -> None:
        # Each row of threads sums one row of pixels. The odd pitch keeps the last step free of bank conflicts.
        partial = cuda.shared.array((count, _PITCH), dtype)
        plane, tile_row, _ = block_position(tiles)
        y, x, width = cuda.threadIdx.y, cuda.threadIdx.x, cuda.blockDim.x
        row = np.uint32(tile_row * cuda.blockDim.y + y)
        inside = row < args[0].shape[1]
        running = cuda.local.array(count, dtype)
        for term in range(count):
            running[term] = 0
        if inside:
            col = np.uint32(x)
            while col < np.uint32(args[0].shape[2]):  # a range with a variable step would cost a 64-bit division
                terms = body(np.uint32(plane), row, col, *args)
                for term in range(count):
                    running[term] += terms[term]
                col = np.uint32(col + width)
        for term in range(count):
            partial[term, np.uint32(y * width + x)] = running[term]
        cuda.syncthreads()
        if inside and x < BLOCK_COLS:
            for term in range(x, count, BLOCK_COLS):
                total = real(sums, 0)
                for source in range(width):
                    total += partial[term, np.uint32(y * width + source)]
                sums[plane, row, term] = total

    return sum_rows
