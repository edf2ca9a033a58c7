"""The warp's CPU schedule: `LANES` samples of a frame row at a time, in the quickest of three ways that suits them.

Samples that march along a row or two of the image in whole steps, as nearly all of a burst's do, share whole vectors of
it. The rest have their taps fetched four to a load. Stragglers, whose taps straddle a border, go one by one. A run of
samples is placed first and fetched afterwards, so that no load waits for its address.

The adjoint scatters: each thread owns a band of image rows and adds only into those, so it needs no atomics.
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

_RUN = LANES * LANES  # samples: there is a lane, or a bit, for each of a run's vectors
# A run's scratch arrays hold these, one after the other: two of reals, and five of integers.
_TY, _TX, _FRACTIONS = 0, _RUN, 2 * _RUN
_OFFSET, _FITS, _TOP, _LEFT, _STRAGGLER, _CELLS = (part * _RUN for part in range(6))
_NEARLY_ONE = 0.999  # a fraction above this may round into the next row


def warp(images: np.ndarray, sampling: Sampling, method: Interpolation, wrap: bool, frames: np.ndarray) -> None:
    rows, cost = len(frames) * frames.shape[2], 0.17 * method.taps * frames.size
    threads.run(_forward(*method), rows, cost, images, sampling.fixed_point, sampling.bits, wrap, frames)


def warp_adjoint(frames: np.ndarray, sampling: Sampling, method: Interpolation, wrap: bool, images: np.ndarray) -> None:
    rows, cost = len(images) * images.shape[1], 0.28 * method.taps * frames.size
    threads.run(_adjoint(*method), rows, cost, frames, sampling.fixed_point, sampling.bits, wrap, images)


def warp_with_gradient(images: np.ndarray, sampling: Sampling, frames: np.ndarray) -> None:
    rows, cost = len(images) * frames.shape[3], 0.4 * frames.size
    threads.run(_over_runs(_gradient_run), rows, cost, images, sampling.fixed_point, sampling.bits, False, frames)


@shared
def _plan(matrix: Any, bits: Any, run: Any, image: Any, band: Any, taps: Any, scratch: Any) -> Any:
    """Of a `run` of samples (row, first column, count): the vectors that march within the `band` of rows, and the rest.

    Both are sets of bits. For the former it fills `scratch`, and gives the `march` that `_marching` needs.
    """
    (i, first, count), (start, stop), cols, (cells, fractions) = run, band, image.shape[1], scratch
    step = min(max(((matrix[1, 1] >> (bits - 1)) + 1) >> 1, 1), lanes.LONGEST_STEP)
    fall, drift = to_real(matrix[0, 1], bits, image), to_real(matrix[1, 1] - (step << bits), bits, image)
    (row, fy), (col, fx) = locate(matrix[0], bits, i, first, image), locate(matrix[1], bits, i, first, image)
    starts, numbers = lanes.lane_numbers() * LANES, lanes.convert(lanes.lane_numbers(), image)
    y, x = numbers * LANES * fall + fy, numbers * LANES * drift + fx
    high, whole = floor(y + min(fall * (LANES - 1), 0)), floor(x)
    deepest = y - high + max(fall * (LANES - 1), 0)
    top = lanes.convert(high, np.int32) + (row + 1 - taps // 2)
    left = lanes.convert(whole, np.int32) + (col + 1 - taps // 2) + starts * step
    bottom, reach = top + taps + lanes.convert(deepest > _NEARLY_ONE, np.int32), (LANES + 1) * step + taps
    marches = (deepest < 2) & (floor(x + drift * (LANES - 1)) == whole) & (reach <= cols)
    marches &= (top >= start) & (left >= 0) & (left + (min(count - starts, LANES) - 1) * step <= cols - taps)
    marches &= bottom + lanes.convert(left > cols - reach, np.int32) <= stop  # a reach may run on into the next row
    lanes.store(cells, _OFFSET, LANES, top * cols + left)
    lanes.store(fractions, _TY, LANES, y - high)
    lanes.store(fractions, _TX, LANES, x - whole)
    march = cols, step, numbers * fall, numbers * drift
    return lanes.bits(marches & (starts < count)), lanes.bits(~marches & (starts < count)), march


@shared
def _marching(scratch: Any, march: Any, j: Any) -> Any:
    """For the samples from a run's j-th on: their squares as `lanes.gather_rows` takes them, and their fractions."""
    (cells, fractions), (cols, step, falls, drifts), vector = scratch, march, np.uintp(j // LANES)
    ty, tx = falls + fractions[vector + np.uintp(_TY)], drifts + fractions[vector + np.uintp(_TX)]
    late = ty >= 1
    return (cells[vector + np.uintp(_OFFSET)], cols, step, late), where(late, ty - 1, ty), tx


@shared
def _first_of(vectors: Any) -> Any:
    """Where in its run the first of a set of `vectors` starts, and the others."""
    return lanes.lowest_bit(vectors) * LANES, vectors & (vectors - 1)


@shared
def _dot(a: Any, b: Any) -> Any:
    total = a[0] * b[0]
    for n in range(1, len(a)):
        total += a[n] * b[n]
    return total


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
    matrix: Any, bits: Any, run: Any, vectors: Any, image: Any, band: Any, taps: Any, wrap: Any, scratch: Any
) -> Any:
    """Fill `scratch` for the `vectors` of a `run` of samples, and return the number of stragglers.

    Samples that do not fit the `band` of rows get its first pixel's offset. Unless `wrap` is None, those beyond the
    image are first moved to their twins.
    """
    (i, first, count), (start, stop), (rows, cols), (cells, fractions) = run, band, image.shape, scratch
    numbers, stragglers = lanes.convert(lanes.lane_numbers(), image), 0
    ramp_y, ramp_x = numbers * to_real(matrix[0, 1], bits, image), numbers * to_real(matrix[1, 1], bits, image)
    while vectors:
        j, vectors = _first_of(vectors)
        top, ty = _first_taps(matrix[0], bits, i, first + j, ramp_y, taps)
        left, tx = _first_taps(matrix[1], bits, i, first + j, ramp_x, taps)
        fits = _fits(top, left, start, stop, cols, taps)
        if lanes.bits(~fits):
            if wrap is not None:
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
    @shared
    def warp_run(image: Any, matrix: Any, bits: Any, run: Any, wrap: Any, frames: Any, at: Any, scratch: Any) -> None:
        (rows, cols), count = image.shape, run[2]
        marching, rest, march = _plan(matrix, bits, run, image, (0, rows), taps, scratch)
        while marching:
            j, marching = _first_of(marching)
            squares, ty, tx = _marching(scratch, march, j)
            lanes.store(frames, at + j, count - j, _dot(lanes.gather_rows(image, *squares, weights(tx)), weights(ty)))
        if not rest:
            return
        stragglers = _place(matrix, bits, run, rest, image, (0, rows), taps, wrap, scratch)
        while rest and _holds_quads(rows, cols, taps):
            j, rest = _first_of(rest)
            offsets, ty, tx = _placed(scratch, j)
            down, across = weights(ty), weights(tx)
            values = _weighed(lanes.gather_columns(image, 0, cols, offsets, down), across, 0)
            if taps > 4:
                values += _weighed(lanes.gather_columns(image, 4, cols, offsets, down), across, 4)
            lanes.store(frames, at + j, count - j, values)
        for straggler in range(stragglers):
            place, top, left, fy, fx = _straggler(scratch, straggler)
            lanes.store(frames, at + place, 1, sample(image, top, left, weights(fy), weights(fx), wrap))

    return _over_runs(warp_run)


@shared
def _gradient_run(image: Any, matrix: Any, bits: Any, run: Any, _: Any, frames: Any, at: Any, scratch: Any) -> None:
    (rows, cols), count = image.shape, run[2]
    marching, rest, march = _plan(matrix, bits, run, image, (0, rows), 4, scratch)
    while marching:
        j, marching = _first_of(marching)
        squares, ty, tx = _marching(scratch, march, j)
        lines, down = lanes.gather_rows(image, *squares, bspline(tx)), bspline(ty)
        slopes = lanes.gather_rows(image, *squares, bspline_slopes(tx))
        _store_each(frames, at + j, count - j, (_dot(lines, down), _dot(lines, bspline_slopes(ty)), _dot(slopes, down)))
    if not rest:
        return
    stragglers = _place(matrix, bits, run, rest, image, (0, rows), 4, None, scratch)
    while rest and _holds_quads(rows, cols, 4):
        j, rest = _first_of(rest)
        offsets, ty, tx = _placed(scratch, j)
        lines, across = lanes.gather_columns(image, 0, cols, offsets, bspline(ty)), bspline(tx)
        slopes = lanes.gather_columns(image, 0, cols, offsets, bspline_slopes(ty))
        _store_each(
            frames, at + j, count - j, (_dot(lines, across), _dot(slopes, across), _dot(lines, bspline_slopes(tx)))
        )
    for straggler in range(stragglers):
        place, top, left, fy, fx = _straggler(scratch, straggler)
        _store_each(frames, at + place, 1, sample_with_gradient(image, top, left, fy, fx))


@shared
def _store_each(frames: Any, at: Any, count: Any, values: Any) -> None:
    for part in range(len(values)):
        lanes.store(frames, at + lanes.offset(frames, (part,)), count, values[part])


@cache
def _over_runs(body: Callable[..., None]) -> Callable[..., None]:
    """A kernel that calls `body` on each run of some rows of the frames, (..., planes, P, h, w)."""

    @cpu_kernel
    def warp_rows(start: int, stop: int, images: Any, motion: Any, bits: Any, wrap: bool, frames: Any) -> None:
        count, height, width = frames.shape[-3:]
        scratch = lanes.scratch(np.int32, _CELLS), lanes.scratch(images, _FRACTIONS)
        for plane in range(start // height, (stop - 1) // height + 1):
            image, matrices = images[plane], motion[plane % len(motion)]
            for i in range(max(start - plane * height, 0), min(stop - plane * height, height)):
                for k in range(count):
                    at = ((plane * count + k) * height + i) * width
                    for first in range(0, width, _RUN):
                        run = i, first, min(width - first, _RUN)
                        body(image, matrices[k], bits, run, wrap, frames, at + first, scratch)

    return warp_rows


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
    def spread_run(
        image: Any, band: Any, matrix: Any, bits: Any, run: Any, wrap: Any, frames: Any, at: Any, scratch: Any
    ) -> None:
        (start, stop), cols, count = band, image.shape[1], run[2]
        marching, rest, march = _plan(matrix, bits, run, image, band, taps, scratch)
        # Backwards: a wide load that overlaps a recent, narrow store has to wait for it.
        for j in range((count - 1) // LANES * LANES, -1, -LANES):
            lanes.prefetch(frames, at + j + frames.shape[-1])  # the hardware does not foresee masked loads
            if marching >> (j // LANES) & 1:
                squares, ty, tx = _marching(scratch, march, j)
                lanes.scatter_rows(image, *squares, weights(tx), weights(ty), lanes.load(frames, at + j, count - j))
        if not rest:
            return
        stragglers = _place(matrix, bits, run, rest, image, band, taps, wrap, scratch)
        while rest:
            j, rest = _first_of(rest)
            fits = lanes.load(scratch[0], _FITS + j, LANES) != 0
            if lanes.bits(fits):
                offsets, ty, tx = _placed(scratch, j)
                down, across, values = weights(ty), weights(tx), where(fits, lanes.load(frames, at + j, count - j), 0)
                lanes.scatter_columns(image, 0, cols, offsets, down, _spread(values, across, 0))
                if taps > 4:
                    lanes.scatter_columns(image, 4, cols, offsets, down, _spread(values, across, 4))
        for straggler in range(stragglers):
            place, top, left, fy, fx = _straggler(scratch, straggler)
            value = lanes.lane(lanes.load(frames, at + place, 1), 0)
            if value != 0:
                _spread_one(image, start, stop, top, left, weights(fy), weights(fx), value, wrap)

    @cpu_kernel
    def spread_bands(first: int, last: int, frames: Any, motion: Any, bits: Any, wrap: bool, images: Any) -> None:
        (_, rows, cols), (_, count, height, width) = images.shape, frames.shape
        scratch = lanes.scratch(np.int32, _CELLS), lanes.scratch(images, _FRACTIONS)
        for plane in range(first // rows, (last - 1) // rows + 1):
            image, start, stop = images[plane], max(first - plane * rows, 0), min(last - plane * rows, rows)
            for position in range(start * cols, stop * cols, LANES):
                lanes.store(image, position, min(stop * cols - position, LANES), 0)
            matrices = motion[plane % len(motion)]
            for i in range(height):
                for k in range(count):
                    matrix, at = matrices[k], ((plane * count + k) * height + i) * width
                    for j in range(0, width, _RUN):
                        run = i, j, min(width - j, _RUN)
                        ends = locate(matrix[0], bits, i, j, image)[0], locate(matrix[0], bits, i, j + run[2], image)[0]
                        low, high = min(ends) - taps, max(ends) + taps
                        if low < 0 or high >= rows or (high >= start and low < stop):
                            spread_run(image, (start, stop), matrix, bits, run, wrap, frames, at + j, scratch)

    return spread_bands
