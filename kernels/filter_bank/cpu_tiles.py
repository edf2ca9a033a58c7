"""What the CPU schedules share: tile sizes, filters in the order that the inner loops read them, and padded windows."""

from functools import lru_cache
from typing import Any

import numpy as np

from .. import lanes
from ..device import CPU
from ..jit import shared
from ..lanes import LANES, PAIR
from .borders import Axes, Tiles, padding

# Filters that are applied at once, and the lengths of filter row that are transposed at once: what the registers hold.
GROUP, SHORT, MEDIUM, LONG = (8, 3, 5, 7) if LANES == 16 else (4, 3, 4, 5)


NANOSECONDS_PER_TAP = 0.2 / LANES


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def even_cut(size: int, longest: int, step: int) -> int:
    """The length, a multiple of `step`, that cuts `size` into near-equal tiles of about `longest` at most."""
    return round_up(-(-size // -(-size // max(longest, step))), step)


def grouped(array: np.ndarray, group: int, fill: int = 0) -> np.ndarray:
    """(n, ...) as (groups, ..., group), the last group filled up with `fill`."""
    filler = np.full((-len(array) % group, *array.shape[1:]), fill, array.dtype)
    return np.ascontiguousarray(
        np.moveaxis(np.concatenate([array, filler]).reshape(-1, group, *array.shape[1:]), 1, -1)
    )


def packed(bank: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The taps of `bank` that `order` numbers, where -1 stands for a zero."""
    taps = np.zeros(bank.size + 1, bank.dtype)
    taps[:-1] = bank.reshape(-1)
    return taps.take(order)


def offsets(*axes: tuple[int, int]) -> np.ndarray:
    """The offsets of all elements of a block, given each axis's (length, stride)."""
    return np.tensordot([stride for _, stride in axes], np.indices([length for length, _ in axes]), 1).ravel()


def border_of(axes: Axes) -> tuple[Any, ...]:
    """What `load_window` needs to know of the padding."""
    return (*padding(CPU, axes), axes[1].before)


class FusedPlan:
    """The tiles and tables of a pass that filters and transposes, for a bank of `shape`, (K, C, h, w)."""

    def __init__(self, shape: tuple[int, ...], axes: Axes, tile_rows: int, tile_cols: int) -> None:
        count, channels, height, width = shape
        self.span = min((LONG, MEDIUM, SHORT), key=lambda span: (span + 1) * -(-width // span))
        spans = -(-width // self.span)
        rows, cols = even_cut(axes[0].size, tile_rows, 1), even_cut(axes[1].size, tile_cols, PAIR)
        pitch = cols + round_up((spans - 1) * self.span, LANES) + LANES
        self.tiling = down, across = Tiles.of(axes[0], rows), Tiles(axes[1], cols, pitch)
        self.tile, self.count, self.border = (rows, cols), count, border_of(axes)
        self.window_shape = (channels, down.pitch, pitch)
        self.mosaic_shape = (channels, down.extent, across.extent)
        self.tiles = down.number * across.number
        self.places = offsets((channels, down.pitch * pitch), (height, pitch), (width, 1))
        self.targets = offsets((channels, down.extent * across.extent), (height, across.extent), (spans, self.span))
        numbers = np.arange(np.prod(shape)).reshape(shape)
        self._forward = grouped(numbers.reshape(count, -1), GROUP, -1)
        by_span = grouped(numbers.transpose(3, 1, 2, 0), self.span, -1)
        self._backward = np.ascontiguousarray(by_span.transpose(1, 2, 0, 3, 4)).reshape(-1, count, self.span)

    def filters(self, bank: np.ndarray) -> tuple[np.ndarray, ...]:
        """The `filters` of `respond` and `spread`."""
        return packed(bank, self._forward), self.places, packed(bank, self._backward), self.targets


fused_plan = lru_cache(maxsize=64)(FusedPlan)


@shared
def tile_at(number: Any, rows: Any, cols: Any, tile: Any) -> Any:
    """The plane, tile row and tile column of the `number`-th tile, and its height and width inside the image."""
    down, across = (rows + tile[0] - 1) // tile[0], (cols + tile[1] - 1) // tile[1]
    i, j = number // across % down, number % across
    return number // (down * across), i, j, min(tile[0], rows - i * tile[0]), min(tile[1], cols - j * tile[1])


@shared
def copy_run(source: Any, origin: Any, count: Any, target: Any, at: Any) -> None:
    whole = count & -LANES
    for j in range(0, whole, LANES):
        lanes.store(target, at + j, LANES, lanes.load(source, origin + j, LANES))
    if whole < count:
        lanes.store(target, at + whole, count - whole, lanes.load(source, origin + whole, count - whole))


@shared
def clear_rows(target: Any, at: Any, rows: Any, stride: Any, cols: Any) -> None:
    """Zero a block whose width is a multiple of `LANES`."""
    for row in range(rows):
        for j in range(0, cols, LANES):
            lanes.store(target, at + row * stride + j, LANES, 0)


@shared
def load_window(images: Any, plane: Any, border: Any, top: Any, left: Any, window: Any) -> None:
    """Fill `window`, (C, rows, pitch), from (`top`, `left`) of the padded image on, and with zeros past its end."""
    row_pixels, col_pixels, before = border
    channels, rows, pitch = window.shape
    low, end = min(max(before - left, 0), pitch), min(len(col_pixels) - left, pitch)
    high = max(min(before + images.shape[3] - left, pitch), low)
    for channel in range(channels):
        for r in range(rows):
            at = lanes.offset(window, (channel, r))
            row = row_pixels[top + r] if top + r < len(row_pixels) else -1
            blank = 0 if row < 0 else high & -LANES
            clear_rows(window, at + blank, 1, 0, pitch - blank)
            if row >= 0:
                copy_run(
                    images,
                    lanes.offset(images, (plane, channel, row)) + left + low - before,
                    high - low,
                    window,
                    at + low,
                )
                for outside in range(low + end - high):
                    c = outside if outside < low else outside - low + high
                    col = col_pixels[left + c]
                    window[channel, r, c] = images[plane, channel, row, col] if col >= 0 else 0


@shared
def respond(window: Any, row: Any, width: Any, filters: Any, responses: Any, at: Any) -> None:
    """responses[k, at + j] = the response of filter k at (`row`, j) of the tile, for j below `width` and a few more."""
    forward, places, _, _ = filters
    pitch = responses.shape[1]
    for group in range(len(forward)):
        first, origin = lanes.offset(forward, (group,)), row * window.shape[2]
        for j in range(0, width, PAIR):
            lanes.combine(
                responses, group * GROUP * pitch + at + j, pitch, forward, first, window, origin + j, places, GROUP
            )


@shared
def spread(responses: Any, at: Any, width: Any, filters: Any, mosaic: Any, origin: Any) -> None:
    """The adjoint of `respond`: add what one row of responses stands for into `mosaic`, from `origin` on."""
    _, _, backward, targets = filters
    pitch, (_, count, span) = responses.shape[1], backward.shape
    for j in range(0, width, PAIR):
        for part in range(len(targets)):
            place, first = origin + targets[np.uintp(part)] + j, part * count * span
            if span == SHORT:
                lanes.add_spread(mosaic, place, backward, first, responses, at + j, pitch, count, SHORT)
            elif span == MEDIUM:
                lanes.add_spread(mosaic, place, backward, first, responses, at + j, pitch, count, MEDIUM)
            else:
                lanes.add_spread(mosaic, place, backward, first, responses, at + j, pitch, count, LONG)


@shared
def open_tile(mosaic: Any, plane: Any, i: Any, j: Any, window: Any) -> Any:
    """Zero tile (`i`, `j`) of the mosaic, which has the shape of `window`, and return its offset."""
    channels, rows, pitch = window.shape
    origin = lanes.offset(mosaic, (plane, 0, i * rows)) + j * pitch
    for channel in range(channels):
        clear_rows(mosaic, origin + lanes.offset(mosaic, (0, channel)), rows, mosaic.shape[3], pitch)
    return origin


@shared
def up_to(count: Any, values: Any) -> Any:
    """`values` with the lanes from `count` on, which belong to no pixel, set to zero."""
    return lanes.select(lanes.lane_numbers() < np.int32(count), values, 0)
