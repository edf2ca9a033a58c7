"""Cosmic-ray hits, stuck pixels and dead lines, which would swamp any first, least-squares fit.

Frames are in the units of a `Basis`, in which all but 2% of the values lie within a range of 4.
"""

from functools import reduce

import numpy as np

from .. import kernels
from ..kernels.device import Array
from .alignment import within
from .model import ImagingModel
from .motion import coarsened, invert

_EXTREME = 5.0
_VOTERS = 9


def despiked(frames: Array) -> Array:
    """Grey frames, (P, h, w), with each lone extreme pixel brought back to near its neighbours."""
    if not _has_extremes(frames):
        return frames
    return np.clip(frames, *_envelope(_neighbours(frames)))


def plausible(frames: Array, good: Array, model: ImagingModel) -> Array:
    """`good`, less the samples of frames, (C, P, h, w), that are far from all that the other frames show nearby."""
    good = without_still_lines(frames[0], good)
    if len(good) == 1 or not _has_extremes(frames):
        return good
    motion = coarsened(model.motion, model.scale)
    voters = np.linspace(0, len(good) - 1, min(_VOTERS, len(good))).astype(int).tolist()
    back, shape = invert(motion[voters]), model.coarse_shape
    seen = within(kernels.warp(good[voters], back[:, None], shape, "linear")[:, 0], back, model.frame_shape, 0) > 0.99
    for channel in frames:
        aligned = kernels.warp(channel[voters], back[:, None], shape, "linear")[:, 0]
        ranked = np.sort(np.where(seen, aligned, np.float32(np.inf)), axis=0)
        median = np.take_along_axis(ranked, np.maximum(seen.sum(axis=0, keepdims=True) - 1, 0) // 2, axis=0)[0]
        median = np.where(seen.any(axis=0), median, np.float32(0))
        sides = (*_envelope([median, *_neighbours(median)]), seen.sum(axis=0, dtype=np.float32))
        low, high, voted = (kernels.warp(side, motion, model.frame_shape, "linear") for side in sides)
        # A lone pixel may be a star; but not if it stays on the sensor, nor, to be safe, at the rim, where few look.
        lone = despiked(channel) != channel
        stuck = lone.sum(axis=0) > max(0.8 * len(good), 2)
        good = good * ((channel > low) & (channel < high) & ~(lone & (stuck | (voted < min(len(good), 3) - 0.1))))
    return good


def without_still_lines(frames: Array, good: Array) -> Array:
    """`good`, less rows and columns that are flat in every frame: a letterbox or a dead column does not move."""
    for axis in (1, 2) if len(frames) > 1 else ():
        varies = (frames.max(axis=axis, keepdims=True) > frames.min(axis=axis, keepdims=True)).any(axis=0)
        if 0.7 < float(varies.mean()) < 1:
            good = good * varies
    return good


def _has_extremes(frames: Array) -> bool:
    return max(float(frames.max()), -float(frames.min())) > _EXTREME


def _neighbours(images: Array) -> list[Array]:
    rows, cols = images.shape[-2:]
    padded = np.pad(images, [(0, 0)] * (images.ndim - 2) + [(1, 1), (1, 1)], "reflect")
    return [padded[..., r : r + rows, c : c + cols] for r in range(3) for c in range(3) if (r, c) != (1, 1)]


def _envelope(values: list[Array]) -> tuple[Array, Array]:
    """The range of `values`, widened enough for the peak of an undersampled star."""
    low, high = reduce(np.minimum, values), reduce(np.maximum, values)
    room = 3 * (high - low) + 2
    return low - room, high + room
