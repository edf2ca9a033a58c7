"""The filter bank's CUDA schedule for filters of any size. `cuda_patches.py` has the quick one for small filters."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..arithmetic import real
from ..device import Array
from ..gpu import BLOCK_COLS, BLOCK_ROWS, CUDA, block_position, cuda, cuda_kernel, launch, thread_position
from ..jit import shared
from .borders import Axes, Tiling, padding, sources
from .cuda_patches import mosaics, pixels_per_thread
from .linear import transpose

_ROWS_PER_THREAD = 4
_TILE = (_ROWS_PER_THREAD * BLOCK_ROWS, BLOCK_COLS)


def correlate(images: Array, bank: Array, axes: Axes, out: Array, recipe: Any = None, args: Any = ()) -> None:
    kernel = _correlation(*(recipe or (_identity, ())), out.dtype.type)
    launch(kernel, (len(out) * len(bank), *out.shape[2:]), images, padding(CUDA, axes), bank, args, out, tile=_TILE)


def fuse(images: Array, bank: Array, axes: Axes, recipe: Any, args: Any, add: bool, out: Array) -> None:
    if own := pixels_per_thread(bank.shape[1:], bank.itemsize):
        for part, (mosaic, tiling) in enumerate(mosaics(images, bank, axes, recipe, args, own)):
            join(mosaic, tiling, add or part > 0, out)
        return
    responses = CUDA.empty((len(images), len(bank), *images.shape[2:]), out.dtype)
    correlate(images, bank, axes, responses, recipe, args)
    transpose(CUDA, responses, bank, axes, add, out)


def join(mosaic: Array, tiling: Tiling, add: bool, out: Array) -> None:
    mosaic = mosaic.reshape(-1, *mosaic.shape[2:])
    out = out.reshape(len(mosaic), tiling[0].axis.size, tiling[1].axis.size)
    launch(_join_pixels, out.shape, mosaic, sources(CUDA, tiling[0]), sources(CUDA, tiling[1]), add, out)


@cache
def _identity() -> Callable[..., Any]:
    @shared
    def unchanged(response: Any, plane: Any, k: Any, row: Any, col: Any, args: Any) -> Any:
        return response

    return unchanged


@cache
def _correlation(factory: Callable[..., Any], options: tuple[Any, ...], dtype: type) -> Any:
    function = factory(*options)

    @cuda_kernel
    def correlate_columns(tiles: Any, images: Any, pixels: Any, bank: Any, args: Any, out: Any) -> None:
        # A thread sums a short column of outputs. Each pixel that it loads serves them all, as the taps slide past.
        totals, taps = cuda.local.array(_ROWS_PER_THREAD, dtype), cuda.local.array(_ROWS_PER_THREAD, dtype)
        number, tile_row, tile_col = block_position(tiles)
        count, channels, height, width = bank.shape
        plane = np.uint32(np.uint32(number) // np.uint32(count))
        k = np.uint32(number - np.int32(plane) * count)
        top = (tile_row * BLOCK_ROWS + cuda.threadIdx.y) * _ROWS_PER_THREAD
        col = np.uint32(tile_col * BLOCK_COLS + cuda.threadIdx.x)
        if top >= out.shape[2] or col >= out.shape[3]:
            return
        zero = real(out, 0)
        for m in range(_ROWS_PER_THREAD):
            totals[m] = zero
        for channel in range(channels):
            for j in range(width):
                x = pixels[1][np.uint32(np.int32(col) + j)]
                for m in range(_ROWS_PER_THREAD):
                    taps[m] = zero
                for i in range(min(height + _ROWS_PER_THREAD - 1, len(pixels[0]) - top)):
                    y = pixels[0][np.uint32(top + i)]
                    value = images[plane, channel, np.uint32(y), np.uint32(x)] if x >= 0 and y >= 0 else zero
                    for m in range(_ROWS_PER_THREAD - 1):
                        taps[_ROWS_PER_THREAD - 1 - m] = taps[_ROWS_PER_THREAD - 2 - m]
                    taps[0] = bank[k, channel, i, j] if i < height else zero
                    for m in range(_ROWS_PER_THREAD):
                        totals[m] += taps[m] * value
        for m in range(_ROWS_PER_THREAD):
            row = np.uint32(top + m)
            if row < out.shape[2]:
                out[plane, k, row, col] = function(totals[m], plane, k, row, col, args)

    return correlate_columns


@cuda_kernel
def _join_pixels(tiles: Any, mosaic: Any, down: Any, across: Any, add: Any, out: Any) -> None:
    plane, row, col = thread_position(tiles)
    if row < out.shape[1] and col < out.shape[2]:
        at = np.uint32(plane), np.uint32(row), np.uint32(col)
        total = out[at] if add else real(out, 0)
        for i in range(down[0][at[1]], down[0][np.uint32(row + 1)]):
            for j in range(across[0][at[2]], across[0][np.uint32(col + 1)]):
                total += mosaic[at[0], down[1][i], across[1][j]]
        out[at] = total
