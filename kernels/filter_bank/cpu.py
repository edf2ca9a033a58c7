"""The filter bank's CPU schedule: tiles over threads, and within a tile one band of responses at a time."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from .. import lanes, threads
from ..device import CPU
from ..jit import cpu_kernel
from ..lanes import LANES, PAIR
from ..rbf.spline import activation
from ..span import Span
from .borders import Axes, Tiles, Tiling, sources
from .cpu_bands import ends, products, transforms, up_to
from .cpu_plan import Block, fused_plan
from .cpu_tiles import (
    GROUP,
    NANOSECONDS_PER_TAP,
    add_run,
    border_of,
    copy_run,
    even_cut,
    grouped,
    load_window,
    offsets,
    packed,
    round_up,
    tile_at,
)
from .winograd import Winograd

_TILE_ROWS, _TILE_COLS = 32, 512
_BAND_TILE, _STRIP = (24, 256), 64  # in Winograd's form: a tile, and the columns whose responses are held at once
_JOIN_ROWS = 16
_ROW_ELEMENTS = 6144  # in the rows that a filter covers in all channels, which are to stay in the first-level cache


def correlate(images: np.ndarray, bank: np.ndarray, axes: Axes, out: np.ndarray) -> None:
    order, places, stacked, tile, window_shape, tiles = _correlation_plan(bank.shape, axes, out.shape[2:])
    (forward,), border = packed(bank, bank.dtype, order), border_of(axes)

    def share(start: int, stop: int) -> None:
        window, block = CPU.empty(window_shape, out.dtype), CPU.empty((GROUP, tile[1]), out.dtype)
        _correlate_tiles(start, stop, images, border, forward, places, stacked, tile, window, block, out)

    threads.run(share, len(out) * tiles, out.size * (0.2 + len(places) * NANOSECONDS_PER_TAP))


@lru_cache(maxsize=64)
def _correlation_plan(shape: tuple[int, ...], axes: Axes, out_shape: tuple[int, int]) -> tuple[Any, ...]:
    """With too few filters to fill a group, a group is `stacked`: one filter at `GROUP` heights, for as many rows."""
    count, channels, height, width = shape
    numbers = np.arange(np.prod(shape)).reshape(shape)
    stacked = count * (height + GROUP - 1) < round_up(count, GROUP) * height
    if stacked:
        shifted = [
            np.pad(numbers, ((0, 0), (0, 0), (m, GROUP - 1 - m), (0, 0)), constant_values=-1) for m in range(GROUP)
        ]
        numbers = np.stack(shifted, axis=1).reshape(count * GROUP, channels, -1, width)
    rows = even_cut(out_shape[0], _TILE_ROWS, GROUP)
    cols = even_cut(out_shape[1], min(_ROW_ELEMENTS // (channels * height), _TILE_COLS), PAIR)
    _, window_rows, pitch = window_shape = (channels, rows + height - 1, round_up(cols + width - 1, LANES))
    places = offsets((channels, window_rows * pitch), (numbers.shape[2], pitch), (width, 1))
    tiles = -(-out_shape[0] // rows) * -(-out_shape[1] // cols)
    return grouped(numbers.reshape(len(numbers), -1), GROUP, -1), places, stacked, (rows, cols), window_shape, tiles


@cpu_kernel
def _correlate_tiles(
    start: int,
    stop: int,
    images: Any,
    border: Any,
    forward: Any,
    places: Any,
    stacked: bool,
    tile: Any,
    window: Any,
    block: Any,
    out: Any,
) -> None:
    _, count, rows, cols = out.shape
    for number in range(start, stop):
        plane, i, j, height, width = tile_at(number, rows, cols, tile)
        top, left = i * tile[0], j * tile[1]
        load_window(images, plane, border, top, left, window)
        for group in range(len(forward)):
            first = lanes.offset(forward, (group,))
            for row in range(0, height, GROUP if stacked else 1):
                for col in range(0, width, PAIR):
                    lanes.combine(
                        block, col, tile[1], forward, first, window, row * window.shape[2] + col, places, GROUP
                    )
                for m in range(min(GROUP, height - row if stacked else count - group * GROUP)):
                    k, below = (group, m) if stacked else (group * GROUP + m, 0)
                    copy_run(block, m * tile[1], width, out, lanes.offset(out, (plane, k, top + row + below)) + left)


def fuse(images: np.ndarray, bank: np.ndarray, axes: Axes, recipe: Any, args: Any, add: bool, out: np.ndarray) -> None:
    """Only the activation takes Winograd's form: its table is no more exact, while a solver's operator must be."""
    form = Winograd.quickest(bank.shape[2]) if recipe[0] is activation else Winograd(1, bank.shape[2])
    plan = fused_plan(bank.shape, axes, form, _BAND_TILE if form.rows > 1 else (_TILE_ROWS, _TILE_COLS))
    mosaic = CPU.empty((len(images), *plan.mosaic_shape), out.dtype)
    kernel, filters = _fused(recipe[0](*recipe[1]), form, plan.block), plan.filters(bank)
    strip = min(plan.tile[1], _STRIP if form.rows > 1 else _TILE_COLS)

    def share(start: int, stop: int) -> None:
        buffers = plan.buffers(1, strip, out.dtype)
        kernel(start, stop, images, plan.border, filters, args, plan.tile, strip, buffers, mosaic)

    threads.run(share, len(images) * plan.tiles, 2 * len(images) * plan.nanoseconds)
    join(mosaic, plan.tiling, add, out)


@cache
def _fused(function: Callable[..., Any], form: Winograd, block: Block) -> Callable[..., None]:
    rows, points = form.rows, form.points
    (enter, begin, leave), (collapse, expand), (respond, spread) = ends(form), transforms(form), products(points, block)

    @cpu_kernel
    def fuse_tiles(
        start: int,
        stop: int,
        images: Any,
        border: Any,
        filters: Any,
        args: Any,
        tile: Any,
        strip: int,
        buffers: Any,
        mosaic: Any,
    ) -> None:
        window, lines, held, own_sums = buffers
        count = filters[2].shape[2]
        for number in range(start, stop):
            plane, i, j, height, width = tile_at(number, images.shape[2], images.shape[3], tile)
            top, left, bands = i * tile[0], j * tile[1], (height + rows - 1) // rows
            enter(images, border, (plane, top, left), bands, window, lines, 0)
            sums, origin = begin(mosaic, (plane, i, j), window, own_sums)
            for first in range(0, count, len(held)):
                some = first, min(len(held), count - first)
                for band in range(bands):
                    for col in range(0, width, strip):
                        cols = min(strip, width - col)
                        line = (cols + PAIR - 1) & -PAIR
                        respond(lines, band * points * lines.shape[3] + col, line, filters, some, held, 0, strip)
                        collapse(held, 0, some[1], line, strip)
                        for k in range(first, first + some[1]):
                            for r in range(rows):
                                row, at = band * rows + r, (k - first) * held.shape[1] + r * strip
                                for c in range(0, line, PAIR):  # two vectors at a time share what the function loads
                                    x, rest = left + col + c, cols - c if row < height else 0
                                    a, b = lanes.load(held, at + c, LANES), lanes.load(held, at + c + LANES, LANES)
                                    a = function(a, plane, k, top + row, Span(x, rest), args)
                                    b = function(b, plane, k, top + row, Span(x + LANES, rest - LANES), args)
                                    lanes.store(held, at + c, LANES, up_to(rest, a))
                                    lanes.store(held, at + c + LANES, LANES, up_to(rest - LANES, b))
                        expand(held, 0, some[1], line, strip)
                        spread(sums, origin + band * points * sums.shape[3] + col, line, filters, some, held, 0, strip)
            leave(mosaic, (plane, i, j), bands, window, own_sums)

    return fuse_tiles


def join(mosaic: np.ndarray, tiling: Tiling, add: bool, out: np.ndarray) -> None:
    mosaic = mosaic.reshape(-1, *mosaic.shape[2:])
    out = out.reshape(len(mosaic), tiling[0].axis.size, tiling[1].axis.size)
    threads.run(
        _join_rows,
        len(out) * out.shape[1],
        0.2 * out.size,
        mosaic,
        *sources(CPU, tiling[0]),
        _runs(tiling[1]),
        add,
        out,
    )


@lru_cache(maxsize=64)
def _runs(tiles: Tiles) -> np.ndarray:
    """`Tiles.links` as rows of (place, pixel, length, again). The first runs reach each pixel once, the rest again."""
    places, pixels = tiles.links()
    tile, within = np.divmod(pixels, tiles.length)
    again = places != tile * tiles.pitch + tiles.axis.before + within
    starts = np.flatnonzero(np.r_[True, (np.diff(places) != 1) | (np.diff(pixels) != 1) | np.diff(again)])
    runs = np.stack([places[starts], pixels[starts], np.diff(starts, append=len(places)), again[starts]], axis=1)
    return runs[np.argsort(runs[:, 3], kind="stable")]


@cpu_kernel
def _join_rows(start: int, stop: int, mosaic: Any, starts: Any, places: Any, runs: Any, add: bool, out: Any) -> None:
    _, rows, cols = out.shape
    for first in range(start, stop, _JOIN_ROWS):
        for run in range(len(runs)):  # rows come inside runs, so that no sum waits for the store before it
            place, pixel, length, again = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
            plane, row = divmod(first, rows)
            for number in range(first, min(first + _JOIN_ROWS, stop)):
                begun, line = add or again != 0, np.uintp(row)
                for source in range(starts[line], starts[line + np.uintp(1)]):
                    origin, at = lanes.offset(mosaic, (plane, places[source])) + place, number * cols + pixel
                    if begun:
                        add_run(mosaic, origin, length, out, at)
                    else:
                        copy_run(mosaic, origin, length, out, at)
                    begun = True
                plane, row = (plane, row + 1) if row + 1 < rows else (plane + 1, 0)
