"""Chantas's registration: each frame on its own against the first, by eq. 16."""

import numpy as np
from scipy import optimize

from .. import kernels
from ..kernels.device import Array, device_of
from .motion import compose, invert, rotation, shift, zoom
from .sinc import SincWarp

_RIM = 8  # of a frame's side, one part in this many is left out at each border
_MOST_ANGLE = 0.5  # radians


def register_pairwise(frames: Array, scale: int = 2) -> np.ndarray:
    """The rigid motion, (P, 2, 3), of grey frames, (P, h, w), that lie within a few pixels of the first.

    BFGS, with finite differences, minimises |W(zeta) y_k - y_1|^2 from no motion. The sum leaves out the rim, where
    the periodic warp brings in the far side of the frame. W takes the first frame's pixels to frame k's, so the motion
    is its inverse.
    """
    frames = device_of(frames).asarray(frames, np.float64)
    if frames.ndim != 3 or not np.isfinite(frames).all():
        raise ValueError(f"frames must be finite and have shape (P, h, w); these have shape {frames.shape}")
    shape = frames.shape[1:]
    interior = tuple(slice(size // _RIM, size - size // _RIM) for size in shape)
    first, centre, radius = frames[0][interior], shift((np.array(shape) - 1) / 2), max(shape) / 2
    energy = first.size * float(first.var()) or 1.0

    def matrix(zeta: np.ndarray) -> np.ndarray:
        """The turn is measured in pixels at the frame's edge, so that all three unknowns have one unit."""
        angle = np.clip(zeta[:1] / radius, -_MOST_ANGLE, _MOST_ANGLE)
        return compose(centre, shift(zeta[1:]), rotation(angle), invert(centre))

    def misfit(zeta: np.ndarray, frame: Array) -> float:
        residual = SincWarp(matrix(zeta), shape, shape, 1).sample(frame)[0][interior] - first
        return float(kernels.dot(residual, residual)) / energy

    found = [optimize.minimize(misfit, np.zeros(3), (frame,), "BFGS").x for frame in frames[1:]]
    return compose(zoom(scale), invert(np.concatenate([matrix(zeta) for zeta in (np.zeros(3), *found)])))
