"""Motion matrices, checked and put in the form that the warp kernels read."""

import math
from typing import Any

import numpy as np

from ..arguments import plane_shape
from ..device import to_host
from ..tensors import as_array

# No sample may lie further than this from the origin: pixel indices have 32 bits.
_FURTHEST = 2.0**29
_FLATTEST = np.full(4, 1e-6)  # a matrix's least determinant, over the sum of its four squares


class Sampling:
    """Where the pixels of frames of `frame_shape` fall in an image. Make one to use the same motion many times.

    `motion` is (2, 3), (P, 2, 3), or (..., P, 2, 3) with a motion of its own for each image of a batch.
    """

    def __init__(self, motion: Any, frame_shape: tuple[int, int]) -> None:
        self.motion = checked_motion(motion)
        self.frame_shape = rows, cols = plane_shape("frame_shape", frame_shape)
        self.matrices = self.motion.reshape(-1, *self.motion.shape[-3:-2] or (1,), 2, 3)
        reach = float(np.abs(self.motion.reshape(-1, 3)).dot((rows + 16.0, cols + 16.0, 1.0)).max())
        if reach > _FURTHEST:
            raise ValueError(f"motion puts samples {reach:.3g} pixels from the image; the limit is {_FURTHEST:.3g}")
        self.bits = np.int32(bits := 59 - math.ceil(math.log2(reach + 16)))
        self.fixed_point = np.rint(self.matrices * 2.0**bits).astype(np.int64)  # with `bits` binary places
        self.tables: dict[Any, Any] = {}  # whatever else a device derives from the motion, kept for the next call


def checked_motion(motion: Any) -> np.ndarray:
    """A float64 copy of `motion`, once it is known to hold finite, invertible (2, 3) matrices."""
    motion = as_array("motion", motion)
    try:
        motion = to_host(motion).astype(np.float64, order="C", casting="same_kind")
    except (TypeError, ValueError):
        raise ValueError("motion must be an array of numbers, of shape (P, 2, 3)") from None
    if motion.shape[-2:] != (2, 3) or not motion.size:
        raise ValueError(f"motion must have shape (P, 2, 3), not {motion.shape}")
    flat = motion.reshape(-1, 6)
    if np.count_nonzero(np.isfinite(flat)) < flat.size:
        raise ValueError(f"motion of frame {np.argmin(np.isfinite(flat).all(axis=1))} holds NaN or infinity")
    linear = flat.take((0, 1, 3, 4), axis=1)
    area = linear[:, 0] * linear[:, 3] - linear[:, 1] * linear[:, 2]
    if np.count_nonzero(singular := np.abs(area) <= np.maximum(np.square(linear).dot(_FLATTEST), 1e-9)):
        raise ValueError(f"motion of frame {np.argmax(singular)} is singular: it maps the frame onto a line or a point")
    return motion
