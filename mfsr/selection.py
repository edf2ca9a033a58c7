"""The frames and pixels that a caller asked for: checked, and then held on the device or left where they are stored."""

import math
import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .imaging.budget import LARGEST_SCALE, Budget, check_count
from .imaging.frames import Frames, Held
from .imaging.linescan import LineScanRig
from .imaging.linescan.scan import interleaving
from .imaging.observations import NO_USABLE_PIXEL, cleaned
from .io import FrameSource, open_frames, open_mask
from .io.arrays import is_array
from .io.source import as_mask
from .io.spool import spooled
from .kernels.device import Array, Device, select_device


@dataclass(frozen=True)
class _Part:
    """The frames `numbers` of a source, within a window. Or one frame, whose rows are those of `lines` in turn."""

    source: FrameSource
    numbers: list[int]
    window: tuple[slice, slice]
    lines: int

    def read(self, places: list[int], starts: np.ndarray, size: tuple[int, int]) -> tuple[Any, np.ndarray | None]:
        lines, numbers, windows = self.lines, [], []
        for place, (row, col) in zip(places, starts.tolist(), strict=True):
            top, left = self.window[0].start + lines * row + place % lines, self.window[1].start + col
            numbers.append(self.numbers[place // lines])
            windows.append((slice(top, top + lines * (size[0] - 1) + 1, lines), slice(left, left + size[1])))
        return self.source.read(numbers, windows)

    def windowed(self) -> "_Part":
        """The same, in a form that gives a window quickly."""
        if self.source.windowed:
            return self
        distinct, numbers = np.unique(self.numbers, return_inverse=True)
        copy = spooled(self.source, distinct.tolist(), self.window)
        return _Part(copy, numbers.tolist(), _window(None, copy.shape[1:3]), self.lines)


@dataclass(frozen=True)
class Stored:
    """A reader of `frames` that are left in their source, and of their `mask`."""

    frames: _Part
    mask: _Part | None
    device_name: str

    @property
    def shape(self) -> tuple[int, ...]:
        part, (rows, cols) = self.frames, (side.stop - side.start for side in self.frames.window)
        return math.prod(part.source.shape[3:]), len(part.numbers) * part.lines, rows // part.lines, cols

    @property
    def device(self) -> Device:
        return select_device(self.device_name)

    @property
    def shared(self) -> bool:
        return all(part.source.paths and part.source.windowed for part in (self.frames, self.mask) if part)

    def read(self, places: list[int], starts: np.ndarray, size: tuple[int, int], device: Device) -> tuple[Array, Array]:
        pixels, opaque = self.frames.read(places, starts, size)
        good = None if opaque is None else device.asarray(opaque, bool)
        if self.mask:
            mask = device.asarray(as_mask(*self.mask.read(places, starts, size)), bool)
            good = mask if good is None else good & mask
        return cleaned(np.moveaxis(pixels, -1, 0) if pixels.ndim == 4 else pixels[None], good, device)


@dataclass(frozen=True)
class Selection:
    """The frames `numbers` of a `source`. Nothing has been read yet."""

    stored: Stored
    source: FrameSource
    numbers: list[int]

    def frames(self, budget: Budget) -> Frames:
        """In the device's memory if they fit the budget, else to be read a window at a time."""
        stored, (channels, *samples) = self.stored, self.stored.shape
        if math.prod(samples) > budget.samples(channels):
            return Frames.of(
                replace(stored, frames=stored.frames.windowed(), mask=stored.mask and stored.mask.windowed())
            )
        pixels, good = Frames.of(stored).load()
        if not good.any():
            raise ValueError(NO_USABLE_PIXEL)
        return Frames.of(Held(pixels, good))

    def place_of(self, reference: int | None) -> int | None:
        """Where the input's frame `reference` is among those selected."""
        if reference is not None and reference not in self.numbers:
            first, last = self.numbers[0], self.numbers[-1]
            raise ValueError(f"reference must be the number of a selected frame ({first} to {last}), not {reference!r}")
        return None if reference is None else self.numbers.index(reference)


def select(
    frames: Any,
    device: str,
    mask: Any = None,
    layout: str | None = None,
    region: Any = None,
    frame_range: slice | None = None,
    rig: LineScanRig | None = None,
) -> Selection:
    """The arguments are those of `reconstruct`. With a `rig`, the frames are its lines, however they are stored."""
    source = open_frames(frames, layout)
    if not isinstance(frame_range, slice | None):
        raise ValueError(f"frame_range must be a slice, such as slice(10, 50), not {frame_range!r}")
    window, numbers = _window(region, source.shape[1:3]), range(len(source))[frame_range or slice(None)]
    if not numbers:
        raise ValueError(f"the selection holds none of the {len(source)} frames")
    check_count(len(numbers))
    lines = 1 if rig is None else interleaving(rig, len(numbers), window[0].stop - window[0].start)
    part, masks = _Part(source, list(numbers), window, lines), None
    if mask is not None:
        mask = _mask_source(mask, source.shape[:3])
        masks = replace(part, source=mask, numbers=[number % len(mask) for number in numbers])
    return Selection(Stored(part, masks, device), source, part.numbers)


def _mask_source(mask: Any, shape: tuple[int, ...]) -> FrameSource:
    if isinstance(mask, FrameSource):
        return open_mask(mask, shape)
    mask = mask if is_array(mask) else np.asarray(mask, bool)
    if tuple(mask.shape) not in (shape, shape[1:]):
        raise ValueError(f"mask must have shape {shape}, or one frame's, not {tuple(mask.shape)}")
    return open_frames(mask, "PHW"[-mask.ndim :])


def checked_scale(scale: Any) -> int:
    if isinstance(scale, bool) or scale not in range(1, LARGEST_SCALE + 1):
        raise ValueError(f"scale must be a whole number from 1 to {LARGEST_SCALE}, not {scale!r}")
    return int(scale)


def checked_number(name: str, value: Any, low: float, high: float = math.inf, *, above: bool = False) -> float | None:
    """`value` as a finite float from `low` (or `above` it) to `high`, or None."""
    if value is None:
        return None
    if not (isinstance(value, int | float | np.number) and math.isfinite(value) and low <= value <= high) or (
        above and value == low
    ):
        limit = f" and at most {high}" if high < math.inf else ""
        raise ValueError(f"{name} must be a number {'above' if above else 'of at least'} {low}{limit}, not {value!r}")
    return float(value)


def _window(region: Any, shape: tuple[int, ...]) -> tuple[slice, slice]:
    if region is None:
        return slice(0, shape[0]), slice(0, shape[1])
    try:
        top, left, height, width = map(operator.index, region)
    except (TypeError, ValueError):
        raise ValueError(f"region must be four whole numbers, (top, left, height, width), not {region!r}") from None
    if not (0 <= top < top + height <= shape[0] and 0 <= left < left + width <= shape[1]):
        raise ValueError(f"region {tuple(region)} does not lie within frames of {shape[0]} rows x {shape[1]} columns")
    return slice(top, top + height), slice(left, left + width)
