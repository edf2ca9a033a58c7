"""The fused pass on the GPU, in registers.

A thread owns a few pixels. It holds the patch of the image under them and the patch of the result that they add to,
and loops over the filters with no barrier. The block then adds its overlapping patches up in shared memory.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from ..arithmetic import real
from ..device import Array
from ..gpu import BLOCK_COLS, BLOCK_ROWS, CUDA, SIMULATED, block_position, cuda, cuda_kernel, device_function, launch
from ..jit import shared
from .borders import Axes, Tiles, Tiling, padding

_DOWN, _ACROSS = BLOCK_ROWS, BLOCK_COLS // 2  # threads in a block
_THREADS = _DOWN * _ACROSS
_REGISTERS = 216  # of 255, for the two patches
_SHARED_BYTES = 3072 * min(BLOCK_ROWS, 8)  # for the tile, and as many for the filters


def pixels_per_thread(shape: tuple[int, ...], itemsize: int) -> tuple[int, int] | None:
    """The most pixels, (rows, cols), that a thread can own under filters of `shape`, (C, h, w), if any."""

    def patch(rows: int, cols: int) -> int:
        return shape[0] * (shape[1] + rows - 1) * (shape[2] + cols - 1)

    for rows, cols in ((2, 4), (2, 2), (1, 2)):
        if 2 * patch(rows, cols) <= _REGISTERS and patch(_DOWN * rows, _ACROSS * cols) * itemsize <= _SHARED_BYTES:
            return rows, cols
    return None


def mosaics(
    images: Array, bank: Array, axes: Axes, recipe: Any, args: Any, own: tuple[int, int]
) -> Iterator[tuple[Array, Tiling]]:
    """The fused pass's mosaic and its tiling, for each part of the bank that fits into shared memory."""
    tile, block = (_DOWN * own[0], _ACROSS * own[1]), (_DOWN, _ACROSS)
    down, across = Tiles.of(axes[0], tile[0]), Tiles.of(axes[1], tile[1])
    mosaic = CUDA.empty((*images.shape[:2], down.extent, across.extent), images.dtype)
    kernel = _fused(*recipe, bank.shape[1:], own, images.dtype.type)
    shape, (most, _) = (len(images), *images.shape[2:]), _staged_shape(bank.shape[1:], bank.itemsize)
    for first in range(0, len(bank), most):
        taps = bank.reshape(len(bank), -1)[first : first + most]
        launch(kernel, shape, images, padding(CUDA, axes), taps, np.int32(first), args, mosaic, tile=tile, block=block)
        yield mosaic, (down, across)


def _staged_shape(shape: tuple[int, ...], itemsize: int) -> tuple[int, int]:
    """The filters in shared memory. Their rows are padded so that four taps come in one load."""
    pitch = -(-math.prod(shape) // 4) * 4
    return _SHARED_BYTES // (pitch * itemsize), pitch


@device_function
def _forget_loads() -> None:
    """Make the compiler load the taps again after this, where it would otherwise spill registers to keep them."""
    if not SIMULATED:
        cuda.syncwarp()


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
    tap_count, staged_shape = math.prod(shape), _staged_shape(shape, np.dtype(dtype).itemsize)

    @_unrolled(channels * rows)
    def load(line: Any, args: Any) -> None:
        tile, corner, patch, result = args
        for j in range(cols):
            patch[line * cols + j] = tile[corner + (line // rows * tile_rows + line % rows) * tile_cols + j]
            result[line * cols + j] = 0

    @_unrolled(channels * height)
    def respond(line: Any, args: Any) -> None:
        staged, member, patch, responses = args
        for j in range(width):
            for n in range(own_size):
                at = (line // height * rows + line % height + n // own_cols) * cols + j + n % own_cols
                responses[n] += staged[member, line * width + j] * patch[at]

    @_unrolled(own_size)
    def activate(n: Any, args: Any) -> None:
        responses, plane, k, top, left, last_row, last_col, extra = args
        row, col = np.int32(top + n // own_cols), np.int32(left + n % own_cols)
        value = function(responses[n], plane, k, np.uint32(min(row, last_row)), np.uint32(min(col, last_col)), extra)
        responses[n] = value if row <= last_row and col <= last_col else real(responses, 0)

    @_unrolled(channels * height)
    def spread(line: Any, args: Any) -> None:
        staged, member, result, responses = args
        for j in range(width):
            for n in range(own_size):
                at = (line // height * rows + line % height + n // own_cols) * cols + j + n % own_cols
                result[at] += staged[member, line * width + j] * responses[n]

    steps = -(-cols // own_cols)

    @_unrolled(-(-rows // own_rows) * steps)
    def merge(phase: Any, args: Any) -> None:
        # In one phase each thread adds a part of its patch as large as its own pixels, so no two threads meet.
        tile, corner, result = args
        for channel in range(channels):
            for n in range(own_size):
                i, j = phase // steps * own_rows + n // own_cols, phase % steps * own_cols + n % own_cols
                if i < rows and j < cols:
                    at = corner + (channel * tile_rows + i) * tile_cols + j
                    tile[at] += result[(channel * rows + i) * cols + j]
        cuda.syncthreads()

    @shared
    def position(at: Any) -> Any:
        line = np.uint32(at) // np.uint32(tile_cols)
        channel = np.uint32(line) // np.uint32(tile_rows)
        return np.uint32(channel), np.int32(line) - np.int32(channel) * tile_rows, at - np.int32(line) * tile_cols

    @cuda_kernel
    def fuse_patches(tiles: Any, images: Any, pixels: Any, taps: Any, first: Any, args: Any, mosaic: Any) -> None:
        tile = cuda.shared.array(tile_size, dtype)
        staged = cuda.shared.array(staged_shape, dtype)
        patch, result = cuda.local.array(patch_size, dtype), cuda.local.array(patch_size, dtype)
        responses = cuda.local.array(own_size, dtype)
        plane, tile_row, tile_col = block_position(tiles)
        top, left = tile_row * _DOWN * own_rows, tile_col * _ACROSS * own_cols
        y, x = cuda.threadIdx.y * own_rows, cuda.threadIdx.x * own_cols
        thread = cuda.threadIdx.y * _ACROSS + cuda.threadIdx.x
        corner = np.int64(np.uint16(y * tile_cols + x))  # known to be small, so that all addresses share a register
        for at in range(thread, tile_size, _THREADS):
            channel, i, j = position(at)
            row = pixels[0][np.uint32(min(top + i, len(pixels[0]) - 1))]
            col = pixels[1][np.uint32(min(left + j, len(pixels[1]) - 1))]
            tile[at] = images[np.uint32(plane), channel, np.uint32(row), np.uint32(col)]
        for at in range(thread, taps.size, _THREADS):
            member = np.uint32(np.uint32(at) // np.uint32(tap_count))
            tap = np.uint32(at - np.int32(member) * tap_count)
            staged[member, tap] = taps[member, tap]
        cuda.syncthreads()
        load((tile, corner, patch, result))
        cuda.syncthreads()
        for at in range(thread, tile_size, _THREADS):
            tile[at] = 0
        last_row, last_col = np.int32(images.shape[2] - 1), np.int32(images.shape[3] - 1)
        for number in range(len(taps)):
            for n in range(own_size):
                responses[n] = 0
            respond((staged, np.uint32(number), patch, responses))
            k = np.uint32(first + number)
            activate((responses, np.uint32(plane), k, top + y, left + x, last_row, last_col, args))
            _forget_loads()
            spread((staged, np.uint32(number), result, responses))
        cuda.syncthreads()
        merge((tile, corner, result))
        for at in range(thread, tile_size, _THREADS):
            channel, i, j = position(at)
            mosaic[
                np.uint32(plane), channel, np.uint32(tile_row * tile_rows + i), np.uint32(tile_col * tile_cols + j)
            ] = tile[at]

    return fuse_patches
