"""The tiles, tables and buffers of a CPU pass that filters and transposes, for the stages in `cpu_bands.py`."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..lanes import LANES, PAIR
from ..scratch import kept
from .borders import Axes, Tiles
from .cpu_tiles import GROUP, NANOSECONDS_PER_TAP, border_of, even_cut, grouped, offsets, packed, round_up
from .winograd import Winograd

_MOST_SUMS = 12 if LANES == 16 else 6  # the pairs of vectors that the registers hold, beside their factors
_BATCH = 16  # filters whose responses are held at once


class Block(NamedTuple):
    """The rows of a filter, and the taps of each, that are transposed at once."""

    lines: int
    taps: int

    @classmethod
    def quickest(cls, lines: int, taps: int) -> "Block":
        """For so many rows of so many taps. A block costs its sums, at least 4 for their latency, and its lines."""
        spans = -(-taps // min(_MOST_SUMS, LANES + 1))
        span = -(-taps // spans)

        def cost(number: int) -> int:
            return -(-lines * spans // number) * (max(number * span, 4) + 1 + number)

        return cls(min(range(1, _MOST_SUMS // span + 1), key=cost), span)


class FusedPlan:
    """For a bank of `shape`, (K, C, h, w), in tiles of about `tile` at most."""

    def __init__(self, shape: tuple[int, ...], axes: Axes, form: Winograd, tile: tuple[int, int]) -> None:
        count, channels, _, width = self._shape = shape
        self.form, self._of_taps = form, form.of_taps
        depth = len(self._of_taps) // form.points  # the rows of a filter at each point
        self.block = block = Block.quickest(channels * depth, width)
        spans = -(-width // block.taps)
        self.tile = rows, cols = even_cut(axes[0].size, tile[0], form.rows), even_cut(axes[1].size, tile[1], PAIR)
        pitch = cols + round_up((spans - 1) * block.taps, LANES) + LANES
        self.tiling = down, across = Tiles.of(axes[0], rows), Tiles(axes[1], cols, pitch)
        self.tiles, self.border = down.number * across.number, border_of(axes)

        self._window_shape = (channels, down.pitch, pitch)
        self._lines_shape = (channels, rows // form.rows * form.points + depth - 1, pitch)
        self.mosaic_shape = (channels, down.extent, across.extent)
        _, sum_rows, sum_pitch = self._lines_shape if form.rows > 1 else self.mosaic_shape
        self.places = offsets((channels, self._lines_shape[1] * pitch), (depth, pitch), (width, 1))
        self.shifts = grouped(self.places, 4)  # as `lanes.add_dots` takes them
        targets = offsets((channels, sum_rows * sum_pitch), (depth, sum_pitch), (spans, block.taps))
        self._targets = grouped(targets, block.lines)

        numbers = np.arange(form.points * count * len(self.places))
        numbers = numbers.reshape(form.points, depth, count, channels, width).transpose(2, 0, 3, 1, 4)
        self._forward = grouped(numbers.reshape(count, form.points, -1), GROUP, -1)
        padded = np.pad(numbers, [(0, 0)] * 4 + [(0, spans * block.taps - width)], constant_values=-1)
        parts = padded.reshape(count, form.points, -1, block.taps).swapaxes(0, 2)
        self._backward = np.ascontiguousarray(grouped(parts, block.lines, -1).transpose(1, 0, 2, 4, 3))
        # To filter one image, roughly.
        self.nanoseconds = axes[0].size * axes[1].size * numbers.size / form.rows * NANOSECONDS_PER_TAP

    def filters(self, bank: np.ndarray) -> tuple[np.ndarray, ...]:
        """The `filters` of the stages: the taps at each point, and their offsets, forward and transposed."""
        taps = bank.transpose(2, 0, 1, 3).reshape(bank.shape[2], -1)
        if self.form.rows > 1:
            taps = self._of_taps.dot(taps)
        forward, backward = packed(taps, bank.dtype, self._forward, self._backward)
        return forward, self.places, backward, self._targets

    def filters_adjoint(self, by_taps: np.ndarray) -> np.ndarray:
        """The gradient by the bank, from that by the taps at each point, (points, K, places)."""
        count, channels, height, width = self._shape
        by_row = by_taps.reshape(len(by_taps), count * channels, -1, width).swapaxes(1, 2)
        return (self._of_taps.T @ by_row.reshape(len(self._of_taps), -1)).reshape(height, -1, width).swapaxes(0, 1)

    def buffers(self, inputs: int, length: int, dtype: np.dtype) -> tuple[np.ndarray, ...]:
        """This thread's window, the lines of so many `inputs`, responses of `length` at each point, and sums."""
        lines = kept("lines", (inputs, *self._lines_shape), dtype)
        shape = even_cut(self._shape[0], _BATCH, GROUP), self.form.points * length + LANES
        responses = kept("responses", shape, dtype)
        if self.form.rows == 1:
            return lines[0], lines, responses, lines  # the window and the sums go unused
        return kept("window", self._window_shape, dtype), lines, responses, kept("sums", (1, *self._lines_shape), dtype)


fused_plan = lru_cache(maxsize=64)(FusedPlan)
