"""The whole spectral product on the CPU, in three passes that each keep a DFT in every lane.

`CELL` rows at a time are transposed into lanes, half as real parts and half as imaginary. Their half spectra are kept
in strips, (planes, strips, rows, CELL), of `LANES` frequencies. Each strip is then transformed down, multiplied and
transformed back while it is in the cache. The last pass undoes the first.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import lanes, threads
from ..jit import cpu_kernel, shared
from ..lanes import LANES
from ..scratch import kept
from .fourier import CELL, get, plan, put, times, transform

_SQUARES = 4 * LANES * LANES
_FEW = 64  # columns in all planes: with no more, half-empty lanes cost less than calling SciPy


def fuses(images: np.ndarray) -> bool:
    """Whether the planes fill the lanes or are too small for that to matter, and no side has a large prime factor."""
    count, rows, cols = images.shape
    return (rows >= LANES or count * cols <= _FEW) and bool(plan(rows, images.dtype) and plan(cols, images.dtype))


def fused_product(images: np.ndarray, transfer: np.ndarray, out: np.ndarray) -> None:
    """`transfer` is (planes or fewer, H, W//2 + 1), and real or complex."""
    count, rows, cols = images.shape
    down, across = (tuple(plan(size, images.dtype) or ()) for size in (rows, cols))
    groups, strips = -(-rows // CELL), cols // 2 // LANES + 1
    spectra = kept("spectra", (count, strips, rows, CELL), images.dtype)
    parts = np.stack([transfer.real, transfer.imag]) if transfer.dtype.kind == "c" else transfer[None]

    def along_rows(pixels: np.ndarray, inverse: bool) -> Callable[[int, int], None]:
        return lambda *share: _along_rows(
            *share, pixels, spectra, across, kept("line", (1, 1, cols + LANES, CELL), images.dtype), inverse
        )

    threads.run(along_rows(images, False), count * groups, 0.2 * images.size)
    threads.run(_along_columns, count * strips, 0.25 * images.size, spectra, down, parts, 0.5 / (rows * cols))
    threads.run(along_rows(out, True), count * groups, 0.2 * images.size)


@shared
def _move(array: Any, square: Any, buffer: Any, at: Any, pitch: Any, into_array: Any) -> None:
    """Transpose between a `square` of `array` and a whole one of `buffer`."""
    if into_array:
        lanes.transpose(buffer, (at, pitch, LANES, LANES), array, square)
    else:
        lanes.transpose(array, square, buffer, (at, pitch, LANES, LANES))


@shared
def _move_pixels(images: Any, plane: Any, top: Any, line: Any, into_images: Any) -> None:
    _, rows, cols = images.shape
    for part in range(2):
        row = top + part * LANES
        for col in range(0, cols, LANES):
            square = (plane * rows + row) * cols + col, cols, rows - row, cols - col
            _move(images, square, line, col * CELL + part * LANES, CELL, into_images)


@shared
def _move_spectra(spectra: Any, plane: Any, top: Any, line: Any, places: Any, into_spectra: Any) -> None:
    """For rows a and b, `line` has the spectrum of a + ib. It gives those of 2a and 2b, or takes those of a and b."""
    squares, rows, cols = lanes.scratch(line, _SQUARES), spectra.shape[2], len(places)
    for strip in range(spectra.shape[1]):
        first, at = strip * LANES, lanes.offset(spectra, (plane, strip, top))
        count = min(cols // 2 + 1 - first, LANES)
        for lane in range(LANES if into_spectra else 0):
            k = first + min(lane, count - 1)
            (a, b), (c, d) = get(line, places[np.uintp(k)]), get(line, places[np.uintp(cols - k if k else 0)])
            put(squares, 2 * lane * CELL, a + c, b - d)
            put(squares, (2 * lane + 1) * CELL, b + d, c - a)
        for part in range(4):
            square = at + part // 2 * LANES * CELL + part % 2 * LANES, CELL, rows - top - part // 2 * LANES, LANES
            _move(spectra, square, squares, part * LANES, 2 * CELL, into_spectra)
        for lane in range(0 if into_spectra else count):
            k = first + lane
            (a, b), (c, d) = get(squares, 2 * lane * CELL), get(squares, (2 * lane + 1) * CELL)
            if k == 0 or 2 * k == cols:
                put(line, places[np.uintp(k)], a, c)
            else:
                put(line, places[np.uintp(k)], a - d, b + c)
                put(line, places[np.uintp(cols - k)], a + d, c - b)


@cpu_kernel
def _along_rows(start: int, stop: int, images: Any, spectra: Any, across: Any, line: Any, inverse: bool) -> None:
    groups = -(-images.shape[1] // CELL)
    for number in range(start, stop):
        plane, top = number // groups, number % groups * CELL
        if not inverse:
            _move_pixels(images, plane, top, line, False)
            transform(line, 0, across, inverse)
        _move_spectra(spectra, plane, top, line, across[2], not inverse)
        if inverse:
            transform(line, 0, across, inverse)
            _move_pixels(images, plane, top, line, True)


@cpu_kernel
def _along_columns(start: int, stop: int, spectra: Any, down: Any, transfer: Any, scale: float) -> None:
    (parts, functions, rows, width), strips, places = transfer.shape, spectra.shape[1], down[2]
    for number in range(start, stop):
        plane, first = number // strips, number % strips * LANES
        origin = lanes.offset(spectra, (plane, number % strips))
        for stage in range(2):
            transform(spectra, origin, down, stage == 1)
            for k in range(0 if stage else rows):
                at, cell = (plane % functions * rows + k) * width + first, origin + places[np.uintp(k)]
                lanes.prefetch(transfer, at + 8 * width + LANES - 1)
                (a, b), c = get(spectra, cell), lanes.load(transfer, at, width - first) * scale
                if parts == 1:
                    put(spectra, cell, a * c, b * c)
                else:
                    d = lanes.load(transfer, at + functions * rows * width, width - first) * scale
                    put(spectra, cell, *times(a, b, c, d))
