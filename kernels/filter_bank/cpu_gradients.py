"""The backward pass of the fused RBF filter bank on the CPU.

A tile's responses to the image (z) and to the upstream gradient (s) stay in the second-level cache, and are replaced
by b = phi''(z) s and a = phi'(z). Tiles are summed in chunks that do not depend on the number of threads.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from .. import lanes, threads
from ..device import CPU
from ..jit import cpu_kernel
from ..lanes import LANES, PAIR
from ..rbf.cpu import deposit, drain, empty_bins
from ..rbf.spline import Spline, with_line
from .borders import Axes
from .cpu import join
from .cpu_tiles import (
    GROUP,
    NANOSECONDS_PER_TAP,
    fused_plan,
    grouped,
    load_window,
    open_tile,
    respond,
    round_up,
    spread,
    tile_at,
    up_to,
)

_TILE = (16, 64)
_MOST_CHUNKS = 64
_FILTERS, _TAPS = GROUP // 2, 5  # the block of the filters' gradient that `lanes.add_dots` sums at once


def gradients(
    images: np.ndarray, upstream: np.ndarray, bank: np.ndarray, axes: Axes, spline: Spline, args: Any, out: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Write the gradient by the image into `out`, and return those by the filters, weights and linear terms."""
    plan, dtype, count = fused_plan(bank.shape, axes, *_TILE), out.dtype, len(bank)
    rows, shifts = round_up(count, GROUP), grouped(plan.places, _TAPS)
    chunks = min(len(images) * plan.tiles, _MOST_CHUNKS)
    mosaic = CPU.empty((len(images), *plan.mosaic_shape), dtype)
    shapes = (rows // _FILTERS, len(shifts), _FILTERS, _TAPS), (count, spline.pieces, spline.terms), (count,)
    sums = tuple(CPU.full((chunks, *shape), 0, dtype) for shape in shapes)
    kernel, filters = _backward(with_line(spline.pieces)), plan.filters(bank)
    size = 2 * plan.tile[0] * plan.tile[1]

    def share(start: int, stop: int) -> None:
        windows, responses = CPU.empty((2, *plan.window_shape), dtype), CPU.empty((rows, size + LANES), dtype)
        work = windows, responses, np.empty(size // LANES, np.intp), empty_bins(spline)
        kernel(start, stop, (images, upstream), plan.border, filters, shifts, args, plan.tile, work, mosaic, sums)

    threads.run(share, chunks, 6 * images.size * bank[:, 0].size * NANOSECONDS_PER_TAP)
    join(mosaic, plan.tiling, False, out)
    blocks, moments, by_linear = (part.sum(0) for part in sums)
    by_filters = blocks.swapaxes(1, 2).reshape(rows, -1)[:count, : len(plan.places)]
    return by_filters, spline.weight_gradient(moments), by_linear


@cache
def _backward(value_and_slope: Callable[..., Any]) -> Callable[..., None]:
    @cpu_kernel
    def sum_chunks(
        start: int,
        stop: int,
        inputs: Any,
        border: Any,
        filters: Any,
        shifts: Any,
        args: Any,
        tile: Any,
        work: Any,
        mosaic: Any,
        sums: Any,
    ) -> None:
        windows, responses, runs, bins = work
        blocks, moments, by_linear = sums
        batch, _, rows, cols = inputs[0].shape
        tiles = batch * ((rows + tile[0] - 1) // tile[0]) * ((cols + tile[1] - 1) // tile[1])
        chunk, pitch = start, responses.shape[1]
        for number in range(tiles * start // len(blocks), tiles * stop // len(blocks)):
            if number == tiles * (chunk + 1) // len(blocks):
                chunk += 1
            plane, i, j, height, width = tile_at(number, rows, cols, tile)
            line = (width + PAIR - 1) & -PAIR
            half = height * line  # a filter's row of `responses` holds the tile's z, and then its s
            for side in range(2):
                load_window(inputs[side], plane, border, i * tile[0], j * tile[1], windows[side])
                for row in range(height):
                    at = side * half + row * line
                    respond(windows[side], row, width, filters, responses, at)
                    for col in range(0, line, LANES):
                        runs[(at + col) // LANES] = lanes.offset(windows, (side, 0, row)) + col

            for k in range(moments.shape[1]):
                products = lanes.convert(0, responses)
                for row in range(height):
                    first = k * pitch + row * line
                    for at in range(first, first + line, LANES):
                        rest = first + width - at
                        z, s = lanes.load(responses, at, LANES), up_to(rest, lanes.load(responses, at + half, LANES))
                        value, slope, piece, t = value_and_slope(z, k, args)
                        lanes.store(responses, at, LANES, slope * s)
                        lanes.store(responses, at + half, LANES, up_to(rest, value))
                        deposit(bins, piece, t, s)
                        products += z * s
                drain(bins, moments, lanes.offset(moments, (chunk, k)))
                by_linear[chunk, k] += lanes.total(products)

            origin = open_tile(mosaic, plane, i, j, windows[0])
            for row in range(height):
                spread(responses, row * line, width, filters, mosaic, origin + row * mosaic.shape[3])
            used = runs[: 2 * half // LANES]
            for group in range(blocks.shape[1]):
                for part in range(len(shifts)):
                    at, first = lanes.offset(blocks, (chunk, group, part)), group * _FILTERS * pitch
                    lanes.add_dots(blocks, at, responses, first, pitch, windows, used, shifts[part], _FILTERS)

    return sum_chunks
