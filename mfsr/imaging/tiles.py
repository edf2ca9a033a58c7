"""Cutting a large reconstruction into overlapping tiles, each with the part of the frames that sees it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, pairwise, product

import numpy as np

from ..kernels.device import Array, device_of
from .model import ImagingModel
from .motion import compose, corners, invert, shift

_BLEND = 4  # frame pixels to each side of a seam over which tiles are blended
_BEND = 0.06  # frame pixels by which a drifting scan's true path may leave a tile's straight one
_SHORTEST = 24  # frame pixels of a tile


@dataclass(frozen=True)
class Tile:
    """The output's `window`, the weights that blend it in, and the `model` of the frames' parts from `starts` on."""

    window: tuple[slice, slice]
    fades: tuple[np.ndarray, np.ndarray]
    model: ImagingModel
    starts: np.ndarray

    def cut(self, frames: Array, chosen: Sequence[int] | None = None) -> Array:
        """This tile's part of each of `frames`, (..., P, h, w), or of those `chosen`, if its model has only these."""
        (rows, cols), numbered = self.model.frame_shape, zip(chosen or count(), self.starts.tolist(), strict=False)
        return np.stack([frames[..., k, top : top + rows, left : left + cols] for k, (top, left) in numbered], axis=-3)

    def blend(self, part: Array, whole: Array) -> None:
        """Add this tile's result into the `whole`, (..., H, W)."""
        whole[..., *self.window] += part * device_of(whole).asarray(np.outer(*self.fades))


def tiles(model: ImagingModel, side: int, halo: int = 0, drift: np.ndarray | None = None) -> list[Tile]:
    """Tiles of about `side` output pixels, each solved with a further `halo` of them about it.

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
    cuts = (_cuts(size, length, _BLEND * model.scale, halo) for size, length in zip(model.shape, sides, strict=True))
    return [_tile(model, (rows, cols), (down, across), drift) for (rows, down), (cols, across) in product(*cuts)]


def part_of(model: ImagingModel, window: tuple[slice, slice]) -> Tile:
    """One `window` of the output, as a tile."""
    down, across = (np.ones(part.stop - part.start) for part in window)
    return _tile(model, window, (down, across), None)


def _cuts(size: int, side: int, blend: int, halo: int) -> list[tuple[slice, np.ndarray]]:
    """Overlapping ranges, with weights that add up to 1."""
    seams, cuts = np.linspace(0, size, max(1, round(size / side)) + 1, dtype=int).tolist(), []
    for first, last in pairwise(seams):
        window = slice(max(0, first - blend - halo), min(size, last + blend + halo))
        rise, fall = (np.clip((np.r_[window] + 0.5 - seam) / (2 * blend) + 0.5, 0, 1) for seam in (first, last))
        cuts.append((window, np.sin(np.pi / 2 * (np.maximum(rise, first == 0) - fall * (last < size))) ** 2))
    return cuts


def _tile(
    model: ImagingModel, window: tuple[slice, slice], fades: tuple[np.ndarray, np.ndarray], drift: np.ndarray | None
) -> Tile:
    motion, shape = compose(shift([-part.start for part in window]), model.motion), (len(fades[0]), len(fades[1]))
    seen = corners(invert(motion), shape)
    if drift is not None:
        rows = np.arange(len(drift))
        seen[:, 0] = np.interp(seen[:, 0], rows + drift / motion[0, 0, 0], rows)
    margin = 2 + math.ceil(max(max(kernel.shape) for kernel in model.psf.kernels(model.scale)) / (4 * model.scale))
    size = np.minimum(np.ceil(np.ptp(seen, axis=2).max(axis=0)).astype(int) + 2 * margin + 1, model.frame_shape)
    starts = np.clip(seen.min(axis=2).astype(int) - margin, 0, model.frame_shape - size)
    motion = compose(motion, shift(starts))
    if drift is not None:
        for matrix, top in zip(motion, starts[:, 0], strict=True):
            matrix[0, [0, 2]] += np.polyfit(np.arange(size[0]), drift[top : top + size[0]], 1)
    return Tile(window, fades, model.replace(motion=motion, frame_shape=tuple(size.tolist()), shape=shape), starts)
