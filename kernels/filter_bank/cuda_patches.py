"""The fused pass on the GPU, in registers.

A thread owns a few pixels. It holds the patch of the image under them and the patch of the result that they add to,
and loops over the filters with no barrier. The block then adds its overlapping patches up in shared memory.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..arithmetic import real
from ..device import Array
from ..gpu import BLOCK_COLS, BLOCK_ROWS, CUDA, block_position, cuda, cuda_kernel, device_function, launch
from ..jit import shared
from .borders import Axes, Tiles, Tiling, padding

_DOWN, _ACROSS = BLOCK_ROWS, BLOCK_COLS // 2  # threads in a block
_REGISTERS = 216  # of 255, for patches and taps


def patch_for(shape: tuple[int, ...]) -> tuple[int, int] | None:
    """The most pixels, (rows, cols), that a thread can own under filters of `shape`, (C, h, w), if any."""
    return next((own for own in ((2, 4), (2, 2), (1, 2)) if _patch_registers(shape, own) <= _REGISTERS), None)


def _patch_registers(shape: tuple[int, ...], own: tuple[int, int]) -> int:
    return 2 * shape[0] * (shape[1] + own[0] - 1) * (shape[2] + own[1] - 1)


def fuse_in_registers(
    images: Array, bank: Array, axes: Axes, recipe: Any, args: Any, own: tuple[int, int]
) -> tuple[Array, Tiling]:
    """The mosaic of the fused pass, and its tiling."""
    tile = (_DOWN * own[0], _ACROSS * own[1])
    down, across = Tiles.of(axes[0], tile[0]), Tiles.of(axes[1], tile[1])
    mosaic = CUDA.empty((*images.shape[:2], down.extent, across.extent), images.dtype)
    kernel, taps = _fused(*recipe, bank.shape[1:], own, images.dtype.type), bank.reshape(len(bank), -1)
    shape = (len(images), *images.shape[2:])
    launch(kernel, shape, images, padding(CUDA, axes), taps, taps, args, mosaic, tile=tile, block=(_DOWN, _ACROSS))
    return mosaic, (down, across)


def _unrolled(count: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Turn `body(n, args)` into a function of `args` that calls it for each n below `count`, with no loop.

    The compiler will not unroll a long loop, and an array that is indexed by a variable cannot live in registers.
    """

    def calls(body: Any, first: int, stop: int) -> Any:
        if stop - first == 1:

            def once(args: Any) -> None:
                body(first, args)

            return device_function(once)
        low, high = calls(body, first, (first + stop) // 2), calls(body, (first + stop) // 2, stop)

        def both(args: Any) -> None:
            low(args)
            high(args)

        return device_function(both)

    return lambda body: calls(device_function(body), 0, count)


@cache
def _fused(
    factory: Callable[..., Any], options: tuple[Any, ...], shape: tuple[int, ...], own: tuple[int, int], dtype: type
) -> Any:
    function = factory(*options)
    (channels, height, width), (own_rows, own_cols) = shape, own
    rows, cols = height + own_rows - 1, width + own_cols - 1
    tile_rows, tile_cols = _DOWN * own_rows + height - 1, _ACROSS * own_cols + width - 1
    patch_size, own_size, tile_size = channels * rows * cols, own_rows * own_cols, channels * tile_rows * tile_cols
    keep_taps = _patch_registers(shape, own) + channels * height * width <= _REGISTERS

    @_unrolled(channels * rows)
    def load(line: Any, args: Any) -> None:
        tile, corner, patch, result = args
        for j in range(cols):
            patch[line * cols + j] = tile[np.uint32(corner + (line // rows * tile_rows + line % rows) * tile_cols + j)]
            result[line * cols + j] = 0

    @_unrolled(channels * height)
    def respond(line: Any, args: Any) -> None:
        taps, patch, responses = args
        for j in range(width):
            for n in range(own_size):
                at = (line // height * rows + line % height + n // own_cols) * cols + j + n % own_cols
                responses[n] += taps[line * width + j] * patch[at]

    @_unrolled(own_size)
    def activate(n: Any, args: Any) -> None:
        responses, plane, k, top, left, last_row, last_col, extra = args
        row, col = top + n // own_cols, left + n % own_cols
        value = function(responses[n], plane, k, np.uint32(min(row, last_row)), np.uint32(min(col, last_col)), extra)
        responses[n] = value if row <= last_row and col <= last_col else real(responses, 0)

    @_unrolled(channels * height)
    def spread(line: Any, args: Any) -> None:
        taps, result, responses = args
        for j in range(width):
            for n in range(own_size):
                at = (line // height * rows + line % height + n // own_cols) * cols + j + n % own_cols
                result[at] += taps[line * width + j] * responses[n]

    steps = -(-cols // own_cols)

    @_unrolled(-(-rows // own_rows) * steps)
    def merge(phase: Any, args: Any) -> None:
        # In one phase each thread adds a part of its patch as large as its own pixels, so no two threads meet.
        tile, corner, result = args
        for channel in range(channels):
            for n in range(own_size):
                i, j = phase // steps * own_rows + n // own_cols, phase % steps * own_cols + n % own_cols
                if i < rows and j < cols:
                    at = np.uint32(corner + (channel * tile_rows + i) * tile_cols + j)
                    tile[at] += result[(channel * rows + i) * cols + j]
        cuda.syncthreads()

    @shared
    def position(at: Any) -> Any:
        line = np.uint32(at) // np.uint32(tile_cols)
        channel = np.uint32(line) // np.uint32(tile_rows)
        return np.uint32(channel), np.int32(line) - np.int32(channel) * tile_rows, at - np.int32(line) * tile_cols

    @cuda_kernel
    def fuse_patches(tiles: Any, images: Any, pixels: Any, taps: Any, same_taps: Any, args: Any, mosaic: Any) -> None:
        tile = cuda.shared.array(tile_size, dtype)
        patch, result = cuda.local.array(patch_size, dtype), cuda.local.array(patch_size, dtype)
        responses = cuda.local.array(own_size, dtype)
        plane, tile_row, tile_col = block_position(tiles)
        top, left = tile_row * _DOWN * own_rows, tile_col * _ACROSS * own_cols
        y, x = cuda.threadIdx.y * own_rows, cuda.threadIdx.x * own_cols
        thread, corner = cuda.threadIdx.y * _ACROSS + cuda.threadIdx.x, y * tile_cols + x
        for at in range(thread, tile_size, _DOWN * _ACROSS):
            channel, i, j = position(at)
            row = pixels[0][np.uint32(min(top + i, len(pixels[0]) - 1))]
            col = pixels[1][np.uint32(min(left + j, len(pixels[1]) - 1))]
            tile[at] = images[np.uint32(plane), channel, np.uint32(row), np.uint32(col)]
        cuda.syncthreads()
        load((tile, corner, patch, result))
        cuda.syncthreads()
        for at in range(thread, tile_size, _DOWN * _ACROSS):
            tile[at] = 0
        last_row, last_col = np.int32(images.shape[2] - 1), np.int32(images.shape[3] - 1)
        for number in range(len(taps)):
            k = np.uint32(number)
            for n in range(own_size):
                responses[n] = 0
            respond((taps[k], patch, responses))
            activate((responses, np.uint32(plane), k, top + y, left + x, last_row, last_col, args))
            # Under a second name the taps are loaded again, where the compiler would otherwise spill to keep them.
            spread((taps[k] if keep_taps else same_taps[k], result, responses))
        cuda.syncthreads()
        merge((tile, corner, result))
        for at in range(thread, tile_size, _DOWN * _ACROSS):
            channel, i, j = position(at)
            mosaic[
                np.uint32(plane), channel, np.uint32(tile_row * tile_rows + i), np.uint32(tile_col * tile_cols + j)
            ] = tile[at]

    return fuse_patches
