"""The warp's CPU schedule: `LANES` samples of a frame row at a time, their taps fetched four to a load.

Samples whose taps straddle a border go one by one. The adjoint scatters: each thread owns a band of image rows and
adds only into those, so it needs no atomics.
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


def warp(images: np.ndarray, sampling: Sampling, method: Interpolation, wrap: bool, frames: np.ndarray) -> None:
    rows, cost = len(frames) * frames.shape[2], 0.25 * method.taps * frames.size
    threads.run(_forward(*method), rows, cost, images, sampling.fixed_point, sampling.bits, wrap, frames)


def warp_adjoint(frames: np.ndarray, sampling: Sampling, method: Interpolation, wrap: bool, images: np.ndarray) -> None:
    rows, cost = len(images) * images.shape[1], 0.35 * method.taps * frames.size
    threads.run(_adjoint(*method), rows, cost, frames, sampling.fixed_point, sampling.bits, wrap, images)


def warp_with_gradient(images: np.ndarray, sampling: Sampling, frames: np.ndarray) -> None:
    rows = len(images) * frames.shape[3]
    threads.run(_with_gradient, rows, 0.6 * frames.size, images, sampling.fixed_point, sampling.bits, frames)


@shared
def _ramps(matrix: Any, bits: Any, like: Any) -> Any:
    """How far each lane's sample lies from the first lane's, down and across."""
    numbers = lanes.convert(lanes.lane_numbers(), like)
    return numbers * to_real(matrix[0, 1], bits, like), numbers * to_real(matrix[1, 1], bits, like)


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
    total = columns[0] * across[first]
    for c in range(1, min(4, len(across) - first)):
        total += columns[c] * across[first + c]
    return total


@shared
def _spread(values: Any, across: Any, first: Any) -> Any:
    """`values` times four taps from `first` on. A last pair of taps is padded with zeros, even for a NaN value."""
    a, b, zero = values * across[first], values * across[first + 1], lanes.convert(0, values)
    if len(across) - first == 2:
        return a, b, zero, zero
    return a, b, values * across[first + 2], values * across[first + 3]


@cache
def _forward(weights: Callable[[Any], Any], taps: int) -> Callable[..., None]:
    @cpu_kernel
    def warp_rows(start: int, stop: int, images: Any, motion: Any, bits: Any, wrap: bool, frames: Any) -> None:
        _, rows, cols = images.shape
        _, count, height, width = frames.shape
        offsets = lanes.scratch(np.int32, LANES)
        for number in range(start, stop):
            plane, i = number // height, number % height
            image = images[plane]
            for k in range(count):
                matrix, line = motion[plane % len(motion), k], frames[plane, k, i]
                ramp_y, ramp_x = _ramps(matrix, bits, image)
                for j in range(0, width, LANES):
                    top, ty = _first_taps(matrix[0], bits, i, j, ramp_y, taps)
                    left, tx = _first_taps(matrix[1], bits, i, j, ramp_x, taps)
                    fits = _fits(top, left, 0, rows, cols, taps)
                    if lanes.bits(~fits):
                        top, ty = _brought_in(top, ty, rows, taps, wrap)
                        left, tx = _brought_in(left, tx, cols, taps, wrap)
                        fits = _fits(top, left, 0, rows, cols, taps)
                    if lanes.bits(fits):
                        lanes.store(offsets, 0, LANES, where(fits, top * cols + left, 0))
                        down, across = weights(ty), weights(tx)
                        values = _weighed(lanes.gather_columns(image, 0, cols, offsets, down), across, 0)
                        if taps > 4:
                            values += _weighed(lanes.gather_columns(image, 4, cols, offsets, down), across, 4)
                        lanes.store(line, j, width - j, values)
                    rest = lanes.bits(~fits & (lanes.lane_numbers() < width - j))
                    while rest:
                        n = lanes.lowest_bit(rest)
                        rest &= rest - 1
                        dy, dx = weights(lanes.lane(ty, n)), weights(lanes.lane(tx, n))
                        line[j + n] = sample(image, lanes.lane(top, n), lanes.lane(left, n), dy, dx, wrap)

    return warp_rows


@cpu_kernel
def _with_gradient(start: int, stop: int, images: Any, motion: Any, bits: Any, frames: Any) -> None:
    _, rows, cols = images.shape
    _, _, count, height, width = frames.shape
    offsets = lanes.scratch(np.int32, LANES)
    for number in range(start, stop):
        plane, i = number // height, number % height
        image = images[plane]
        for k in range(count):
            matrix = motion[plane % len(motion), k]
            value, by_row, by_col = frames[0, plane, k, i], frames[1, plane, k, i], frames[2, plane, k, i]
            ramp_y, ramp_x = _ramps(matrix, bits, image)
            for j in range(0, width, LANES):
                top, ty = _first_taps(matrix[0], bits, i, j, ramp_y, 4)
                left, tx = _first_taps(matrix[1], bits, i, j, ramp_x, 4)
                fits = _fits(top, left, 0, rows, cols, 4)
                if lanes.bits(fits):
                    lanes.store(offsets, 0, LANES, where(fits, top * cols + left, 0))
                    columns, across = lanes.gather_columns(image, 0, cols, offsets, bspline(ty)), bspline(tx)
                    lanes.store(value, j, width - j, _weighed(columns, across, 0))
                    lanes.store(by_col, j, width - j, _weighed(columns, bspline_slopes(tx), 0))
                    columns = lanes.gather_columns(image, 0, cols, offsets, bspline_slopes(ty))
                    lanes.store(by_row, j, width - j, _weighed(columns, across, 0))
                rest = lanes.bits(~fits & (lanes.lane_numbers() < width - j))
                while rest:
                    n = lanes.lowest_bit(rest)
                    rest &= rest - 1
                    value[j + n], by_row[j + n], by_col[j + n] = sample_with_gradient(
                        image, lanes.lane(top, n), lanes.lane(left, n), lanes.lane(ty, n), lanes.lane(tx, n)
                    )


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
    @cpu_kernel
    def spread_bands(first: int, last: int, frames: Any, motion: Any, bits: Any, wrap: bool, images: Any) -> None:
        _, rows, cols = images.shape
        _, count, height, width = frames.shape
        offsets = lanes.scratch(np.int32, LANES)
        for plane in range(first // rows, (last - 1) // rows + 1):
            image, start, stop = images[plane], max(first - plane * rows, 0), min(last - plane * rows, rows)
            for position in range(start * cols, stop * cols, LANES):
                lanes.store(image, position, min(stop * cols - position, LANES), 0)
            for number in range(height * count):
                i, k = number // count, number % count
                matrix, line = motion[plane % len(motion), k], frames[plane, k, i]
                ramp_y, ramp_x = _ramps(matrix, bits, image)
                ends = locate(matrix[0], bits, i, 0, image)[0], locate(matrix[0], bits, i, width - 1, image)[0]
                low, high = min(ends) - taps, max(ends) + taps
                if low >= 0 and high < rows and (high < start or low >= stop):
                    continue
                for j in range(0, width, LANES):
                    top, ty = _first_taps(matrix[0], bits, i, j, ramp_y, taps)
                    left, tx = _first_taps(matrix[1], bits, i, j, ramp_x, taps)
                    values = lanes.load(line, j, width - j)
                    fits = _fits(top, left, start, stop, cols, taps)
                    rest = 0
                    if lanes.bits(~fits):
                        top, ty = _brought_in(top, ty, rows, taps, wrap)
                        left, tx = _brought_in(left, tx, cols, taps, wrap)
                        fits = _fits(top, left, start, stop, cols, taps)
                        elsewhere = (top >= 0) & (top <= rows - taps) & ((top <= start - taps) | (top >= stop))
                        rest = lanes.bits(~fits & ~elsewhere & (values != 0))
                    if lanes.bits(fits):
                        # Lanes that do not fit add zero to the band's first pixels.
                        lanes.store(offsets, 0, LANES, where(fits, top * cols + left, start * cols))
                        down, across, kept = weights(ty), weights(tx), where(fits, values, 0)
                        lanes.scatter_columns(image, 0, cols, offsets, down, _spread(kept, across, 0))
                        if taps > 4:
                            lanes.scatter_columns(image, 4, cols, offsets, down, _spread(kept, across, 4))
                    while rest:
                        n = lanes.lowest_bit(rest)
                        rest &= rest - 1
                        dy, dx = weights(lanes.lane(ty, n)), weights(lanes.lane(tx, n))
                        corner = lanes.lane(top, n), lanes.lane(left, n)
                        _spread_one(image, start, stop, corner[0], corner[1], dy, dx, line[j + n], wrap)

    return spread_bands
