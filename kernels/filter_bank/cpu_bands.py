"""The stages of a CPU pass that filters and transposes, in bands of the rows that `Winograd` takes at once.

    window --enter--> lines --respond--> products --collapse--> responses
    mosaic <--leave-- sums  <--spread--  products <--expand---- responses

A band has a line for each point, and each line meets only the filters' taps at that point. Products and responses
share one buffer, with a row for each filter, in which a band's points or rows lie `stride` apart.
For the plain sum a band is one row: the lines are the window, the sums are the mosaic, and nothing is transformed.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from .. import lanes
from ..jit import shared
from ..lanes import LANES, PAIR
from .cpu_plan import Block
from .cpu_tiles import GROUP, clear_rows, load_window
from .winograd import Winograd

Stage = Callable[..., Any]


@cache
def products(points: int, block: Block) -> tuple[Stage, Stage]:
    """`respond` and its adjoint, `spread`. Both take `width` columns of one band, and a few more, for `some` filters.

    Those are (first, count), where the first is a multiple of `GROUP`. `spread` adds to the sums.
    """
    block_lines, block_taps = block

    @shared
    def respond(lines: Any, origin: Any, width: Any, filters: Any, some: Any, held: Any, at: Any, stride: Any) -> None:
        (forward, places, _, _), (first, count), pitch = filters, some, held.shape[1]
        for point in range(points):
            for k in range(0, count, GROUP):
                taps = lanes.offset(forward, ((first + k) // GROUP, point))
                source, target = origin + point * lines.shape[3], k * pitch + at + point * stride
                for j in range(0, width, PAIR):
                    lanes.combine(held, target + j, pitch, forward, taps, lines, source + j, places, GROUP)

    @shared
    def spread(sums: Any, origin: Any, width: Any, filters: Any, some: Any, held: Any, at: Any, stride: Any) -> None:
        (_, _, backward, targets), (first, count), pitch = filters, some, held.shape[1]
        for j in range(0, width, PAIR):
            for point in range(points):
                target, source = origin + point * sums.shape[3] + j, at + point * stride + j
                for part in range(len(targets)):
                    places, taps = targets[np.uintp(part)], lanes.offset(backward, (point, part, first))
                    lanes.add_spread(
                        sums, target, places, backward, taps, held, source, pitch, count, block_lines, block_taps
                    )

    return respond, spread


@cache
def transforms(form: Winograd) -> tuple[Stage, Stage]:
    """`collapse` and its adjoint, `expand`. Both work in place, on `width` columns of `count` filters."""

    def in_place(transform: Any) -> Stage:
        @shared
        def apply(held: Any, at: Any, count: Any, width: Any, stride: Any) -> None:
            for k in range(count):
                first = at + k * held.shape[1]
                for j in range(first, first + width, LANES):
                    transform(held, j, stride, held, j, stride)

        return apply

    if form.rows == 1:
        return _unchanged, _unchanged
    factors = form.of_responses
    return in_place(lanes.linear_map(*_transposed(factors))), in_place(lanes.linear_map(*factors))


@cache
def ends(form: Winograd) -> tuple[Stage, Stage, Stage]:
    """`enter`, which fills `lines[side]`; `begin`, which gives zeroed sums and their origin; and `leave`."""
    if form.rows == 1:
        return _enter_window, _begin_in_mosaic, _stay
    rows, points, factors = form.rows, form.points, form.of_pixels
    from_pixels, add_to_pixels = lanes.linear_map(*factors), lanes.linear_map(*_transposed(factors), add=True)

    @shared
    def enter(images: Any, border: Any, corner: Any, bands: Any, window: Any, lines: Any, side: Any) -> None:
        load_window(images, corner[0], border, corner[1], corner[2], window)
        channels, _, pitch = window.shape
        for channel in range(channels):
            for band in range(bands):
                at = lanes.offset(lines, (side, channel, band * points))
                origin = lanes.offset(window, (channel, band * rows))
                for j in range(0, pitch, LANES):
                    from_pixels(lines, at + j, pitch, window, origin + j, pitch)

    @shared
    def leave(mosaic: Any, tile: Any, bands: Any, window: Any, sums: Any) -> None:
        corner = _open_tile(mosaic, tile, window)
        channels, _, pitch = window.shape
        for channel in range(channels):
            for band in range(bands):
                at = corner + lanes.offset(mosaic, (0, channel, band * rows))
                origin = lanes.offset(sums, (0, channel, band * points))
                for j in range(0, pitch, LANES):
                    add_to_pixels(mosaic, at + j, mosaic.shape[3], sums, origin + j, pitch)

    return enter, _begin_in_sums, leave


def _transposed(factors: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    return [factor.T for factor in reversed(factors)]


@shared
def _unchanged(held: Any, at: Any, count: Any, width: Any, stride: Any) -> None:
    pass


@shared
def _enter_window(images: Any, border: Any, corner: Any, bands: Any, window: Any, lines: Any, side: Any) -> None:
    load_window(images, corner[0], border, corner[1], corner[2], lines[side])


@shared
def _begin_in_mosaic(mosaic: Any, tile: Any, window: Any, sums: Any) -> Any:
    return mosaic, _open_tile(mosaic, tile, window)


@shared
def _begin_in_sums(mosaic: Any, tile: Any, window: Any, sums: Any) -> Any:
    clear_rows(sums, 0, 1, 0, sums.size)
    return sums, 0


@shared
def _stay(mosaic: Any, tile: Any, bands: Any, window: Any, sums: Any) -> None:
    pass


@shared
def _open_tile(mosaic: Any, tile: Any, window: Any) -> Any:
    """Zero the mosaic's `tile`, (plane, i, j), which has the shape of `window`, and return its offset."""
    (plane, i, j), (channels, rows, pitch) = tile, window.shape
    origin = lanes.offset(mosaic, (plane, 0, i * rows)) + j * pitch
    for channel in range(channels):
        clear_rows(mosaic, origin + lanes.offset(mosaic, (0, channel)), rows, mosaic.shape[3], pitch)
    return origin


@shared
def up_to(count: Any, values: Any) -> Any:
    """`values` with the lanes from `count` on, which belong to no pixel, set to zero."""
    return lanes.select(lanes.lane_numbers() < np.int32(count), values, 0)
