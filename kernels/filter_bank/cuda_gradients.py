"""The backward pass of the fused RBF filter bank on the GPU.

For a few filters at a time, a block puts its tile's responses to the image (z) and to the upstream gradient (s) into
shared memory, with a = phi'(z) and b = phi''(z) s. Its threads then share out the sums over them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..arithmetic import real
from ..device import Array
from ..gpu import BLOCK_COLS, BLOCK_ROWS, CUDA, block_position, cuda, cuda_kernel, launch
from ..jit import shared
from ..rbf.cuda import gaussian
from ..rbf.spline import Spline, with_line
from .borders import Axes, Tiles, padding
from .cuda import join

_GROUP = 4
_THREADS = BLOCK_ROWS * BLOCK_COLS
_Z, _S, _A, _B = range(4)


def gradients(
    images: Array, upstream: Array, bank: Array, axes: Axes, spline: Spline, args: Any, out: Array
) -> tuple[Array, ...]:
    """Write the gradient by the image into `out`, and return those by the filters, weights and linear terms."""
    down, across = Tiles.of(axes[0], BLOCK_ROWS), Tiles.of(axes[1], BLOCK_COLS)
    rows, cols = padding(CUDA, axes)
    padded = tuple(array.take(rows, 2).take(cols, 3) for array in (images, upstream))
    mosaic = CUDA.full((*images.shape[:2], down.extent, across.extent), 0, out.dtype)
    taps = bank[0].size
    sums = CUDA.empty((len(images) * down.number * across.number, len(bank), taps + spline.size + 1), out.dtype)
    kernel = _backward(with_line, spline.pieces, out.dtype.type)
    launch(kernel, (len(images), *images.shape[2:]), padded, bank, args, spline.ruler(1, 0), mosaic, sums)
    join(mosaic, (down, across), False, out)
    total = sums.sum(0)
    return total[:, :taps], total[:, taps:-1], total[:, -1]


@shared
def _split(number: Any, size: Any) -> Any:
    """divmod in 32 bits."""
    high = np.int32(np.uint32(number) // np.uint32(size))
    return high, np.int32(number - high * size)


@shared
def _parameter_sum(held: Any, m: Any, number: Any, tile: Any, padded: Any, bank: Any, ruler: Any, last: Any) -> Any:
    """The tile's part of the gradient by one of a filter's parameters: its taps, its weights, and last its line."""
    plane, top, left, rows, cols = tile
    _, channels, height, width = bank.shape
    weight = number - channels * height * width
    line, j = _split(number, width)
    channel, i = _split(line, height)
    total = real(bank, 0)
    for y in range(rows):
        for x in range(cols):
            if weight < 0:
                at = plane, np.uint32(channel), np.uint32(top + y + i), np.uint32(left + x + j)
                total += held[_B, m, y, x] * padded[0][at] + held[_A, m, y, x] * padded[1][at]
            else:
                z = held[_Z, m, y, x]
                total += held[_S, m, y, x] * (z if number == last else gaussian(z, weight, ruler))
    return total


@shared
def _spread_sum(held: Any, first: Any, count: Any, channel: Any, y: Any, x: Any, tile: Any, bank: Any) -> Any:
    """What b adds to (`y`, `x`) of the padded tile."""
    _, _, _, rows, cols = tile
    total = real(bank, 0)
    for m in range(count):
        for i in range(max(y - rows + 1, 0), min(y + 1, bank.shape[2])):
            for j in range(max(x - cols + 1, 0), min(x + 1, bank.shape[3])):
                tap = bank[np.uint32(first + m), np.uint32(channel), np.uint32(i), np.uint32(j)]
                total += tap * held[_B, m, np.uint32(y - i), np.uint32(x - j)]
    return total


@cache
def _backward(factory: Callable[..., Any], pieces: int, dtype: type) -> Any:
    value_and_slope = factory(pieces)

    @cuda_kernel
    def sum_tiles(tiles: Any, padded: Any, bank: Any, args: Any, ruler: Any, mosaic: Any, sums: Any) -> None:
        held = cuda.shared.array((4, _GROUP, BLOCK_ROWS, BLOCK_COLS), dtype)
        z, s = cuda.local.array(_GROUP, dtype), cuda.local.array(_GROUP, dtype)
        number, tile_row, tile_col = block_position(tiles)
        count, channels, height, width = bank.shape
        plane, top, left = np.uint32(number), tile_row * BLOCK_ROWS, tile_col * BLOCK_COLS
        rows = min(BLOCK_ROWS, padded[0].shape[2] - height + 1 - top)
        cols = min(BLOCK_COLS, padded[0].shape[3] - width + 1 - left)
        tile, tall, wide = (plane, top, left, rows, cols), BLOCK_ROWS + height - 1, BLOCK_COLS + width - 1
        y, x = np.uint32(cuda.threadIdx.y), np.uint32(cuda.threadIdx.x)
        thread = cuda.threadIdx.y * BLOCK_COLS + cuda.threadIdx.x
        for first in range(0, count, _GROUP):
            if y < rows and x < cols:
                for m in range(_GROUP):
                    z[m] = s[m] = 0
                for channel in range(channels):
                    for i in range(height):
                        for j in range(width):
                            at = plane, channel, np.uint32(top + y + i), np.uint32(left + x + j)
                            for m in range(_GROUP):
                                tap = bank[np.uint32(min(first + m, count - 1)), channel, i, j]
                                z[m] += tap * padded[0][at]
                                s[m] += tap * padded[1][at]
                for m in range(_GROUP):
                    held[_Z, m, y, x], held[_S, m, y, x] = z[m], s[m]
                for m in range(min(_GROUP, count - first)):
                    value, slope, _, _ = value_and_slope(held[_Z, m, y, x], np.uint32(first + m), args)
                    held[_A, m, y, x], held[_B, m, y, x] = value, slope * held[_S, m, y, x]
            cuda.syncthreads()
            group = min(_GROUP, count - first)
            for task in range(thread, group * sums.shape[2], _THREADS):
                parameter, member = _split(task, group)
                total = _parameter_sum(held, np.uint32(member), parameter, tile, padded, bank, ruler, sums.shape[2] - 1)
                sums[cuda.blockIdx.x, first + member, parameter] = total
            for task in range(thread, channels * tall * wide, _THREADS):
                line, col = _split(task, wide)
                layer, row = _split(line, tall)
                total = _spread_sum(held, first, group, layer, row, col, tile, bank)
                mosaic[plane, layer, tile_row * tall + row, tile_col * wide + col] += total
            cuda.syncthreads()

    return sum_tiles
