"""The weight gradient on the CPU: each element adds upstream t^n to the moments of its own piece of the table."""

from typing import Any

import numpy as np

from .. import lanes, threads
from ..device import CPU
from ..jit import cpu_kernel, shared
from ..lanes import LANES
from .spline import Spline, keeping_nan, locate, terms_of

_SEGMENT = 16384  # elements that are summed on their own, whatever the number of threads
_AHEAD = 512
_COPIES = 8  # of the moments: neighbouring elements often share a piece, and would wait for each other's sums


def weight_gradient(x: np.ndarray, upstream: np.ndarray, spline: Spline) -> np.ndarray:
    batch, count, size = x.shape
    segments = -(-size // _SEGMENT)
    moments = CPU.full((batch * count * segments, spline.pieces, spline.terms), 0, x.dtype)
    table = spline.table(np.zeros(spline.size, x.dtype))

    def share(start: int, stop: int) -> None:
        _sum_segments(start, stop, x, upstream, table, empty_bins(spline), moments)

    threads.run(share, len(moments), x.size)
    return spline.weight_gradient(moments.reshape(batch, count, segments, *moments.shape[1:]).sum((0, 2)))


def empty_bins(spline: Spline) -> tuple[np.ndarray, np.ndarray]:
    """One thread's `bins` for `deposit` and `drain`."""
    places = CPU.empty((1024,), np.int32)  # enough to be aligned: loads wait long for a store over two cache lines
    return CPU.full((_COPIES, spline.pieces, spline.terms), 0, spline.dtype), places


@shared
def deposit(bins: Any, piece: Any, t: Any, upstream: Any) -> None:
    """Add each lane's upstream t^n, for all n, to the moments of its `piece`."""
    copies, places = bins
    terms, square = terms_of(copies), t * t
    copy = (lanes.lane_numbers() + (lanes.lane_numbers() >> 3) * 2) & (_COPIES - 1)
    lanes.store(places, 0, LANES, (copy * copies.shape[1] + piece) * terms)
    for first in range(terms // 8):
        a, b, fourth = upstream, upstream * t, square * square
        c, d = a * square, b * square
        lanes.add_octets(copies, 8 * first, places, (a, b, c, d, a * fourth, b * fourth, c * fourth, d * fourth))
        upstream = a * fourth * fourth


@shared
def drain(bins: Any, moments: Any, at: Any) -> None:
    """Move what `deposit` has gathered into `moments`, from `at` on."""
    copies, _ = bins
    size = copies.shape[1] * copies.shape[2]
    for j in range(0, size, LANES):
        total = lanes.load(moments, at + j, LANES)
        for copy in range(_COPIES):
            total += lanes.load(copies, copy * size + j, LANES)
            lanes.store(copies, copy * size + j, LANES, 0)
        lanes.store(moments, at + j, LANES, total)


@cpu_kernel
def _sum_segments(start: int, stop: int, x: Any, upstream: Any, table: Any, bins: Any, moments: Any) -> None:
    size = x.shape[2]
    segments = (size + _SEGMENT - 1) // _SEGMENT
    for number in range(start, stop):
        first = number // segments * size + number % segments * _SEGMENT
        last = min(first + _SEGMENT, (number // segments + 1) * size)
        for at in range(first, last, LANES):
            lanes.prefetch(x, at + _AHEAD)  # the hardware does not foresee masked loads
            lanes.prefetch(upstream, at + _AHEAD)
            values = lanes.load(x, at, last - at)
            piece, t = locate(values, table, moments.shape[1])
            deposit(bins, piece, keeping_nan(values, t), lanes.load(upstream, at, last - at))
        drain(bins, moments, lanes.offset(moments, (number,)))
