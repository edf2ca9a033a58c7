"""Small generated bursts, and scores of what is made from them."""

from functools import cache

import numpy as np
from scipy import ndimage

from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.motion import sample_positions
from mfsr.data_gen.scores import overlap, psnr


@cache
def leaves(size=288, seed=0, colour=False):
    """Discs of all sizes lying on each other: a scene with the edges and the spectrum of a photograph."""
    rng = np.random.default_rng(seed)
    scene = np.full((size, size, 3), 0.5, np.float32)
    for radius in np.sort(3 / np.sqrt(rng.uniform(0.002, 1, size * size // 80)))[::-1]:
        row, col = rng.uniform(0, size, 2)
        window = tuple(slice(max(int(c - radius), 0), min(int(c + radius) + 2, size)) for c in (row, col))
        rows, cols = np.ogrid[window]
        scene[window][np.hypot(rows - row, cols - col) < radius] = rng.uniform(0.15, 0.85) + rng.uniform(-0.08, 0.08, 3)
    scene = ndimage.gaussian_filter(scene, (0.5, 0.5, 0))
    return scene if colour else scene.mean(axis=-1)


def textured(colour=False):
    """`leaves` with a grain that goes on beyond what frames resolve, as most photographs have."""
    scene = leaves(colour=colour)
    grain = ndimage.gaussian_filter(np.random.default_rng(1).normal(0, 0.12, scene.shape[:2]), 0.7)
    return scene + (grain[..., None] if colour else grain)


def burst(size=288, colour=False, **options):
    return simulate_burst(leaves(size, colour=colour), **options)


def score(image, shot):
    return psnr(image, shot.truth, overlap(shot.motion, shot.frames.shape[1:3], shot.truth.shape[:2]), border=4)


def bicubic(frame, scale=2):
    return ndimage.zoom(frame, (scale, scale, 1)[: frame.ndim], mode="reflect", grid_mode=True)


def motion_error(motion, shot):
    """In frame pixels, rms."""
    apart = sample_positions(motion - shot.motion, shot.frames.shape[1:3])
    return np.sqrt((apart**2).sum(axis=1).mean()) / shot.motion[0, 0, 0]
