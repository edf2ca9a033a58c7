"""Simulated bursts, made with SciPy so that no solver is tested against its own operator."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..imaging.aperture import APERTURE
from .motion import random_motion, sample_positions, similarity_motion

OVERSAMPLING = 2
"""Scene pixels per output pixel."""


@dataclass(frozen=True)
class Burst:
    """Frames (P, h, w[, 3]), the truth (scale h, scale w[, 3]), and the motion, PSF and noise that relate them."""

    frames: np.ndarray
    truth: np.ndarray
    motion: np.ndarray
    psf: float
    noise: float


def simulate_burst(
    scene: ArrayLike,
    *,
    frames: int = 8,
    scale: int = 2,
    psf: float = 0.5,
    noise: float = 2 / 255,
    max_shift: float = 2.0,
    max_rotation: float = 1.0,
    seed: int = 0,
    motion: ArrayLike | None = None,
    frame_shape: tuple[int, int] | None = None,
) -> Burst:
    """Photograph the middle of a scene several times with a hand-held camera.

    Parameters
    ----------
    scene
        (H, W) or (H, W, 3), twice as fine as the output.
    psf
        The whole blur from the truth to a frame: a Gaussian's standard deviation in frame pixels.
    noise
        Standard deviation of the white noise, in the scene's units.
    max_shift, max_rotation
        Bounds of the random motion, in frame pixels along each axis and in degrees.
    motion
        (P, 2, 3), to use in place of ``frames`` random motions.
    frame_shape
        By default the largest at which no frame sees past the scene's edge.
    """
    scene = np.asarray(scene, dtype=np.float32)
    if scene.ndim not in (2, 3):
        raise ValueError(f"scene must be (H, W) or (H, W, 3), not {scene.shape}")
    if frames < 1 or scale < 1 or psf < 0 or noise < 0:
        raise ValueError("frames and scale must be at least 1, and psf and noise at least 0")
    rng = np.random.default_rng(seed)
    whole = (scene.shape[0] // (OVERSAMPLING * scale), scene.shape[1] // (OVERSAMPLING * scale))

    if motion is None:
        travel = max_shift + math.radians(max_rotation) * math.hypot(*whole) / 2
        frame_shape = frame_shape or _inside(whole, travel, psf, scale)
        motion = random_motion(rng, frames, frame_shape, scale, max_shift, max_rotation)
    else:
        motion = np.array(motion, dtype=np.float64)
        if motion.ndim != 3 or motion.shape[1:] != (2, 3):
            raise ValueError(f"motion must be (P, 2, 3), not {motion.shape}")
        still = similarity_motion(whole, scale, [[0, 0]])
        travel = np.abs(sample_positions(motion - still, whole)).max() / scale
        frame_shape = frame_shape or _inside(whole, travel, psf, scale)

    shape = (scale * frame_shape[0], scale * frame_shape[1])
    clean = observe(scene, shape, sample_positions(motion, frame_shape), psf * scale)
    truth = observe(scene, shape, np.indices(shape)[None], 0.0)[0]
    return Burst(clean + np.float32(noise) * rng.standard_normal(clean.shape, np.float32), truth, motion, psf, noise)


def observe(scene: np.ndarray, shape: tuple[int, int], positions: np.ndarray, blur: ArrayLike) -> np.ndarray:
    """Sample a scene under the aperture and a Gaussian ``blur``, or (row, col) of it: float32, (P, h, w[, 3]).

    ``positions`` (P, 2, h, w) and ``blur`` are in pixels of an output grid of ``shape`` in the middle of the scene.
    """
    if scene.ndim == 3:
        return np.stack([observe(plane, shape, positions, blur) for plane in np.moveaxis(scene, -1, 0)], axis=-1)
    size = np.reshape(scene.shape, (2, 1, 1, 1))
    corner = (size - OVERSAMPLING * np.reshape(shape, size.shape)) // 2
    coordinates = corner + OVERSAMPLING * (np.moveaxis(positions, 1, 0) + 0.5) - 0.5
    if (coordinates < 0).any() or (coordinates > size - 1).any():
        raise ValueError(f"the frames see past the edge of a scene of {scene.shape}: use a larger scene or less motion")
    seen = ndimage.gaussian_filter(scene, OVERSAMPLING * APERTURE, output=np.float32)
    seen = ndimage.gaussian_filter(seen, np.multiply(OVERSAMPLING, blur))
    return ndimage.map_coordinates(seen, coordinates, order=3, mode="reflect")


def _inside(whole: tuple[int, int], travel: float, psf: float, scale: int) -> tuple[int, int]:
    """What is left of ``whole`` frame pixels after a margin for the frames' travel and the blur's reach."""
    margin = math.ceil(travel + 4 * (psf + APERTURE / scale))
    if min(whole) <= 2 * margin:
        needed = (2 * margin + 1) * OVERSAMPLING * scale
        raise ValueError(f"scene is too small for this motion and psf: it needs at least {needed} pixels a side")
    return whole[0] - 2 * margin, whole[1] - 2 * margin
