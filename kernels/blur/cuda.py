"""The blur's CUDA schedule: a block blurs its tile down into shared memory, then across, in one launch.

Either way a thread sums a run of neighbouring outputs, so that each pixel that it loads serves them all.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..device import Array
from ..filter_bank.borders import Axis, padding
from ..gpu import BLOCK_COLS, BLOCK_ROWS, CUDA, block_position, cuda, cuda_kernel, launch
from ..jit import shared

_RUN = min(8, BLOCK_COLS // 2)
_TILE = _TILE_ROWS, _TILE_COLS = BLOCK_COLS, _RUN * BLOCK_ROWS
_REACH = _TILE_COLS  # taps across that one fill of shared memory serves; a wider kernel takes several
_PITCH = _TILE_COLS + _REACH + 1  # odd, so that threads on different rows meet in no bank
_WINDOW, _HELD = _TILE_ROWS * _PITCH, 2 * _RUN


def blur(images: Array, down: Array, across: Array, wrap: bool, out: Array) -> None:
    # The tables of pixels run on past the last tile and the last run of taps, so that no load needs a test.
    axes = tuple(
        Axis(size, taps.shape[1] + length + _RUN, taps.shape[1] // 2, wrap)
        for size, taps, length in zip(images.shape[1:], (down, across), _TILE, strict=True)
    )
    flat = images.reshape(len(images), images.shape[1] * images.shape[2])
    launch(_blur(images.dtype.type), images.shape, flat, padding(CUDA, axes), down, across, out, tile=_TILE)


def _sliding(fetch: Callable[..., Any]) -> Callable[..., None]:
    @shared
    def slide(line: Any, taps: Any, first: Any, count: Any, values: Any, totals: Any) -> None:
        """totals[m] += taps[first + t] fetch(line, m + t), for each t below `count`."""
        for m in range(_RUN):
            values[_RUN + m] = fetch(line, m)
        done = np.int32(0)
        while done < np.int32(count):  # Numba's ranges count in 64 bits
            for m in range(_RUN):
                values[m] = values[_RUN + m]
                values[_RUN + m] = fetch(line, done + _RUN + m)
            for t in range(_RUN):
                if t >= np.int32(count - done):
                    break
                tap = taps[np.uint64(first + done + t)]
                for m in range(_RUN):
                    totals[m] += tap * values[t + m]
            done = np.int32(done + _RUN)

    return slide


@shared
def _from_image(line: Any, step: Any) -> Any:
    image, rows, top, cols, col = line
    return image[np.uint32(rows[np.uint64(top + step)] * cols + col)]


@shared
def _from_window(line: Any, step: Any) -> Any:
    window, start = line
    return window[np.uint64(start + step)]


_slide_down, _slide_across = _sliding(_from_image), _sliding(_from_window)


@cache
def _blur(dtype: type) -> Any:
    @cuda_kernel
    def blur_tiles(tiles: Any, images: Any, pixels: Any, down: Any, across: Any, out: Any) -> None:
        window = cuda.shared.array(_WINDOW, dtype)
        values = cuda.local.array(_HELD, dtype)
        column, totals = cuda.local.array(_RUN, dtype), cuda.local.array(_RUN, dtype)
        plane, tile_row, tile_col = block_position(tiles)
        y, x = cuda.threadIdx.y, cuda.threadIdx.x
        top, left = tile_row * _TILE_ROWS, tile_col * _TILE_COLS
        image, channel = images[np.uint32(plane)], np.uint32(np.uint32(plane) % np.uint32(len(down)))
        own = x * _PITCH + y * _RUN  # going across, neighbouring threads take neighbouring rows
        for m in range(_RUN):
            totals[m] = 0
        for first in range(0, across.shape[1], _REACH):
            count = min(across.shape[1] - first, _REACH)
            width = np.uint32(_TILE_COLS + count - 1)
            for task in range(y * BLOCK_COLS + x, width * (_TILE_ROWS // _RUN), BLOCK_ROWS * BLOCK_COLS):
                run = np.int32(np.uint32(task) // width)
                place = np.int32(task - run * width)
                col = pixels[1][np.uint32(left + first + place)]
                for m in range(_RUN):
                    column[m] = 0
                line = image, pixels[0], top + run * _RUN, np.int32(out.shape[2]), col
                _slide_down(line, down[channel], 0, down.shape[1], values, column)
                for m in range(_RUN):
                    window[np.uint64((run * _RUN + m) * _PITCH + place)] = column[m]
            cuda.syncthreads()
            _slide_across((window, own), across[channel], first, count, values, totals)
            cuda.syncthreads()
        for m in range(_RUN):
            window[np.uint64(own + m)] = totals[m]
        cuda.syncthreads()
        thread = np.uint32(y * BLOCK_COLS + x)
        j = np.int32(thread % np.uint32(_TILE_COLS))
        if np.uint32(left + j) < np.uint32(out.shape[2]):
            for m in range(_RUN):
                i = np.int32(thread // np.uint32(_TILE_COLS)) + m * (_TILE_ROWS // _RUN)
                if np.uint32(top + i) >= np.uint32(out.shape[1]):
                    break
                out[np.uint32(plane), np.uint64(top + i), np.uint32(left + j)] = window[np.uint64(i * _PITCH + j)]

    return blur_tiles
