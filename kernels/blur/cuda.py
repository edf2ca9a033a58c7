"""The blur's CUDA schedule: a block blurs its tile down into shared memory, then across, in one launch."""

from functools import cache
from typing import Any

import numpy as np

from ..arithmetic import real
from ..boundary import fold
from ..device import Array
from ..gpu import BLOCK_COLS, BLOCK_ROWS, block_position, cuda, cuda_kernel, launch

_COLS_PER_THREAD = 4
_TILE_COLS = _COLS_PER_THREAD * BLOCK_COLS
_WINDOW = 2 * _TILE_COLS  # columns in shared memory; a kernel too wide for that takes several windows


def blur(images: Array, down: Array, across: Array, wrap: bool, out: Array) -> None:
    launch(_blur(images.dtype.type), images.shape, images, down, across, wrap, out, tile=(BLOCK_ROWS, _TILE_COLS))


@cache
def _blur(dtype: type) -> Any:
    @cuda_kernel
    def blur_tiles(tiles: Any, images: Any, down: Any, across: Any, wrap: Any, out: Any) -> None:
        window = cuda.shared.array((BLOCK_ROWS, _WINDOW), dtype)
        totals = cuda.local.array(_COLS_PER_THREAD, dtype)
        plane, tile_row, tile_col = block_position(tiles)
        _, rows, cols = images.shape
        y, x = np.uint32(cuda.threadIdx.y), np.int32(cuda.threadIdx.x)
        row, left = tile_row * BLOCK_ROWS + cuda.threadIdx.y, tile_col * _TILE_COLS
        image, channel = images[np.uint32(plane)], np.uint32(np.uint32(plane) % np.uint32(len(down)))
        radius_y, radius_x = down.shape[1] - 1, across.shape[1] - 1
        for part in range(_COLS_PER_THREAD):
            totals[part] = 0
        for first in range(-radius_x, radius_x + 1, _WINDOW - _TILE_COLS):
            taps = min(radius_x + 1 - first, _WINDOW - _TILE_COLS)
            for place in range(x, _TILE_COLS + taps - 1, BLOCK_COLS):
                col = np.uint32(fold(left + first + place, cols, wrap))
                total = real(images, 0)
                for t in range(-radius_y, radius_y + 1):
                    total += down[channel, np.uint32(abs(t))] * image[np.uint32(fold(row + t, rows, wrap)), col]
                window[y, np.uint32(place)] = total
            cuda.syncthreads()
            for t in range(taps):
                tap = across[channel, np.uint32(abs(first + t))]
                for part in range(_COLS_PER_THREAD):
                    totals[part] += tap * window[y, np.uint32(x + part * BLOCK_COLS + t)]
            cuda.syncthreads()
        for part in range(_COLS_PER_THREAD):
            place = left + x + part * BLOCK_COLS
            if row < rows and place < cols:
                out[np.uint32(plane), np.uint32(row), np.uint32(place)] = totals[part]

    return blur_tiles
