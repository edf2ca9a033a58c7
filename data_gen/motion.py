"""Motions for simulated bursts: (P, 2, 3), from a frame's (row, col, 1) to the output pixel that it looks at."""

import numpy as np
from numpy.typing import ArrayLike


def similarity_motion(
    frame_shape: tuple[int, int], scale: int, shifts: ArrayLike, degrees: ArrayLike = 0.0, zooms: ArrayLike = 1.0
) -> np.ndarray:
    """Turn and zoom each frame about its centre, then move it by its row of ``shifts``, in frame pixels.

    A frame that does not move is aligned by area with an output ``scale`` times its size.
    """
    shifts = np.asarray(shifts, dtype=np.float64)
    turn = np.broadcast_to(np.exp(1j * np.radians(degrees)) * np.asarray(zooms), len(shifts))
    linear = np.moveaxis(np.array([[turn.real, -turn.imag], [turn.imag, turn.real]]), -1, 0)
    centre = (np.array(frame_shape) - 1) / 2
    offset = scale * (centre - linear @ centre + shifts) + (scale - 1) / 2
    return np.concatenate([scale * linear, offset[:, :, None]], axis=2)


def random_motion(
    rng: np.random.Generator,
    frames: int,
    frame_shape: tuple[int, int],
    scale: int,
    max_shift: float,
    max_rotation: float,
) -> np.ndarray:
    """Draw uniform shifts (frame pixels) and rotations (degrees). The first frame does not move."""
    draws = rng.uniform(-1, 1, (frames, 3))
    draws[0] = 0
    return similarity_motion(frame_shape, scale, max_shift * draws[:, :2], max_rotation * draws[:, 2])


def sample_positions(motion: np.ndarray, frame_shape: tuple[int, int]) -> np.ndarray:
    """The output (row, col) that each frame pixel looks at: (P, 2, h, w)."""
    return np.tensordot(motion[:, :, :2], np.indices(frame_shape), axes=1) + motion[:, :, 2, None, None]
