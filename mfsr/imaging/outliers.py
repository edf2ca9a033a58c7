"""Cosmic-ray hits, stuck pixels, dead lines and clouds, which would swamp any first, least-squares fit.

Frames are in the units of a `Basis`, in which all but 2% of the values lie within a range of 4.
"""

from functools import reduce

import numpy as np

from .. import kernels
from ..kernels.device import Array, device_of
from ..kernels.estimation.spikes import despike, widened
from .alignment import within
from .model import ImagingModel
from .motion import coarsened, compose, invert, zoom
from .smoothing import smooth

_EXTREME = 5.0
_VOTERS = 9
_THIN, _LEAST_CLOUD = 3, 0.25


def despiked(frames: Array) -> Array:
    """Grey frames, (P, h, w), with each lone extreme pixel brought back to near its neighbours."""
    if min(frames.shape[1:]) < 2 or not _has_extremes(frames):
        return frames
    out = device_of(frames).empty(frames.shape)
    despike(out, frames)
    return out


def plausible(frames: Array, good: Array, model: ImagingModel) -> Array:
    """`good`, less the samples of frames, (C, P, h, w), that are far from all that the other frames show there."""
    good, motion = without_still_lines(frames[0], good), coarsened(model.motion, model.scale)
    if len(good) > 1 and _has_extremes(frames):
        for channel in frames:
            median, voters = _median(channel, good, motion, model.coarse_shape)
            around = [median, *_neighbours(median)]
            sides = (*widened(reduce(np.minimum, around), reduce(np.maximum, around)), voters)
            low, high, voted = (kernels.warp(side, motion, model.frame_shape, "linear") for side in sides)
            # A lone pixel may be a star; but not if it stays on the sensor, nor at the rim, where few frames look.
            lone = despiked(channel) != channel
            suspect = (lone.sum(axis=0) > max(0.8 * len(good), 2)) | (voted < min(len(good), 3) - 0.1)
            good = good * ((channel > low) & (channel < high) & ~(lone & suspect))
    return good * _unclouded(frames[0], good, motion, model) if len(good) > 2 and min(good.shape[1:]) > 8 else good


def _unclouded(frames: Array, good: Array, motion: np.ndarray, model: ImagingModel) -> Array | float:
    """Which samples lie in no patch that differs from the frames' median. Patches are judged at a third of the size."""
    small, shape = ((-(-rows // _THIN), -(-cols // _THIN)) for rows, cols in (model.frame_shape, model.coarse_shape))
    images, present = (kernels.warp(array, zoom(_THIN), small, "linear") for array in smooth(frames, good, 0.5 * _THIN))
    motion = compose(invert(zoom(_THIN)), motion, zoom(_THIN))
    median, voters = _median(images, present, motion, shape)
    relief = reduce(np.maximum, [abs(near - median) for near in _neighbours(median)])
    median, voters, relief = (kernels.warp(array, motion, small, "linear") for array in (median, voters, relief))
    apart = abs(images - median) * (voters > 2.9) * present
    usual = np.median(apart.reshape(len(apart), -1), axis=1)[:, None, None]
    clouded = apart > 8 * usual + relief + _LEAST_CLOUD
    if not clouded.any():
        return 1.0
    clouded = kernels.gaussian_blur(clouded, 1.0)
    return kernels.warp(clouded, invert(zoom(_THIN)), model.frame_shape, "linear") < 0.1


def _median(frames: Array, good: Array, motion: np.ndarray, shape: tuple[int, int]) -> tuple[Array, Array]:
    """The median of some of the aligned frames, and how many had a say in it."""
    some = np.linspace(0, len(good) - 1, min(_VOTERS, len(good))).astype(int).tolist()
    back = invert(motion[some])
    aligned, present = (kernels.warp(array[some], back[:, None], shape, "linear")[:, 0] for array in (frames, good))
    seen = within(present, back, good.shape[1:], 0) > 0.9
    ranked = np.sort(np.where(seen, aligned, np.float32(np.inf)), axis=0)
    median = np.take_along_axis(ranked, np.maximum(seen.sum(axis=0, keepdims=True) - 1, 0) // 2, axis=0)[0]
    return np.where(seen.any(axis=0), median, np.float32(0)), seen.sum(axis=0, dtype=np.float32)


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
