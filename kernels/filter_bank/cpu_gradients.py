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
from ..jit import cpu_kernel, shared
from ..lanes import LANES, PAIR, QUADS
from ..rbf.cpu import deposit, drain, empty_bins
from ..rbf.spline import Spline, with_line
from .borders import Axes
from .cpu import join
from .cpu_bands import ends, products, transforms, up_to
from .cpu_plan import Block, fused_plan
from .cpu_tiles import clear_rows, tile_at
from .winograd import Winograd

_TILE = (36, 64)
_FEWEST_CHUNKS, _MOST_CHUNKS = 8, 64


def gradients(
    images: np.ndarray, upstream: np.ndarray, bank: np.ndarray, axes: Axes, spline: Spline, args: Any, out: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Write the gradient by the image into `out`, and return those by the filters, weights and linear terms."""
    form, dtype, count = Winograd.quickest(bank.shape[2]), out.dtype, len(bank)
    plan = fused_plan(bank.shape, axes, form, _TILE)
    shifts, chunks = plan.shifts, _chunks(len(images) * plan.tiles)
    mosaic = CPU.empty((len(images), *plan.mosaic_shape), dtype)
    groups = -(-count // QUADS)
    shapes = (form.points, groups, len(shifts), QUADS, 4), (count, spline.pieces, spline.terms), (count,)
    sums = tuple(CPU.full((chunks, *shape), 0, dtype) for shape in shapes)
    kernel, filters = _backward(with_line(spline.pieces), form, plan.block), plan.filters(bank)
    size = 2 * plan.tile[0] // form.rows * plan.tile[1]

    def share(start: int, stop: int) -> None:
        work = plan.buffers(2, size, dtype), np.empty(size // LANES, np.intp), empty_bins(spline)
        kernel(start, stop, (images, upstream), plan.border, filters, shifts, args, plan.tile, work, mosaic, sums)

    threads.run(share, chunks, 6 * len(images) * plan.nanoseconds)
    join(mosaic, plan.tiling, False, out)
    blocks, moments, by_linear = (part.sum(0) if chunks > 1 else part[0] for part in sums)
    by_taps = blocks.swapaxes(2, 3).reshape(form.points, -1, shifts.size)[:, :count, : len(plan.places)]
    return plan.filters_adjoint(by_taps), spline.weight_gradient(moments), by_linear


def _chunks(tiles: int) -> int:
    """A power of two, to share out evenly. Each has sums of its own to clear and add up, so it takes a few tiles."""
    return min(tiles, max(_FEWEST_CHUNKS, min(2 ** (tiles // 8).bit_length(), _MOST_CHUNKS)))


@cache
def _backward(value_and_slope: Callable[..., Any], form: Winograd, block: Block) -> Callable[..., None]:
    rows, points = form.rows, form.points
    (enter, begin, leave), (collapse, expand), (respond, spread) = ends(form), transforms(form), products(points, block)

    @shared
    def through_activation(held: Any, start: Any, height: Any, width: Any, k: Any, args: Any, bins: Any) -> Any:
        """Replace filter `k`'s z and s by b and a, deposit s for the weights, and return <z, s>."""
        line, half = _layout(height, width, rows)
        total = lanes.convert(0, held)
        late = lanes.convert(0, np.int32), total, total  # a deposit waits a turn, so that its addresses are ready
        for row in range(height):
            left = start + row % rows * 2 * half + row // rows * line
            for at in range(left, left + line, LANES):
                rest = left + width - at
                z, s = lanes.load(held, at, LANES), up_to(rest, lanes.load(held, at + half, LANES))
                value, slope, piece, t = value_and_slope(z, k, args)
                lanes.store(held, at, LANES, slope * s)
                lanes.store(held, at + half, LANES, up_to(rest, value))
                deposit(bins, late[0], late[1], late[2])
                late = piece, t, s
                total += z * s
        deposit(bins, late[0], late[1], late[2])
        for row in range((height - 1) % rows + 1, rows):  # of the last band, below the image
            clear_rows(held, start + row * 2 * half + half - line, 2, half, line)
        return lanes.total(total)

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
        totals: Any,
    ) -> None:
        (window, lines, held, own_sums), all_runs, bins = work
        blocks, moments, by_linear = totals
        batch, _, image_rows, image_cols = inputs[0].shape
        tiles = batch * ((image_rows + tile[0] - 1) // tile[0]) * ((image_cols + tile[1] - 1) // tile[1])
        chunk, pitch, count = start, held.shape[1], moments.shape[1]
        for number in range(tiles * start // len(blocks), tiles * stop // len(blocks)):
            if number == tiles * (chunk + 1) // len(blocks):
                chunk += 1
            plane, i, j, height, width = tile_at(number, image_rows, image_cols, tile)
            line, half = _layout(height, width, rows)
            bands, stride, runs = half // line, 2 * half, all_runs[: 2 * half // LANES]
            for side in range(2):
                enter(inputs[side], border, (plane, i * tile[0], j * tile[1]), bands, window, lines, side)
                for band in range(bands):
                    for col in range(0, line, LANES):  # where in the lines each vector of `held` comes from
                        at = side * half + band * line + col
                        runs[at // LANES] = lanes.offset(lines, (side, 0, band * points)) + col
            sums, origin = begin(mosaic, (plane, i, j), window, own_sums)
            for first in range(0, count, len(held)):
                some = first, min(len(held), count - first)
                for at in range(0, stride, line):
                    respond(lines, runs[at // LANES], width, filters, some, held, at, stride)
                for k in range(first, first + some[1]):
                    at = (k - first) * pitch
                    collapse(held, at, 1, stride, stride)
                    by_linear[chunk, k] += through_activation(held, at, height, width, k, args, bins)
                    drain(bins, moments, lanes.offset(moments, (chunk, k)))
                    expand(held, at, 1, stride, stride)
                for band in range(bands):
                    at = origin + band * points * sums.shape[3]
                    spread(sums, at, width, filters, some, held, band * line, stride)
                for point in range(points):
                    for k in range(0, some[1], QUADS):
                        left, right = k * pitch + point * stride, point * lines.shape[3]
                        for part in range(len(shifts)):
                            at = lanes.offset(blocks, (chunk, point, (first + k) // QUADS, part))
                            lanes.add_dots(blocks, at, held, left, pitch, lines, right, runs, shifts[part])
            leave(mosaic, (plane, i, j), bands, window, own_sums)

    return sum_chunks


@shared
def _layout(height: Any, width: Any, rows: Any) -> Any:
    """The length of a band's row, and of all bands'. At each point a filter holds all bands' z, and then their s."""
    line = (width + PAIR - 1) & -PAIR
    return line, (height + rows - 1) // rows * line
