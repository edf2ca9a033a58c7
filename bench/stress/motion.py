"""Motion that is large, slow, absent, hard to see, or not affine."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from mfsr.data_gen.burst import Burst, observe, simulate_burst
from mfsr.data_gen.motion import sample_positions, similarity_motion

from ..metrics import motion_error
from ..report import Figure
from .trial import SCALE, Trial, over_bicubic, score

_MOTION_ERROR = 0.05


def wide_motion(trial: Trial) -> Iterator[Figure]:
    """Shifts of up to a fifth of the frame, and rotations of up to 10 degrees."""
    size = min(trial.scene.shape) * 55 // (200 * SCALE)
    yield from _registers(trial, trial.burst(max_shift=size / 5, max_rotation=10, frame_shape=(size, size)))


def zoom_and_drift(trial: Trial) -> Iterator[Figure]:
    """60 frames slowly zoom in by 15%, turn by 3 degrees, and drift by a tenth of their size."""
    size, time = min(trial.scene.shape) * 70 // (200 * SCALE), np.linspace(0, 1, 60)
    motion = similarity_motion((size, size), SCALE, np.outer(time, (0.06 * size, 0.1 * size)), 3 * time, 1.15**-time)
    yield from _registers(trial, trial.burst(motion=motion, frame_shape=(size, size)))


def fixed_pattern(trial: Trial) -> Iterator[Figure]:
    """Dust, and pattern noise of twice the random noise, stay put while the scene moves by up to a pixel."""
    burst, rng = trial.burst(frames=12, max_shift=1.0, max_rotation=0.0), trial.rng()
    shape = burst.frames.shape[1:]
    dust = ndimage.gaussian_filter((rng.random(shape) < 0.003).astype(np.float32), 1.0)
    burst = replace(burst, frames=burst.frames * (1 - 2 * dust) + rng.normal(0, 2 * burst.noise, shape))
    result = trial.solve(burst)
    true, found = (sample_positions(motion - burst.motion[0], shape) for motion in (burst.motion, result.motion))
    yield Figure("share of the motion found", np.vdot(found, true) / np.vdot(true, true), at_least=0.95, at_most=1.05)
    yield over_bicubic(result.image, burst)


def low_texture(trial: Trial) -> Iterator[Figure]:
    """A soft scene whose contrast is three times the noise, only translated."""
    soft = ndimage.gaussian_filter(trial.scene, 6.0)
    burst = simulate_burst(0.5 + (soft - soft.mean()) * (6 / 255 / soft.std()), max_rotation=0.0, seed=trial.seed)
    result = trial.solve(burst)
    invented = np.abs(result.motion - burst.motion)[result.used, :, :2].max() / SCALE * max(burst.frames.shape[1:]) / 2
    yield Figure("invented shear, turn or zoom at the frame's edge", invented, "px", at_most=_MOTION_ERROR)
    yield over_bicubic(result.image, burst)


def no_diversity(trial: Trial) -> Iterator[Figure]:
    """The camera does not move at all."""
    burst = trial.burst(max_shift=0.0, max_rotation=0.0)
    result = trial.solve(burst)
    yield over_bicubic(result.image, burst)
    stacked = replace(burst, frames=burst.frames.mean(axis=0, keepdims=True))
    yield replace(over_bicubic(result.image, stacked), name="over bicubic of the mean frame")
    yield Figure("summaries that mention sub-pixel motion", 100 * ("sub-pixel" in result.summary()), "%", at_least=100)


def perspective(trial: Trial) -> Iterator[Figure]:
    """Each frame is tilted, which moves its corners by about a pixel."""
    return _not_affine(trial, lambda rng, grid: grid * np.tensordot(rng.uniform(-1, 1, 2), grid, axes=1))


def seeing(trial: Trial) -> Iterator[Figure]:
    """Each frame ripples by half a pixel rms, in cells of about 20 pixels."""

    def ripple(rng: np.random.Generator, grid: np.ndarray) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.standard_normal(grid.shape), (0, 6, 6), mode="wrap")
        return 0.5 * field / field.std()

    return _not_affine(trial, ripple)


def parallax(trial: Trial) -> Iterator[Figure]:
    """The lowest third of the scene is nearer, and moves by up to 2 pixels more."""
    return _not_affine(trial, lambda rng, grid: rng.uniform(-2, 2, (2, 1, 1)) * (grid[0] > 1 / 3))


def _registers(trial: Trial, burst: Burst) -> Iterator[Figure]:
    result = trial.solve(burst)
    yield Figure("motion error", motion_error(result.motion, burst), "px", at_most=_MOTION_ERROR)
    yield Figure("frames left out", (~result.used).sum(), at_most=0)
    yield over_bicubic(result.image, burst)


def _not_affine(trial: Trial, displace: Callable[[np.random.Generator, np.ndarray], np.ndarray]) -> Iterator[Figure]:
    """Move the pixels of each frame after the first by ``displace``, in frame pixels, of a grid from -1 to 1."""
    burst, rng = trial.burst(), trial.rng()
    rows, cols = burst.frames.shape[1:]
    grid = np.stack(np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, cols), indexing="ij"))
    positions = sample_positions(burst.motion, (rows, cols))
    positions[1:] += [SCALE * displace(rng, grid) for _ in positions[1:]]
    clean = observe(trial.scene, (SCALE * rows, SCALE * cols), positions, SCALE * burst.psf)
    burst = replace(burst, frames=rng.normal(clean, burst.noise).astype(np.float32))
    result, alone = trial.solve(burst), trial.solve(burst, burst.frames[:1])
    yield over_bicubic(result.image, burst)
    yield Figure("over the first frame alone", score(result.image, burst) - score(alone.image, burst), "dB")


CASES = (wide_motion, zoom_and_drift, fixed_pattern, low_texture, no_diversity, perspective, seeing, parallax)
