"""Motion: one (2, 3) matrix for each frame, from its pixel (row, col, 1) to the output pixel that it looks at."""

from typing import Any

import numpy as np

from ..kernels.warp.geometry import checked_motion


def as_motion(motion: Any, count: int | None = None) -> np.ndarray:
    """A checked float64 copy of `motion`, (P, 2, 3)."""
    motion = checked_motion(motion)
    if motion.ndim != 3 or count not in (None, len(motion)):
        raise ValueError(f"motion must have shape ({count or 'P'}, 2, 3), a matrix for each frame, not {motion.shape}")
    return motion


def zoom(scale: float) -> np.ndarray:
    """The matrix onto a grid `scale` times as fine, aligned by area."""
    return np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2]], np.float64)


def shift(offset: Any) -> np.ndarray:
    """The matrices that add `offset`, (..., 2)."""
    offset = np.asarray(offset, np.float64)
    return np.concatenate([np.broadcast_to(np.eye(2), (*offset.shape, 2)), offset[..., None]], axis=-1)


def rotation(angles: np.ndarray) -> np.ndarray:
    """The matrices that turn about the origin by `angles`, (P,), in radians."""
    cos, sin = np.cos(angles), np.sin(angles)
    return np.array([[cos, -sin, 0 * cos], [sin, cos, 0 * cos]]).transpose(2, 0, 1)


def compose(*matrices: np.ndarray) -> np.ndarray:
    """The product of (..., 2, 3) matrices: the last is applied first."""
    result = matrices[0]
    for inner in matrices[1:]:
        outer, result = result, result[..., :2] @ inner
        result[..., 2] += outer[..., 2]
    return result


def invert(motion: np.ndarray) -> np.ndarray:
    linear = np.linalg.inv(motion[..., :2])
    return np.concatenate([linear, -linear @ motion[..., 2:]], axis=-1)


def coarsened(motion: np.ndarray, scale: float) -> np.ndarray:
    """The same motion, onto a grid `scale` times as coarse."""
    return compose(invert(zoom(scale)), motion)


def corners(motion: np.ndarray, frame_shape: tuple[int, int]) -> np.ndarray:
    """Where the frames' four corner pixels look, (..., 2, 4)."""
    last_row, last_col = frame_shape[0] - 1, frame_shape[1] - 1
    return motion @ np.array([[0, 0, last_row, last_row], [0, last_col, 0, last_col], [1, 1, 1, 1]])


def scale_of(motion: np.ndarray) -> int:
    """The whole number of output pixels to a frame pixel that fits `motion` best."""
    return max(1, round(float(np.median(np.sqrt(np.abs(np.linalg.det(motion[..., :2])))))))


def sampling_phases(motion: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Where each frame's sample nearest to each of `places`, (n, 2), lies in the output: (n, 2, P)."""
    nearest = np.rint(invert(motion) @ np.column_stack([places, np.ones(len(places))]).T)
    return (motion[..., :2] @ nearest + motion[..., 2:]).T


def diversity(motion: np.ndarray, shape: tuple[int, int]) -> float:
    """How well the frames sample between each other's pixels: 0 if they all coincide, 1 if they spread evenly."""
    places = np.indices((3, 3)).reshape(2, -1).T * np.array(shape) / 2
    phases = sampling_phases(motion, places) - places[..., None]
    return float(1 - (np.abs(np.exp(2j * np.pi * phases / scale_of(motion)).mean(axis=-1)) ** 2).mean())
