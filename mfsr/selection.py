"""The frames and pixels that a caller asked for, checked and on the device."""

import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .imaging.observations import observed
from .io import open_frames
from .kernels.device import Array, Device

LARGEST_SCALE = 8


@dataclass(frozen=True)
class Selection:
    """`frames`, (C, p, h, w), and their `good` pixels are the frames `numbers` of an input of `count` and `dtype`."""

    frames: Array
    good: Array
    numbers: list[int]
    count: int
    dtype: np.dtype

    def place_of(self, reference: int | None) -> int | None:
        """Where the input's frame `reference` is among those selected."""
        if reference is not None and reference not in self.numbers:
            first, last = self.numbers[0], self.numbers[-1]
            raise ValueError(f"reference must be the number of a selected frame ({first} to {last}), not {reference!r}")
        return None if reference is None else self.numbers.index(reference)


def select(
    frames: Any,
    device: Device,
    mask: Any = None,
    layout: str | None = None,
    region: Any = None,
    frame_range: slice | None = None,
) -> Selection:
    source = open_frames(frames, layout)
    if not isinstance(frame_range, slice | None):
        raise ValueError(f"frame_range must be a slice, such as slice(10, 50), not {frame_range!r}")
    window, frame_range = _window(region, source.shape[1:3]), frame_range or slice(None)
    pixels, opaque = source.read(frame_range, window)
    good = None if opaque is None else device.asarray(opaque, bool)
    if mask is not None:
        mask = device.asarray(mask, bool)
        if mask.shape not in (source.shape[:3], source.shape[1:3]):
            raise ValueError(f"mask must have shape {source.shape[:3]}, or one frame's, not {mask.shape}")
        mask = np.broadcast_to(mask, source.shape[:3])[frame_range, *window]
        good = mask if good is None else good & mask
    with np.errstate(over="ignore"):
        planes = device.asarray(np.moveaxis(pixels, -1, 0) if pixels.ndim == 4 else pixels[None])
    return Selection(*observed(planes, good), list(range(len(source))[frame_range]), len(source), source.dtype)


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
        return slice(None), slice(None)
    try:
        top, left, height, width = map(operator.index, region)
    except (TypeError, ValueError):
        raise ValueError(f"region must be four whole numbers, (top, left, height, width), not {region!r}") from None
    if not (0 <= top < top + height <= shape[0] and 0 <= left < left + width <= shape[1]):
        raise ValueError(f"region {tuple(region)} does not lie within frames of {shape[0]} rows x {shape[1]} columns")
    return slice(top, top + height), slice(left, left + width)
