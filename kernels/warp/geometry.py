"""Motion matrices, checked and put in the form that the warp kernels read."""

from typing import Any

import numpy as np

from ..arguments import plane_shape
from ..device import to_host
from ..tensors import as_array

# No sample may lie further than this from the origin: pixel indices have 32 bits.
_FURTHEST = 2.0**29


class Sampling:
    """Where the pixels of frames of `frame_shape` fall in an image. Make one to use the same motion many times.

    `motion` is (2, 3), (P, 2, 3), or (..., P, 2, 3) with a motion of its own for each image of a batch.
    """

    def __init__(self, motion: Any, frame_shape: tuple[int, int]) -> None:
        self.motion = checked_motion(motion)
        self.frame_shape = rows, cols = plane_shape("frame_shape", frame_shape)
        self.matrices = self.motion.reshape(-1, *self.motion.shape[-3:-2] or (1,), 2, 3)
        reach = (np.abs(self.matrices) @ (rows + 16, cols + 16, 1)).max()
        if reach > _FURTHEST:
            raise ValueError(f"motion puts samples {reach:.3g} pixels from the image; the limit is {_FURTHEST:.3g}")
        self.bits = np.int32(59 - np.ceil(np.log2(reach + 16)))
        self.fixed_point = np.rint(np.ldexp(self.matrices, self.bits)).astype(np.int64)  # with `bits` binary places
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
    if not np.isfinite(flat).all():
        raise ValueError(f"motion of frame {np.argmin(np.isfinite(flat).all(axis=1))} holds NaN or infinity")
    a, b, _, c, d, _ = flat.T
    singular = np.abs(a * d - b * c) <= 1e-6 * np.maximum(a * a + b * b + c * c + d * d, 1e-3)
    if singular.any():
        raise ValueError(f"motion of frame {np.argmax(singular)} is singular: it maps the frame onto a line or a point")
    return motion
