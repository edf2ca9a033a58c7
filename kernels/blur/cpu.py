"""The blur's CPU schedule: four rows at a time are blurred down into lines that stay in cache, then across."""

from typing import Any

import numpy as np

from .. import lanes, threads
from ..boundary import fold
from ..jit import cpu_kernel, shared
from ..lanes import LANES
from . import LARGEST_RADIUS

_ROWS = 4
_STRIP = 4096  # columns at a time, so that the rows under the kernel stay in cache
_PITCH = _STRIP + 2 * LARGEST_RADIUS + 5 * LANES  # a strip with its margins at the largest radius
_LINES, _SOURCES = _ROWS * _PITCH, 2 * LARGEST_RADIUS + _ROWS


def blur(images: np.ndarray, down: np.ndarray, across: np.ndarray, wrap: bool, out: np.ndarray) -> None:
    down, across = (np.ascontiguousarray(taps[:, taps.shape[1] // 2 :]) for taps in (down, across))  # they are even
    cost = images.size * (0.1 + 0.02 * (down.shape[1] + across.shape[1]))
    threads.run(_blur_rows, len(images) * -(-images.shape[1] // _ROWS), cost, images, down, across, wrap, out)


@shared
def _pair(source: Any, at: Any, count: Any) -> Any:
    return lanes.load(source, at, count), lanes.load(source, at + LANES, count - LANES)


@shared
def _plus(total: Any, pair: Any, tap: Any) -> Any:
    return total[0] + pair[0] * tap, total[1] + pair[1] * tap


@shared
def _down(image: Any, col: Any, count: Any, starts: Any, taps: Any, lines: Any, at: Any) -> None:
    """Blur up to two vectors of columns into all four lines. Each row is loaded once, and serves them in turn."""
    radius = len(taps) - 1
    a, b, c = (
        _pair(image, starts[0] + col, count),
        _pair(image, starts[1] + col, count),
        _pair(image, starts[2] + col, count),
    )
    first = second = third = fourth = lanes.repeat(lanes.convert(0, image), 2)
    for t in range(2 * radius + 1):
        d, tap = _pair(image, starts[np.uintp(t + 3)] + col, count), taps[np.uintp(abs(t - radius))]
        first, second, third, fourth = (
            _plus(first, a, tap),
            _plus(second, b, tap),
            _plus(third, c, tap),
            _plus(fourth, d, tap),
        )
        a, b, c = b, c, d
    for line in range(_ROWS):
        pair = (first, second, third, fourth)[line]
        lanes.store(lines, at + line * _PITCH, count, pair[0])
        lanes.store(lines, at + line * _PITCH + LANES, count - LANES, pair[1])


@shared
def _across(lines: Any, at: Any, taps: Any) -> Any:
    here = lanes.load(lines, at, LANES)
    if len(taps) <= LANES + 1:
        return lanes.even_sum(lanes.load(lines, at - LANES, LANES), here, lanes.load(lines, at + LANES, LANES), taps)
    total = here * taps[0]
    for t in range(1, len(taps)):
        total += (lanes.load(lines, at - t, LANES) + lanes.load(lines, at + t, LANES)) * taps[np.uintp(t)]
    return total


@cpu_kernel
def _blur_rows(start: int, stop: int, images: Any, down: Any, across: Any, wrap: bool, out: Any) -> None:
    _, rows, cols = images.shape
    radius_y, radius_x, groups = down.shape[1] - 1, across.shape[1] - 1, -(-rows // _ROWS)
    margin = (radius_x // LANES + 1) * LANES
    lines, starts = lanes.scratch(images, _LINES), lanes.scratch(np.int32, _SOURCES)
    for left in range(0, cols, _STRIP):
        right = min(left + _STRIP, cols)
        low, high = max(left - margin, 0), min(right + margin, cols)
        origin = margin - left  # where column 0 would lie in a line
        for number in range(start, stop):
            plane, top = number // groups, number % groups * _ROWS
            image, taps = images[plane], down[plane % len(down)]
            for t in range(2 * radius_y + _ROWS):
                starts[t] = fold(top + t - radius_y, rows, wrap) * cols
            whole = high - (high - low) % (2 * LANES)
            for col in range(low, whole, 2 * LANES):
                _down(image, col, 2 * LANES, starts, taps, lines, origin + col)
            if whole < high:
                _down(image, whole, high - whole, starts, taps, lines, origin + whole)
            for first, last in ((left - radius_x, 0), (cols, right + radius_x)):
                for col in range(first, last):
                    source = fold(col, cols, wrap)
                    if low <= source < high:
                        for line in range(origin, origin + _LINES, _PITCH):
                            lines[np.uintp(line + col)] = lines[np.uintp(line + source)]
                    else:
                        _down(image, source, 1, starts, taps, lines, origin + col)
            taps, whole = across[plane % len(down)], right - (right - left) % LANES
            for line in range(min(_ROWS, rows - top)):
                row, at = out[plane, top + line], origin + line * _PITCH
                for col in range(left, whole, LANES):
                    lanes.prefetch(image, (top + _ROWS + radius_y + line) * cols + col)  # for the next four rows
                    lanes.prefetch(row, _ROWS * cols + col)
                    lanes.store(row, col, LANES, _across(lines, at + col, taps))
                if whole < right:
                    lanes.store(row, whole, right - whole, _across(lines, at + whole, taps))
