"""Frames that are read a window at a time, from a device's memory or from wherever they are stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ..kernels.device import CPU, Array, Device, device_of
from .alignment import Alignment

_BAND = 2**21  # pixels that a pass over the frames reads at a time


class Reader(Protocol):
    @property
    def shape(self) -> tuple[int, ...]:
        """(C, P, h, w)."""

    @property
    def device(self) -> Device: ...

    @property
    def shared(self) -> bool:
        """Whether another process could read the frames for itself."""

    def read(self, places: list[int], starts: np.ndarray, size: tuple[int, int], device: Device) -> tuple[Array, Array]:
        """The frames `places`, each from its (top, left) in `starts` on, as `cleaned` gives them."""


@dataclass(frozen=True)
class Held:
    """Frames, (C, P, h, w), and their `good` pixels, that are in a device's memory."""

    pixels: Array
    good: Array

    shared = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape

    @property
    def device(self) -> Device:
        return device_of(self.pixels)

    def read(self, places: list[int], starts: np.ndarray, size: tuple[int, int], device: Device) -> tuple[Array, Array]:
        pixels, good = self.pixels, self.good
        if size != good.shape[1:] or places != list(range(len(good))):
            pixels, good = (cut(array, places, starts, size) for array in (pixels, good))
        return device.asarray(pixels), device.asarray(good)


@dataclass(frozen=True)
class Frames:
    """A view of a `reader`'s frames: those at `places`, each of `size` from its `starts` on, at one brightness."""

    reader: Reader
    places: list[int]
    starts: np.ndarray
    size: tuple[int, int]
    brightness: Alignment | None = None

    ndim = 4

    @classmethod
    def of(cls, reader: Reader) -> "Frames":
        _, count, rows, cols = reader.shape
        return cls(reader, list(range(count)), np.zeros((count, 2), int), (rows, cols))

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.reader.shape[0], len(self.places), *self.size

    @property
    def held(self) -> bool:
        return isinstance(self.reader, Held)

    def chosen(self, frames: Sequence[int]) -> "Frames":
        frames = list(frames)
        brightness = None if self.brightness is None else self.brightness[frames]
        return Frames(self.reader, [self.places[k] for k in frames], self.starts[frames], self.size, brightness)

    def within(self, starts: Any, size: Sequence[int]) -> "Frames":
        """A window of `size`, from one (top, left) on, or from each frame's own."""
        return replace(self, starts=self.starts + starts, size=(size[0], size[1]))

    def load(self, device: Device | None = None) -> tuple[Array, Array]:
        """The pixels, (C, P, h, w), and which are good, (P, h, w), on the reader's device or another."""
        pixels, good = self.reader.read(self.places, self.starts, self.size, device or self.reader.device)
        return pixels if self.brightness is None else self.brightness.levelled(pixels), good

    def __getitem__(self, index: tuple[Any, ...]) -> Any:
        """As for an array: `[:, frames, rows, cols]` is a view, and with one frame's number it is a host array."""
        _, frames, *window = (*index, slice(None), slice(None))[:4]
        rows, cols = (range(size)[part] for size, part in zip(self.size, window, strict=True))
        view = self.within((rows.start, cols.start), (len(rows), len(cols)))
        if isinstance(frames, slice):
            return view.chosen(range(len(self.places))[frames])
        return view.chosen([frames]).load(CPU)[0][:, 0]

    def extremes(self) -> tuple[float, float]:
        """The least and the greatest good value."""
        low, high = np.inf, -np.inf
        for _, _, pixels, good in self.bands(1, self.reader.device):
            values = pixels if good.all() else pixels[:, good > 0]
            if values.size:
                low, high = min(low, float(values.min())), max(high, float(values.max()))
        return low, high

    def binned(self, factor: int) -> tuple[np.ndarray, np.ndarray]:
        """Like `load`, on the host, with the mean of the good pixels in each square of `factor` a side."""
        channels, count, rows, cols = self.shape
        rows, cols = rows // factor, cols // factor
        means, any_good = np.empty((channels, count, rows, cols), np.float32), np.empty((count, rows, cols), bool)
        for frame, top, pixels, good in self.within(0, (rows * factor, cols * factor)).bands(factor, CPU):
            share = _box_sums(good, factor)
            band = slice(top // factor, top // factor + len(share))
            means[:, frame, band] = _box_sums(pixels * (good / factor**2), factor) * (factor**2 / np.maximum(share, 1))
            any_good[frame, band] = share > 0
        return means, any_good

    def bands(self, multiple: int, device: Device) -> Iterator[tuple[int, int, Array, Array]]:
        """(frame, top, pixels, good) for bands of a `multiple` of rows."""
        height = multiple * max(1, _BAND // (multiple * self.size[1]))
        for frame in range(len(self.places)):
            one = self.chosen([frame])
            for top in range(0, self.size[0], height):
                pixels, good = one[:, :, top : top + height].load(device)
                yield frame, top, pixels[:, 0], good[0]


@dataclass(frozen=True)
class Plane:
    """The sum of one frame's channels, or its `good` pixels, to be thinned by slicing as a host array would be."""

    frame: Frames
    good: bool

    @property
    def shape(self) -> tuple[int, int]:
        return self.frame.size

    def __getitem__(self, index: tuple[slice, slice]) -> np.ndarray:
        rows, cols = index
        bands = self.frame[:, :, rows.start : rows.stop].bands(rows.step, CPU)
        planes = (good if self.good else pixels.sum(axis=0) for _, _, pixels, good in bands)
        return np.concatenate([plane[:: rows.step, cols].copy() for plane in planes])


def cut(array: Array, places: Sequence[int], starts: np.ndarray, size: tuple[int, int]) -> Array:
    """Windows of `size` from the frames `places` of `array`, (..., P, h, w)."""
    (rows, cols), numbered = size, zip(places, starts.tolist(), strict=True)
    return np.stack([array[..., k, top : top + rows, left : left + cols] for k, (top, left) in numbered], axis=-3)


def _box_sums(array: np.ndarray, side: int) -> np.ndarray:
    down = array.reshape(*array.shape[:-2], -1, side, array.shape[-1]).sum(axis=-2)
    return np.add.reduce([down[..., k::side] for k in range(side)])
