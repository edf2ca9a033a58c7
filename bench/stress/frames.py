"""Whole frames that are bad, repeated or of another brightness."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from mfsr.data_gen.burst import Burst, observe
from mfsr.data_gen.motion import sample_positions

from ..report import Figure
from .trial import Trial, over_bicubic, score

_COUNT = 12
_COST = 1.0


def black_frames(trial: Trial) -> Iterator[Figure]:
    """Two frames in twelve are black."""
    return _two_bad(trial, np.zeros_like)


def unrelated_frames(trial: Trial) -> Iterator[Figure]:
    """Two frames in twelve show something else, of the same brightness and texture."""
    return _two_bad(trial, lambda frame: np.roll(frame[::-1, ::-1], np.array(frame.shape) // 3, (0, 1)))


def blurred_frames(trial: Trial) -> Iterator[Figure]:
    """Two frames in twelve are blurred by a further 2 pixels."""
    noise = trial.burst().noise
    return _two_bad(trial, lambda frame: trial.rng().normal(ndimage.gaussian_filter(frame, 2.0), noise))


def drifted_frames(trial: Trial) -> Iterator[Figure]:
    """Two frames in twelve have moved off by nine tenths of their size along both axes."""
    return _two_bad(trial, lambda frame: ndimage.shift(frame, 0.9 * np.array(frame.shape), order=0, mode="reflect"))


def repeated_frames(trial: Trial) -> Iterator[Figure]:
    """Three frames in twelve are copies of the one before."""
    burst = trial.burst(frames=_COUNT)
    frames = burst.frames.copy()
    frames[1::4] = frames[::4]
    result = trial.solve(burst, frames)
    yield trial.cost(burst, result.image, _COST)
    yield Figure("noise over the clean estimate", result.noise / trial.clean(_COUNT).noise, at_least=0.9, at_most=1.1)


def bad_first_frame(trial: Trial) -> Iterator[Figure]:
    """The first frame is black, so the result must lie on another frame's grid."""
    burst = trial.burst(frames=_COUNT)
    result = trial.solve(burst, np.concatenate([0 * burst.frames[:1], burst.frames[1:]]))
    yield Figure("black frames used", int(result.used[0]), at_most=0)
    reference = 1 + int(np.abs(result.motion[1:] - burst.motion[0]).sum(axis=(1, 2)).argmin())
    seen = _seen_from(trial, burst, reference)
    clean = trial.solve(burst, reference=reference)
    yield Figure("cost", score(clean.image, seen) - score(result.image, seen), "dB", at_most=_COST)
    yield over_bicubic(result.image, seen)


def chosen_reference(trial: Trial) -> Iterator[Figure]:
    """The result lies on the grid of the frame that was asked for."""
    burst = trial.burst()
    yield over_bicubic(trial.solve(burst, reference=3).image, _seen_from(trial, burst, 3))


def gains(trial: Trial) -> Iterator[Figure]:
    """All frames but the first have a gain of 0.5 to 2 and an offset within 0.05."""
    burst, rng = trial.burst(), trial.rng()
    frames, others = burst.frames.copy(), (len(burst.frames) - 1, 1, 1)
    frames[1:] *= rng.permutation(np.geomspace(0.5, 2, others[0])).reshape(others)
    frames[1:] += rng.uniform(-0.05, 0.05, others)
    image = trial.solve(burst, frames).image
    yield trial.cost(burst, image, 0.7)
    yield Figure("brightness error", 100 * abs(image.mean() / frames[0].mean() - 1), "%", at_most=1)


def _two_bad(trial: Trial, spoil: Callable[[np.ndarray], np.ndarray]) -> Iterator[Figure]:
    burst = trial.burst(frames=_COUNT)
    frames, bad = burst.frames.copy(), np.isin(np.arange(_COUNT), (3, 8))
    frames[bad] = [spoil(frame) for frame in frames[bad]]
    result = trial.solve(burst, frames)
    yield trial.cost(burst, result.image, _COST)
    yield Figure("bad frames used", result.used[bad].sum(), at_most=0)
    yield Figure("good frames left out", (~result.used[~bad]).sum(), at_most=0)


def _seen_from(trial: Trial, burst: Burst, reference: int) -> Burst:
    """The burst with frame ``reference`` first, and the truth and motion on that frame's grid."""
    square = np.concatenate([burst.motion, np.tile([0, 0, 1], (len(burst.motion), 1, 1))], axis=1)
    to_first = square[reference] @ np.linalg.inv(square[0])
    shape = burst.truth.shape[0], burst.truth.shape[1]
    truth = observe(trial.scene, shape, sample_positions(to_first[None, :2], shape), 0.0)[0]
    motion = (np.linalg.inv(to_first) @ square)[:, :2]
    return replace(
        burst, frames=np.roll(burst.frames, -reference, 0), truth=truth, motion=np.roll(motion, -reference, 0)
    )


CASES = (
    black_frames,
    unrelated_frames,
    blurred_frames,
    drifted_frames,
    repeated_frames,
    bad_first_frame,
    chosen_reference,
    gains,
)
