"""Registration of frames onto one of them: a coarse search, then robust Gauss-Newton steps from coarse to fine."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .. import kernels
from ..kernels.device import Array, device_of, to_host
from ..kernels.estimation.alignment import cauchy_weights
from .alignment import Alignment, correlations, gram_matrices, stepped, within
from .motion import compose, corners, shift, zoom
from .outliers import without_still_lines
from .psf import gaussian_psf
from .search import search
from .smoothing import smooth

_SMOOTHING = 0.9  # pixels: enough to quell aliasing, which would bias the motion
_CORRELATED = 4 * math.pi * _SMOOTHING**2  # smoothed pixels to an independent sample
_THUMBNAIL_PIXELS, _SHORTEST_SIDE = 80 * 80, 16
_MOST_SAMPLES = 200_000  # a frame; a larger one is compared on every n-th row and column
# Frames whose match is this clear converge fast. They skip every other level, are compared on every other row and
# column if they have more than so many pixels, and count as settled after a step that is so many times as long.
_CLEAR, _ALL_SAMPLES, _SOONER = 0.995, 40_000, 5
_RIM = 8  # pixels about the reference, within which samples beyond it take the warp's quick path
_STEPS = 12
_SETTLED, _SETTLED_COARSE = 0.004, 0.05  # pixels of a level
_LEAST_OVERLAP = 0.2


@dataclass(frozen=True)
class Registration:
    """The alignment, and for each frame its correlation with the reference under it: 0 where they barely overlap."""

    alignment: Alignment
    match: np.ndarray

    @cached_property
    def usual(self) -> float:
        """The match of a good frame other than the reference."""
        others = np.sort(self.match)[:-1]
        return float(np.quantile(others, 0.75)) if len(others) else 1.0

    @cached_property
    def matched(self) -> np.ndarray:
        """Which frames show the reference's scene."""
        return (self.match > max(0.5 * self.usual, 0.3)) & (1 - self.match**2 < max(3 * (1 - self.usual**2), 0.3))


class Pyramid:
    """Frames, (P, h, w), smoothed, and halved until they are thumbnails. `good` is 0 where a pixel is missing."""

    def __init__(self, frames: Array, good: Array) -> None:
        self.levels = [smooth(frames, without_still_lines(frames, good), _SMOOTHING)]
        device, whole = device_of(frames), self.levels[0][1].min() == 1
        while math.prod(shape := self.levels[-1][0].shape[1:]) > _THUMBNAIL_PIXELS and min(shape) >= 2 * _SHORTEST_SIDE:
            (frames, good), half = self.levels[-1], kernels.Sampling(zoom(2), (shape[0] // 2, shape[1] // 2))
            frames = kernels.warp(frames, half, half.frame_shape, "linear")
            good = device.full(frames.shape, 1) if whole else kernels.warp(good, half, half.frame_shape, "linear")
            self.levels.append(smooth(frames, good, _SMOOTHING))

    def register(self, reference: int) -> Registration:
        """Align all frames to frame `reference`."""
        thumbnails, good = map(to_host, self.levels[-1])
        count, factor = len(thumbnails), 2 ** (len(self.levels) - 1)
        best = Registration(Alignment.of(shift(np.zeros((count, 2)))), np.where(np.arange(count) == reference, 1, -1.0))
        gain, offset = _brightness(thumbnails, good, reference)
        ranks = search(thumbnails, good, reference)
        for guesses in filter(None, ranks):
            frames, motion = list(guesses), _rescaled(np.reshape([*guesses.values()], (-1, 2, 3)), factor)
            start = Alignment(motion, gain[frames], offset[None, frames])
            best = self._improved(best, reference, np.array(frames), start)

        # A frame that has drifted or zoomed too far for the search starts again from its nearest aligned neighbour. So
        # does one of a repeating pattern that lies apart from its neighbour: it may have locked on to the wrong repeat.
        numbers = np.arange(count)
        tried: set[tuple[np.intp, float]] = set()
        inward, ambiguous = numbers - np.sign(numbers - reference), np.isin(numbers, list(ranks[1]))
        while True:
            misfit, places = 1 - best.match, corners(best.alignment.motion, self.levels[0][0].shape[1:])
            sound = best.matched & (misfit <= max(2 * np.median(misfit), 0.02)) | (numbers == reference)
            anchors = np.flatnonzero(sound)
            nearest = np.where(sound, inward, anchors[np.abs(numbers[:, None] - anchors).argmin(axis=1)])
            apart = np.abs(places - places[nearest]).max(axis=(1, 2)) > 1.5
            starts = {(k, best.match[nearest[k]]) for k in np.flatnonzero(~sound | (ambiguous & apart))} - tried
            if not starts:
                return best
            tried |= starts
            again = np.array(sorted(k for k, _ in starts))
            best = self._improved(
                best,
                reference,
                again,
                Alignment(best.alignment.motion[nearest[again]], gain[again], offset[None, again]),
            )

    def _improved(self, best: Registration, reference: int, frames: np.ndarray, start: Alignment) -> Registration:
        """`best`, with those of `frames` replaced that match better when refined from `start`."""
        alignment, depth, clear = start, len(self.levels), False
        while depth:
            depth = max(depth - 1 - clear, 0)
            coarse = replace(alignment, motion=_rescaled(alignment.motion, 2.0**-depth))
            coarse, match = self._refined(depth, reference, frames, coarse, clear)
            clear = bool(match.min() > _CLEAR)
            alignment = replace(coarse, motion=_rescaled(coarse.motion, 2.0**depth))
            gaps = corners(alignment.motion - best.alignment.motion[frames], self.levels[0][0].shape[1:])
            if depth and (best.match[frames] > _CLEAR).all() and np.abs(gaps).max() < _SETTLED_COARSE * 2**depth:
                return best  # it has only found the same again
        better = match > best.match[frames] + 1e-4
        matches = best.match.copy()
        matches[frames[better]] = match[better]
        return Registration(best.alignment.with_frames(frames[better], alignment[better]), matches)

    def _refined(
        self, depth: int, reference: int, chosen: np.ndarray, alignment: Alignment, clear: bool
    ) -> tuple[Alignment, np.ndarray]:
        images, good = self.levels[depth]
        device, target, holes = device_of(images), images[reference], good[reference].min() < 1
        stride = max(math.ceil(math.sqrt(target.size / _MOST_SAMPLES)), 1 + (clear and target.size > _ALL_SAMPLES))
        frames, present = (device.asarray(array[chosen.tolist(), ::stride, ::stride]) for array in (images, good))
        spline = np.pad(gaussian_psf(0).on_grid(1, spline=True).apply(target, "reflect"), _RIM, "symmetric")
        shape, thinning = frames.shape[1:], np.eye(2, 3) * stride
        alignment = replace(alignment, motion=compose(thinning / stride**2, alignment.motion, thinning))
        margin = min(2, (min(target.shape) - 1) // 4)
        variance = np.full(len(chosen), float(target.var()) + 1e-12)
        # Smoothing mirrors at the borders, so the outermost pixels of two frames differ even when aligned.
        inner = within(present, np.tile(thinning, (len(chosen), 1, 1)), target.shape, margin)
        predicted, robust = device.empty((3, *frames.shape)), device.empty(frames.shape)
        tolerance = np.full((len(chosen), 2), 0.1, np.float32)
        for step in range(_STEPS):
            motion = stride * alignment.motion
            kernels.warp_with_gradient(spline, motion + np.array([0, 0, _RIM]), shape, out=predicted)
            weights = within(inner, motion, target.shape, margin)
            if holes:
                weights *= kernels.warp(good[reference], motion, shape, "linear")
            levels = alignment.levels(frames)
            for _ in range(1 if step else 6 if depth == len(self.levels) - 1 else 3):
                robust[...], tolerance[:, 0] = weights, 10 * variance
                sums = cauchy_weights(robust, frames, levels, predicted, device.asarray(tolerance))
                area, kept, squares = to_host(sums).sum(axis=1).T
                variance = squares / np.maximum(kept, 1e-9) + 1e-12
            gram = gram_matrices(robust, frames, levels, predicted)
            before, match = alignment, correlations(gram)
            precision = 0.7 / (variance * max(_CORRELATED / stride**2, 1))
            alignment = stepped(before, gram * precision[:, None, None], shape, stride)
            if (wild := _implausible(alignment.motion)).any():
                alignment = alignment.with_frames(wild, before[wild])
            travel = stride * np.abs(corners(alignment.motion - before.motion, shape)).max(axis=(1, 2))
            if (travel < np.where(match > _CLEAR, _SOONER, 1) * (_SETTLED_COARSE if depth else _SETTLED)).all():
                break
        overlaps = area > _LEAST_OVERLAP * float(good[reference].mean()) * to_host(present.sum(axis=(1, 2)))
        alignment = replace(alignment, motion=compose(thinning, alignment.motion, thinning / stride**2))
        return alignment, np.where(overlaps, match, 0)


def _brightness(thumbnails: np.ndarray, good: np.ndarray, reference: int) -> tuple[np.ndarray, np.ndarray]:
    """A first gain and offset for each frame, from quantiles, which a cloud in the reference does not sway."""
    detail = np.abs(thumbnails - kernels.gaussian_blur(thumbnails, 1.0))
    seen = good >= 0.5 * good.max(axis=(1, 2), keepdims=True)
    level, contrast = _quantiles(thumbnails, seen, 0.5), _quantiles(detail, seen, 0.6)
    gain = np.clip((contrast + 1e-4) / (contrast[reference] + 1e-4), 0.4, 2.5).astype(np.float64)
    return gain, level - gain * level[reference]


def _quantiles(images: np.ndarray, seen: np.ndarray, share: float) -> np.ndarray:
    """Of each image's `seen` pixels. One sort of them all is quicker than `np.quantile` on each."""
    ranked = np.sort(np.where(seen, images, np.float32(np.inf)).reshape(len(images), -1))
    return ranked[np.arange(len(images)), (share * seen.sum(axis=(1, 2))).astype(int)]


def _rescaled(motion: np.ndarray, factor: float) -> np.ndarray:
    """The same motion between frames that are `factor` times as fine."""
    return compose(zoom(factor), motion, zoom(1 / factor))


def _implausible(motion: np.ndarray) -> np.ndarray:
    stretches = np.linalg.svd(motion[..., :2], compute_uv=False)
    return (stretches[:, 0] > 2) | (stretches[:, 1] < 0.5)
