"""Registration of frames onto one of them: a coarse search, then robust Gauss-Newton steps from coarse to fine."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .. import kernels
from ..kernels.device import Array, device_of, to_host
from ..kernels.estimation.alignment import cauchy_weights
from .alignment import Alignment, correlations, gram_matrices, stepped, within
from .motion import compose, corners, invert, shift, zoom
from .outliers import without_still_lines
from .psf import gaussian_psf
from .search import search
from .smoothing import smooth

_SMOOTHING = 0.9  # pixels: enough to quell aliasing, which would bias the motion
_CORRELATED = 4 * math.pi * _SMOOTHING**2  # smoothed pixels to an independent sample
_THUMBNAIL_PIXELS, _SHORTEST_SIDE = 80 * 80, 16
_MOST_SAMPLES = 200_000  # a frame; a larger one is compared on every n-th row and column
_STEPS = 12
_SETTLED, _SETTLED_COARSE = 0.004, 0.05  # pixels of a level
_LEAST_OVERLAP = 0.2


@dataclass(frozen=True)
class Registration:
    """The alignment, and for each frame its correlation with the reference under it: 0 where they barely overlap."""

    alignment: Alignment
    match: np.ndarray

    @property
    def usual(self) -> float:
        """The match of a good frame other than the reference."""
        others = np.sort(self.match)[:-1]
        return float(np.quantile(others, 0.75)) if len(others) else 1.0

    @property
    def matched(self) -> np.ndarray:
        """Which frames show the reference's scene."""
        return (self.match > max(0.5 * self.usual, 0.3)) & (1 - self.match**2 < max(3 * (1 - self.usual**2), 0.3))


class Pyramid:
    """Frames, (P, h, w), smoothed, and halved until they are thumbnails. `good` is 0 where a pixel is missing."""

    def __init__(self, frames: Array, good: Array) -> None:
        self.levels = [smooth(frames, without_still_lines(frames, good), _SMOOTHING)]
        while math.prod(shape := self.levels[-1][0].shape[1:]) > _THUMBNAIL_PIXELS and min(shape) >= 2 * _SHORTEST_SIDE:
            halved = (
                kernels.warp(array, zoom(2), (shape[0] // 2, shape[1] // 2), "linear") for array in self.levels[-1]
            )
            frames, good = halved
            self.levels.append(smooth(frames, good, _SMOOTHING))

    def register(self, reference: int) -> Registration:
        """Align all frames to frame `reference`."""
        thumbnails, good = map(to_host, self.levels[-1])
        count, factor = len(thumbnails), 2 ** (len(self.levels) - 1)
        best = Registration(Alignment.of(shift(np.zeros((count, 2)))), np.where(np.arange(count) == reference, 1, -1.0))
        gain, offset = _brightness(thumbnails, good, reference)
        ranks = search(thumbnails, good, reference)
        for guesses in ranks:
            frames = [frame for frame in guesses if frame != reference]
            motion = _rescaled(np.reshape([guesses[frame] for frame in frames], (-1, 2, 3)), factor)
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
        if not len(frames):
            return best
        alignment, match = start, np.zeros(len(frames))
        for depth in reversed(range(len(self.levels))):
            coarse = replace(alignment, motion=_rescaled(alignment.motion, 2.0**-depth))
            coarse, match = self._refined(depth, reference, frames, coarse)
            alignment = replace(coarse, motion=_rescaled(coarse.motion, 2.0**depth))
        better = match > best.match[frames] + 1e-4
        matches = best.match.copy()
        matches[frames[better]] = match[better]
        return Registration(best.alignment.with_frames(frames[better], alignment[better]), matches)

    def _refined(
        self, depth: int, reference: int, chosen: np.ndarray, alignment: Alignment
    ) -> tuple[Alignment, np.ndarray]:
        images, good = self.levels[depth]
        device, target, holes = device_of(images), images[reference], good[reference].min() < 1
        stride = math.ceil(math.sqrt(target.size / _MOST_SAMPLES))
        frames, present = (device.asarray(array[chosen.tolist(), ::stride, ::stride]) for array in (images, good))
        spline = gaussian_psf(0).on_grid(1, spline=True).apply(target, "reflect")
        shape, thinning = frames.shape[1:], np.eye(2, 3) * stride
        alignment = replace(alignment, motion=compose(invert(thinning), alignment.motion, thinning))
        margin = min(2, (min(target.shape) - 1) // 4)
        variance = np.full(len(chosen), float(target.var()) + 1e-12)
        for step in range(_STEPS):
            sampling = kernels.Sampling(compose(thinning, alignment.motion), shape)
            predicted = kernels.warp_with_gradient(spline, sampling, shape)
            # Smoothing mirrors at the borders, so the outermost pixels of two frames differ even when aligned.
            weights = within(present, sampling.motion, target.shape, margin)
            weights = within(weights, np.tile(thinning, (len(chosen), 1, 1)), target.shape, margin)
            if holes:
                weights *= kernels.warp(good[reference], sampling, shape, "linear")
            levels = alignment.levels(frames)
            for _ in range(1 if step else 6 if depth == len(self.levels) - 1 else 3):
                robust = weights.copy()
                tolerance = device.asarray(np.stack([10 * variance, np.full_like(variance, 0.1)], axis=1))
                area, kept, squares = (
                    to_host(cauchy_weights(robust, frames, levels, predicted, tolerance)).sum(axis=1).T
                )
                variance = squares / np.maximum(kept, 1e-9) + 1e-12
            gram = gram_matrices(robust, frames, levels, predicted)
            before = alignment
            precision = 0.7 / (variance * max(_CORRELATED / stride**2, 1))
            alignment = stepped(before, gram * precision[:, None, None], shape, stride)
            alignment = alignment.with_frames(wild := _implausible(alignment.motion), before[wild])
            travel = stride * np.abs(corners(alignment.motion - before.motion, shape)).max(axis=(1, 2))
            if travel.max() < (_SETTLED_COARSE if depth else _SETTLED):
                break
        overlaps = area > _LEAST_OVERLAP * float(good[reference].mean()) * to_host(present.sum(axis=(1, 2)))
        alignment = replace(alignment, motion=compose(thinning, alignment.motion, invert(thinning)))
        return alignment, np.where(overlaps, correlations(gram), 0)


def _brightness(thumbnails: np.ndarray, good: np.ndarray, reference: int) -> tuple[np.ndarray, np.ndarray]:
    """A first gain and offset for each frame, from quantiles, which a cloud in the reference does not sway."""
    detail = np.abs(thumbnails - kernels.gaussian_blur(thumbnails, 1.0))
    seen = good >= 0.5 * good.max(axis=(1, 2), keepdims=True)
    level, contrast = np.transpose(
        [(np.median(t[s]), np.quantile(d[s], 0.6)) for t, d, s in zip(thumbnails, detail, seen, strict=True)]
    )
    gain = np.clip((contrast + 1e-4) / (contrast[reference] + 1e-4), 0.4, 2.5).astype(np.float64)
    return gain, level - gain * level[reference]


def _rescaled(motion: np.ndarray, factor: float) -> np.ndarray:
    """The same motion between frames that are `factor` times as fine."""
    return compose(zoom(factor), motion, invert(zoom(factor)))


def _implausible(motion: np.ndarray) -> np.ndarray:
    stretches = np.linalg.svd(motion[..., :2], compute_uv=False)
    return (stretches[:, 0] > 2) | (stretches[:, 1] < 0.5)
