"""Simulated line-scan acquisitions, made with SciPy so that no solver is tested against its own operator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..imaging.aperture import APERTURE
from ..imaging.linescan import LineScanRig, as_rig
from ..imaging.motion import compose, invert, shift, zoom
from .burst import OVERSAMPLING, observe
from .motion import sample_positions


@dataclass(frozen=True)
class SimulatedScan:
    """The lines' images (P, h, w[, 3]), the truth of the area that they all cover, and the true motion onto it.

    Where the speed drifts, `motion` is that of the mean speed.
    """

    frames: np.ndarray
    truth: np.ndarray
    motion: np.ndarray


def simulate_scan(scene: ArrayLike, rig: Any = "tilt-1.75", *, speed: Any = 1.0, seed: int = 0) -> SimulatedScan:
    """Scan as much of a scene as fits: (H, W) or (H, W, 3), in 0..1, and twice as fine as the output.

    `speed` is the transport's true speed over the rig's: a number, or a function of an array of read-outs.
    """
    rig, scene = as_rig(rig), np.asarray(scene, np.float32)
    if scene.ndim not in (2, 3):
        raise ValueError(f"scene must be (H, W) or (H, W, 3), not {scene.shape}")
    lost = np.ptp(rig.placement()[:, :, 2], axis=0) + np.array([abs(rig.placement()[0, 0, 1]), 0]) * (
        scene.shape[1] / (OVERSAMPLING * rig.scale)
    )
    length, width = np.array(scene.shape[:2]) / (OVERSAMPLING * rig.scale) - lost - 2 * blur_reach(rig)
    times = np.arange(max(2, round(2 * length / abs(rig.step))))
    speeds = np.broadcast_to(speed(times) if callable(speed) else speed, times.shape)
    travel = np.concatenate([[0], np.cumsum(speeds[1:] + speeds[:-1]) / 2])
    travel = travel[travel <= max(length / abs(rig.step), travel[1])]
    frame_shape, mean = (len(travel), max(1, int(width))), travel[-1] / (len(travel) - 1)

    motion, shape = rig.replace(step=mean * rig.step).geometry(frame_shape)
    positions = sample_positions(motion, frame_shape)
    positions[:, 0] += rig.scale * rig.step * (travel - mean * np.arange(len(travel)))[:, None]
    clean = photograph(np.atleast_3d(scene), rig, shape, positions)
    frames = clean + np.float32(rig.noise) * np.random.default_rng(seed).standard_normal(clean.shape, np.float32)
    truth = observe(scene, shape, np.indices(shape)[None], 0.0)[0]
    return SimulatedScan(frames.reshape(*frames.shape[:3], *scene.shape[2:]), truth, motion)


def photograph(scene: np.ndarray, rig: LineScanRig, shape: tuple[int, int], positions: np.ndarray) -> np.ndarray:
    """`observe` a scene, (H, W, C), through the rig's PSF: (P, h, w, C), without noise."""
    sigmas = np.array(rig.psf.sigma)
    if len(sigmas) not in (1, scene.shape[2]):
        raise ValueError(f"rig {rig.name} has a PSF for each of three channels, so it needs a colour scene")
    planes = []
    for plane, sigma in zip(np.moveaxis(scene, -1, 0), np.broadcast_to(sigmas, (scene.shape[2], 2)), strict=True):
        if rig.blur_after_sampling:
            planes.append(ndimage.gaussian_filter(observe(plane, shape, positions, 0.0), sigma, axes=(1, 2)))
        else:
            planes.append(observe(plane, shape, positions, rig.scale * sigma))
    return np.stack(planes, axis=-1)


def blur_reach(rig: LineScanRig) -> float:
    """How far beyond a sample the scene matters, in frame pixels."""
    return 4 * (np.max(rig.psf.sigma) + APERTURE / rig.scale)


def covering_shape(rig: LineScanRig, size: int) -> tuple[int, int]:
    """The frame shape in which `patch_motion` covers a patch of `size` output pixels a side."""
    to_frame = np.linalg.inv(rig.scale * rig.placement()[0, :, :2])
    rows, cols = np.ceil(np.abs(to_frame).sum(axis=1) * (size - 1) + 2).astype(int).tolist()
    return rows, cols


def patch_motion(rig: LineScanRig, size: int, frame_shape: tuple[int, int], phase: np.ndarray) -> np.ndarray:
    """The motion of frames that are each cut to lie over a patch. `phase` moves the samples, in frame pixels."""
    motion = compose(zoom(rig.scale), rig.placement(), shift(phase))
    centre = invert(motion) @ ((size - 1) / 2, (size - 1) / 2, 1)
    return compose(motion, shift(np.round(centre - (np.array(frame_shape) - 1) / 2)))
