"""What the CPU schedules share: tile sizes, filters in the order that the inner loops read them, and padded windows."""

from typing import Any

import numpy as np

from .. import lanes
from ..device import CPU
from ..jit import shared
from ..lanes import LANES
from .borders import Axes, padding

GROUP = 8 if LANES == 16 else 4  # filters that are applied at once: what the registers hold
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


def packed(bank: np.ndarray, dtype: np.dtype, *orders: np.ndarray) -> list[np.ndarray]:
    """The taps of `bank` that each of `orders` numbers, where -1 stands for a zero."""
    taps = np.zeros(bank.size + 1, dtype)
    taps[:-1] = bank.reshape(-1)
    return [taps.take(order) for order in orders]


def offsets(*axes: tuple[int, int]) -> np.ndarray:
    """The offsets of all elements of a block, given each axis's (length, stride)."""
    return np.tensordot([stride for _, stride in axes], np.indices([length for length, _ in axes]), 1).ravel()


def border_of(axes: Axes) -> tuple[Any, ...]:
    """What `load_window` needs to know of the padding."""
    return (*padding(CPU, axes), axes[1].before)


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
def add_run(source: Any, origin: Any, count: Any, target: Any, at: Any) -> None:
    if count == 1:  # a mirrored border is all such runs, and a masked store is slow
        target.flat[at] += source.flat[origin]
        return
    whole = count & -LANES
    for j in range(0, whole, LANES):
        lanes.store(target, at + j, LANES, lanes.load(target, at + j, LANES) + lanes.load(source, origin + j, LANES))
    if whole < count:
        rest = count - whole
        total = lanes.load(target, at + whole, rest) + lanes.load(source, origin + whole, rest)
        lanes.store(target, at + whole, rest, total)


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
