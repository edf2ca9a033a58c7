"""A simulated burst of each size: 8 frames, x2, shifts within 2 frame pixels and turns within 1 degree."""

from functools import lru_cache

import numpy as np

from mfsr import ImagingModel, kernels
from mfsr.data_gen.burst import Burst, simulate_burst
from mfsr.data_gen.motion import random_motion
from mfsr.data_gen.scenes import demo_scene

from .cases import SHAPES

_PSF, _NOISE = 0.5, 2 / 255


@lru_cache(maxsize=1)
def burst(size: str) -> Burst:
    """The demo's scene, with three tints for colour. SciPy would take half a minute to photograph the large one."""
    *channels, rows, cols = SHAPES[size]
    if size == "large":
        return _blobs(rows, cols)
    scene = demo_scene((2 * rows + 96, 2 * cols + 96))
    if channels:
        scene = np.stack([scene, scene**2, 0.7 * scene + 0.3 * scene[::-1]], axis=-1)
    return simulate_burst(scene, psf=_PSF, noise=_NOISE, frame_shape=(rows // 2, cols // 2))


def _blobs(rows: int, cols: int) -> Burst:
    rng, frame_shape = np.random.default_rng(0), (rows // 2, cols // 2)
    noise = rng.standard_normal((rows, cols), np.float32)
    truth = 0.5 + 0.4 * np.tanh(20 * kernels.gaussian_blur(noise, 3.0) + 200 * kernels.gaussian_blur(noise, 40.0))
    motion = random_motion(rng, 8, frame_shape, 2, 2.0, 256 / cols)
    frames = ImagingModel(motion, frame_shape, _PSF).forward(truth)
    return Burst(
        frames + np.float32(_NOISE) * rng.standard_normal(frames.shape, np.float32), truth, motion, _PSF, _NOISE
    )
