"""Borders as tables, so that no schedule needs to know about mirrors or periods.

A filter bank is K = C P: P pads the image, and C correlates where the filters fit. Its adjoint is P' C'. The schedules
apply C' to each tile alone, and lay the results, which are larger than the tiles, side by side in a *mosaic*.
Adding each element of the mosaic into the pixel that it stands for joins the tiles and applies P' in one pass, with
no atomics and in a fixed order.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..boundary import fold
from ..device import Device


class Axis(NamedTuple):
    """`size` pixels under a filter of `taps`, of which `before` lie before its centre. `wrap=None` pads with zeros."""

    size: int
    taps: int
    before: int
    wrap: bool | None

    @property
    def after(self) -> int:
        return self.before if self.wrap is None else self.taps - 1 - self.before

    @property
    def padded(self) -> int:
        return self.before + self.size + self.after

    def pixels(self) -> np.ndarray:
        """The pixel at each place of the padded axis, or -1 for a zero."""
        pixels = np.arange(-self.before, self.size + self.after, dtype=np.int32)
        for place in (*range(self.before), *range(self.before + self.size, self.padded)):
            pixels[place] = -1 if self.wrap is None else fold(int(pixels[place]), self.size, self.wrap)
        return pixels

    def for_adjoint(self) -> "Axis":
        """The axis on which correlating with the reversed filter is C'."""
        return Axis(self.size, self.taps, self.taps - 1, None)


Axes = tuple[Axis, Axis]


class Tiles(NamedTuple):
    """An axis cut into tiles of `length` pixels, whose results lie `pitch` apart in the mosaic."""

    axis: Axis
    length: int
    pitch: int

    @classmethod
    def of(cls, axis: Axis, length: int) -> "Tiles":
        """Tiles whose results lie edge to edge."""
        return cls(axis, length, length + axis.taps - 1)

    @property
    def number(self) -> int:
        return -(-self.axis.size // self.length)

    @property
    def extent(self) -> int:
        return self.number * self.pitch

    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """The places along the mosaic that hold something, and the pixel that each stands for."""
        tile, within = np.divmod(np.arange(self.extent), self.pitch)
        padded = tile * self.length + within
        used = (within < self.length + self.axis.taps - 1) & (padded < self.axis.padded)
        return np.flatnonzero(used), self.axis.pixels()[padded[used]]


Tiling = tuple[Tiles, Tiles]


@lru_cache(maxsize=64)
def padding(device: Device, axes: Axes) -> tuple[Any, ...]:
    """`Axis.pixels` for rows and columns, on `device`."""
    return tuple(device.asarray(axis.pixels(), np.int32) for axis in axes)


@lru_cache(maxsize=64)
def sources(device: Device, tiles: Tiles) -> tuple[Any, Any]:
    """(starts, places): pixel i is the sum of the mosaic at places[starts[i] : starts[i + 1]]."""
    places, pixels = tiles.links()
    order = np.argsort(pixels, kind="stable")
    starts = np.searchsorted(pixels[order], np.arange(tiles.axis.size + 1))
    return device.asarray(starts, np.uint32), device.asarray(places[order], np.uint32)
