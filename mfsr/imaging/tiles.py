"""Cutting a large reconstruction into overlapping tiles, each with the part of the frames that sees it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..kernels.device import Array
from .frames import cut
from .model import ImagingModel
from .motion import compose, corners, invert, shift

_BLEND = 4  # frame pixels to each side of a seam over which tiles are blended
_BEND = 0.06  # frame pixels by which a drifting scan's true path may leave a tile's straight one
_SHORTEST = 24  # frame pixels of a tile

Layers = dict[str, np.ndarray]  # images of one size, (..., H, W), on the host


@dataclass(frozen=True)
class Span:
    """A tile along one axis of the output. It is solved over `window`, and counts over `kept`, weighted by `fade`.

    The fades of neighbours add up to 1. No later tile reaches what lies before `done`.
    """

    window: slice
    kept: slice
    fade: np.ndarray
    done: int

    @classmethod
    def between(cls, first: int, last: int, size: int, scale: int, halo: int) -> "Span":
        """From one seam to the next, of an axis of `size`."""
        blend = _BLEND * scale
        window, kept = (slice(max(0, first - by), min(size, last + by)) for by in (blend + halo, blend))
        rise, fall = (np.clip((np.r_[kept] + 0.5 - seam) / (2 * blend) + 0.5, 0, 1) for seam in (first, last))
        fade = np.sin(np.pi / 2 * (np.maximum(rise, first == 0) - fall * (last < size))) ** 2
        return cls(window, kept, fade.astype(np.float32), size if last == size else last - blend)

    @property
    def inner(self) -> slice:
        """`kept`, within the window."""
        return slice(self.kept.start - self.window.start, self.kept.stop - self.window.start)


@dataclass(frozen=True)
class Tile:
    """The `model` of a window of the output, and of the frames' parts from `starts` on that see it."""

    model: ImagingModel
    starts: np.ndarray

    def cut(self, frames: Array, chosen: Sequence[int] | None = None) -> Array:
        """This tile's part of each of `frames`, (..., P, h, w), or of those `chosen`, if its model has only these."""
        return cut(frames, chosen or range(len(self.starts)), self.starts, self.model.frame_shape)


def spans(
    model: ImagingModel, side: int, halo: int = 0, drift: np.ndarray | None = None
) -> tuple[list[Span], list[Span]]:
    """The rows and the columns of tiles of about `side` output pixels, each solved with a `halo` of more about it.

    `drift` holds the output rows to add to the motion at each row of the frames, for a scan whose speed varies. Tiles
    are then small enough for the speed to be as good as steady within each.
    """
    sides = [side, side]
    if drift is not None:
        bend = np.abs(np.diff(drift, 2)).max() / model.scale
        height = max(_SHORTEST, math.sqrt(12 * _BEND / max(bend, 1e-12)))
        # A tile spans more read-outs the wider it is, because of the shear.
        width = max(_SHORTEST, height / 4 * model.scale / max(abs(model.motion[0, 0, 1]), 1e-6))
        sides = [min(side, round(model.scale * length)) for length in (height, width)]

    def along(size: int, length: int) -> list[Span]:
        seams = np.linspace(0, size, max(1, round(size / length)) + 1, dtype=int).tolist()
        return [Span.between(first, last, size, model.scale, halo) for first, last in pairwise(seams)]

    return along(model.shape[0], sides[0]), along(model.shape[1], sides[1])


def part_of(model: ImagingModel, window: tuple[slice, slice], drift: np.ndarray | None = None) -> Tile:
    """One `window` of the output, as a tile."""
    motion = compose(shift([-part.start for part in window]), model.motion)
    shape = window[0].stop - window[0].start, window[1].stop - window[1].start
    seen = corners(invert(motion), shape)
    if drift is not None:
        rows = np.arange(len(drift))
        seen[:, 0] = np.interp(seen[:, 0], rows + drift / motion[0, 0, 0], rows)
    margin = frame_margin(model)
    size = np.minimum(np.ceil(np.ptp(seen, axis=2).max(axis=0)).astype(int) + 2 * margin + 1, model.frame_shape)
    starts = np.clip(seen.min(axis=2).astype(int) - margin, 0, model.frame_shape - size)
    motion = compose(motion, shift(starts))
    if drift is not None:
        for matrix, top in zip(motion, starts[:, 0], strict=True):
            matrix[0, [0, 2]] += np.polyfit(np.arange(size[0]), drift[top : top + size[0]], 1)
    return Tile(model.replace(motion=motion, frame_shape=tuple(size.tolist()), shape=shape), starts)


def frame_margin(model: ImagingModel) -> int:
    """How many frame pixels beyond a window still say something about it."""
    return 2 + math.ceil(max(max(kernel.shape) for kernel in model.psf.kernels(model.scale)) / (4 * model.scale))


def stitched(tiles: Iterable[tuple[Span, Span, Layers]], width: int) -> Iterator[Layers]:
    """Blend tiles that come row by row, and give each band of the output as soon as it is finished."""
    band: Layers = {}
    overlap: dict[str, Any] = {}
    for down, across, layers in tiles:
        weights = np.outer(down.fade, across.fade)
        for name, layer in layers.items():
            if name not in band:
                band[name] = np.zeros((*layer.shape[:-2], len(weights), width), np.float32)
                if name in overlap:
                    band[name][..., : overlap[name].shape[-2], :] = overlap[name]
            band[name][..., across.kept] += weights * layer[..., down.inner, across.inner]
        if across.done == width:
            done = down.done - down.kept.start
            overlap = {name: rows[..., done:, :].copy() for name, rows in band.items()}
            yield {name: band.pop(name)[..., :done, :] for name in layers}
