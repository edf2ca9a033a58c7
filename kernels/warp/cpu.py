"""The warp's CPU schedule: `LANES` samples of a frame row at a time, their taps fetched four to a load.

A run of samples is placed first and fetched afterwards, so that no load waits for its address. Stragglers, whose taps
straddle a border, go one by one. The adjoint scatters: each thread owns a band of image rows and adds only into those,
so it needs no atomics.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from .. import lanes, threads
from ..arithmetic import floor, where
from ..boundary import fold
from ..jit import cpu_kernel, shared
from ..lanes import LANES
from .geometry import Sampling
from .interpolation import Interpolation, bspline, bspline_slopes, locate, sample, sample_with_gradient, to_real

_RUN = 256
# A run's scratch arrays hold these, one after the other: two of reals, and five of integers.
_TY, _TX, _FRACTIONS = 0, _RUN, 2 * _RUN
_OFFSET, _FITS, _TOP, _LEFT, _STRAGGLER, _CELLS = (part * _RUN for part in range(6))


def warp(images: np.ndarray, sampling: Sampling, method: Interpolation, wrap: bool, frames: np.ndarray) -> None:
    rows, cost = len(frames) * frames.shape[2], 0.3 * method.taps * frames.size
    threads.run(_forward(*method), rows, cost, images, sampling.fixed_point, sampling.bits, wrap, frames)


def warp_adjoint(frames: np.ndarray, sampling: Sampling, method: Interpolation, wrap: bool, images: np.ndarray) -> None:
    rows, cost = len(images) * images.shape[1], 0.45 * method.taps * frames.size
    threads.run(_adjoint(*method), rows, cost, frames, sampling.fixed_point, sampling.bits, wrap, images)


def warp_with_gradient(images: np.ndarray, sampling: Sampling, frames: np.ndarray) -> None:
    rows = len(images) * frames.shape[3]
    threads.run(_with_gradient, rows, 0.6 * frames.size, images, sampling.fixed_point, sampling.bits, frames)


@shared
def _first_taps(axis: Any, bits: Any, row: Any, col: Any, ramp: Any, taps: Any) -> Any:
    """Along one axis, for the samples from (row, col) on: each one's first tap, and its fraction."""
    pixel, fraction = locate(axis, bits, row, col, ramp)
    position = ramp + fraction
    whole = floor(position)
    return lanes.convert(whole, np.int32) + (pixel + 1 - taps // 2), position - whole


@shared
def _brought_in(first: Any, t: Any, size: Any, taps: Any, wrap: Any) -> Any:
    """The same samples, with those wholly within the next repeat of the image moved to their twins inside it."""
    before, after = first <= -taps, first >= size
    if wrap:
        return where(before, first + size, where(after, first - size, first)), t
    twin = where(before, -taps - first, where(after, 2 * size - taps - first, first))
    return twin, where(before | after, 1 - t, t)


@shared
def _fits(top: Any, left: Any, start: Any, stop: Any, cols: Any, taps: Any) -> Any:
    """Which samples have all their quads within rows `start` to `stop`."""
    return (top >= start) & (top <= stop - taps) & (left >= 0) & (left <= cols - (taps + 3) // 4 * 4)


@shared
def _weighed(columns: Any, across: Any, first: Any) -> Any:
    total = columns[0] * across[first] + columns[1] * across[first + 1]
    if len(across) - first == 2:
        return total
    return total + columns[2] * across[first + 2] + columns[3] * across[first + 3]


@shared
def _spread(values: Any, across: Any, first: Any) -> Any:
    """`values` times four taps from `first` on. A last pair of taps is padded with zeros, even for a NaN value."""
    a, b, zero = values * across[first], values * across[first + 1], lanes.convert(0, values)
    if len(across) - first == 2:
        return a, b, zero, zero
    return a, b, values * across[first + 2], values * across[first + 3]


@shared
def _place(
    matrix: Any, bits: Any, run: Any, image: Any, band: Any, taps: Any, mirror: Any, wrap: Any, scratch: Any
) -> Any:
    """Fill `scratch` for a `run` of samples (row, first column, count), and return the number of stragglers.

    Samples that do not fit the `band` of rows get its first pixel's offset. With `mirror`, those beyond the image are
    first moved to their twins.
    """
    (i, first, count), (start, stop), (rows, cols), (cells, fractions) = run, band, image.shape, scratch
    numbers, stragglers = lanes.convert(lanes.lane_numbers(), image), 0
    ramp_y, ramp_x = numbers * to_real(matrix[0, 1], bits, image), numbers * to_real(matrix[1, 1], bits, image)
    for j in range(0, count, LANES):
        top, ty = _first_taps(matrix[0], bits, i, first + j, ramp_y, taps)
        left, tx = _first_taps(matrix[1], bits, i, first + j, ramp_x, taps)
        fits = _fits(top, left, start, stop, cols, taps)
        if lanes.bits(~fits):
            if mirror:
                top, ty = _brought_in(top, ty, rows, taps, wrap)
                left, tx = _brought_in(left, tx, cols, taps, wrap)
                fits = _fits(top, left, start, stop, cols, taps)
            lanes.store(cells, _TOP + j, LANES, top)
            lanes.store(cells, _LEFT + j, LANES, left)
            elsewhere = (top >= 0) & (top <= rows - taps) & ((top <= start - taps) | (top >= stop))
            rest = lanes.bits(~fits & ~elsewhere & (lanes.lane_numbers() < count - j))
            while rest:
                cells[_STRAGGLER + stragglers] = j + lanes.lowest_bit(rest)
                rest, stragglers = rest & (rest - 1), stragglers + 1
        lanes.store(cells, _OFFSET + j, LANES, where(fits, top * cols + left, start * cols))
        lanes.store(cells, _FITS + j, LANES, fits)
        lanes.store(fractions, _TY + j, LANES, ty)
        lanes.store(fractions, _TX + j, LANES, tx)
    return stragglers


@shared
def _placed(scratch: Any, j: Any) -> Any:
    """The offsets and fractions of a run's samples from the j-th on."""
    cells, fractions = scratch
    return cells[np.uintp(j) :], lanes.load(fractions, _TY + j, LANES), lanes.load(fractions, _TX + j, LANES)


@shared
def _straggler(scratch: Any, number: Any) -> Any:
    """A straggler's place in its run, its first tap, and its fractions."""
    cells, fractions = scratch
    j = cells[_STRAGGLER + number]
    return j, cells[_TOP + j], cells[_LEFT + j], fractions[_TY + j], fractions[_TX + j]


@shared
def _holds_quads(rows: Any, cols: Any, taps: Any) -> Any:
    return rows >= taps and cols >= (taps + 3) // 4 * 4


@cache
def _forward(weights: Callable[[Any], Any], taps: int) -> Callable[..., None]:
    @cpu_kernel
    def warp_rows(start: int, stop: int, images: Any, motion: Any, bits: Any, wrap: bool, frames: Any) -> None:
        (_, rows, cols), (_, count, height, width) = images.shape, frames.shape
        scratch = lanes.scratch(np.int32, _CELLS), lanes.scratch(images, _FRACTIONS)
        for number in range(start * count, stop * count):
            plane, i, k = number // count // height, number // count % height, number % count
            image, matrix, line = images[plane], motion[plane % len(motion), k], frames[plane, k, i]
            for first in range(0, width, _RUN):
                length = min(width - first, _RUN)
                stragglers = _place(matrix, bits, (i, first, length), image, (0, rows), taps, True, wrap, scratch)
                for j in range(0, length if _holds_quads(rows, cols, taps) else 0, LANES):
                    offsets, ty, tx = _placed(scratch, j)
                    down, across = weights(ty), weights(tx)
                    values = _weighed(lanes.gather_columns(image, 0, cols, offsets, down), across, 0)
                    if taps > 4:
                        values += _weighed(lanes.gather_columns(image, 4, cols, offsets, down), across, 4)
                    lanes.store(line, first + j, length - j, values)
                for straggler in range(stragglers):
                    place, top, left, fy, fx = _straggler(scratch, straggler)
                    line[first + place] = sample(image, top, left, weights(fy), weights(fx), wrap)

    return warp_rows


@cpu_kernel
def _with_gradient(start: int, stop: int, images: Any, motion: Any, bits: Any, frames: Any) -> None:
    (_, rows, cols), (_, _, count, height, width) = images.shape, frames.shape
    scratch = lanes.scratch(np.int32, _CELLS), lanes.scratch(images, _FRACTIONS)
    for number in range(start * count, stop * count):
        plane, i, k = number // count // height, number // count % height, number % count
        image, matrix = images[plane], motion[plane % len(motion), k]
        value, by_row, by_col = frames[0, plane, k, i], frames[1, plane, k, i], frames[2, plane, k, i]
        for first in range(0, width, _RUN):
            length = min(width - first, _RUN)
            stragglers = _place(matrix, bits, (i, first, length), image, (0, rows), 4, False, False, scratch)
            for j in range(0, length if _holds_quads(rows, cols, 4) else 0, LANES):
                offsets, ty, tx = _placed(scratch, j)
                columns, across = lanes.gather_columns(image, 0, cols, offsets, bspline(ty)), bspline(tx)
                slopes = lanes.gather_columns(image, 0, cols, offsets, bspline_slopes(ty))
                lanes.store(value, first + j, length - j, _weighed(columns, across, 0))
                lanes.store(by_row, first + j, length - j, _weighed(slopes, across, 0))
                lanes.store(by_col, first + j, length - j, _weighed(columns, bspline_slopes(tx), 0))
            for straggler in range(stragglers):
                place, top, left, fy, fx = _straggler(scratch, straggler)
                place += first
                value[place], by_row[place], by_col[place] = sample_with_gradient(image, top, left, fy, fx)


@shared
def _spread_one(
    image: Any, start: Any, stop: Any, top: Any, left: Any, down: Any, across: Any, value: Any, wrap: Any
) -> None:
    """The adjoint of `sample`, kept to rows `start` to `stop`."""
    rows, cols = image.shape
    for r in range(len(down)):
        row = fold(top + r, rows, wrap)
        if start <= row < stop:
            for c in range(len(across)):
                image[np.uint32(row), np.uint32(fold(left + c, cols, wrap))] += value * down[r] * across[c]


@cache
def _adjoint(weights: Callable[[Any], Any], taps: int) -> Callable[..., None]:
    @shared
    def spread_row(line: Any, i: Any, matrix: Any, bits: Any, wrap: Any, image: Any, band: Any, scratch: Any) -> None:
        (start, stop), cols = band, image.shape[1]
        for first in range(0, len(line), _RUN):
            length = min(len(line) - first, _RUN)
            stragglers = _place(matrix, bits, (i, first, length), image, band, taps, True, wrap, scratch)
            for j in range(0, length, LANES):
                fits = lanes.load(scratch[0], _FITS + j, LANES) != 0
                if lanes.bits(fits):
                    offsets, ty, tx = _placed(scratch, j)
                    down, across, values = (
                        weights(ty),
                        weights(tx),
                        where(fits, lanes.load(line, first + j, length - j), 0),
                    )
                    lanes.scatter_columns(image, 0, cols, offsets, down, _spread(values, across, 0))
                    if taps > 4:
                        lanes.scatter_columns(image, 4, cols, offsets, down, _spread(values, across, 4))
            for straggler in range(stragglers):
                place, top, left, fy, fx = _straggler(scratch, straggler)
                if line[first + place] != 0:
                    _spread_one(image, start, stop, top, left, weights(fy), weights(fx), line[first + place], wrap)

    @cpu_kernel
    def spread_bands(first: int, last: int, frames: Any, motion: Any, bits: Any, wrap: bool, images: Any) -> None:
        (_, rows, cols), (_, count, height, width) = images.shape, frames.shape
        scratch = lanes.scratch(np.int32, _CELLS), lanes.scratch(images, _FRACTIONS)
        for plane in range(first // rows, (last - 1) // rows + 1):
            image, start, stop = images[plane], max(first - plane * rows, 0), min(last - plane * rows, rows)
            for position in range(start * cols, stop * cols, LANES):
                lanes.store(image, position, min(stop * cols - position, LANES), 0)
            for number in range(height * count):
                i, k = number // count, number % count
                matrix = motion[plane % len(motion), k]
                ends = locate(matrix[0], bits, i, 0, image)[0], locate(matrix[0], bits, i, width - 1, image)[0]
                low, high = min(ends) - taps, max(ends) + taps
                if low < 0 or high >= rows or (high >= start and low < stop):
                    spread_row(frames[plane, k, i], i, matrix, bits, wrap, image, (start, stop), scratch)

    return spread_bands
