"""The blur's CPU schedule: each output row is blurred down into a line that stays in cache, then across."""

from typing import Any

import numpy as np

from .. import lanes, threads
from ..boundary import fold
from ..jit import cpu_kernel, shared
from ..lanes import LANES
from . import LARGEST_RADIUS

_STRIP = 1024  # columns at a time, so that the rows under the kernel stay in cache
_STEP = 4 * LANES
_LINE = _STRIP + 2 * LARGEST_RADIUS + 4 * _STEP  # a strip with its margins at the largest radius
_ROWS = 2 * LARGEST_RADIUS + 1


def blur(images: np.ndarray, down: np.ndarray, across: np.ndarray, wrap: bool, out: np.ndarray) -> None:
    cost = images.size * (0.1 + 0.025 * (down.shape[1] + across.shape[1]))
    threads.run(_blur_rows, len(images) * images.shape[1], cost, images, down, across, wrap, out)


@shared
def _four(source: Any, at: Any) -> Any:
    return (
        lanes.load(source, at, LANES),
        lanes.load(source, at + LANES, LANES),
        lanes.load(source, at + 2 * LANES, LANES),
        lanes.load(source, at + 3 * LANES, LANES),
    )


@shared
def _correlate(source: Any, origin: Any, places: Any, taps: Any, width: Any, target: Any, start: Any) -> None:
    """target[start + j] = sum_t taps[|t|] source[origin + places[radius + t] + j], for j below `width`."""
    radius = len(taps) - 1
    whole = width - width % _STEP
    for j in range(0, whole, _STEP):
        a, b, c, d = _four(source, origin + places[radius] + j)
        a, b, c, d = a * taps[0], b * taps[0], c * taps[0], d * taps[0]
        for t in range(1, radius + 1):
            before = _four(source, origin + places[np.uintp(radius - t)] + j)
            after = _four(source, origin + places[np.uintp(radius + t)] + j)
            tap = taps[np.uintp(t)]
            a += (before[0] + after[0]) * tap
            b += (before[1] + after[1]) * tap
            c += (before[2] + after[2]) * tap
            d += (before[3] + after[3]) * tap
        lanes.store(target, start + j, LANES, a)
        lanes.store(target, start + j + LANES, LANES, b)
        lanes.store(target, start + j + 2 * LANES, LANES, c)
        lanes.store(target, start + j + 3 * LANES, LANES, d)
    for j in range(whole, width, LANES):
        a = lanes.load(source, origin + places[radius] + j, width - j) * taps[0]
        for t in range(1, radius + 1):
            pair = lanes.load(source, origin + places[np.uintp(radius - t)] + j, width - j)
            a += (pair + lanes.load(source, origin + places[np.uintp(radius + t)] + j, width - j)) * taps[np.uintp(t)]
        lanes.store(target, start + j, width - j, a)


@cpu_kernel
def _blur_rows(start: int, stop: int, images: Any, down: Any, across: Any, wrap: bool, out: Any) -> None:
    _, rows, cols = images.shape
    radius_y, radius_x = down.shape[1] - 1, across.shape[1] - 1
    margin = (radius_x + LANES - 1) // LANES * LANES
    line, row_starts, shifts = (
        lanes.scratch(images, _LINE),
        lanes.scratch(np.int32, _ROWS),
        lanes.scratch(np.int32, _ROWS),
    )
    for t in range(2 * radius_x + 1):
        shifts[t] = t - radius_x
    for left in range(0, cols, _STRIP):
        right = min(left + _STRIP, cols)
        low, high = max(left - margin, 0), min(right + margin, cols)
        origin = margin - left  # where column 0 would lie in `line`
        for number in range(start, stop):
            plane, row = number // rows, number % rows
            image, taps = images[plane], down[plane % len(down)]
            for t in range(2 * radius_y + 1):
                row_starts[t] = fold(row + t - radius_y, rows, wrap) * cols
            _correlate(image, low, row_starts, taps, high - low, line, origin + low)
            for first, last in ((left - radius_x, 0), (cols, right + radius_x)):
                for col in range(first, last):
                    source = fold(col, cols, wrap)
                    if low <= source < high:
                        line[origin + col] = line[origin + source]
                    else:
                        _correlate(image, source, row_starts, taps, 1, line, origin + col)
            _correlate(line, margin, shifts, across[plane % len(down)], right - left, out[plane, row], left)
