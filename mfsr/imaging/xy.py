"""Motion to and from the (x, y) matrices of OpenCV and scikit-image. Like ours, their pixel centres are integers."""

from typing import Any

import numpy as np

from ..kernels.device import to_host
from ..kernels.warp.geometry import checked_motion
from .motion import coarsened, compose, invert, zoom


def motion_to_xy(motion: Any, scale: float = 1, *, inverse: bool = False) -> np.ndarray:
    """`motion`, (..., 2, 3), as (..., 3, 3) matrices that map a frame's (x, y, 1) to the output's.

    That is what `skimage.transform.warp` takes; and, in its first two rows, `cv2.warpAffine` with `WARP_INVERSE_MAP`.
    Given the motion's `scale`, they map to the reference frame's pixels instead. With `inverse` they map the other way.
    """
    motion = coarsened(checked_motion(motion), _checked(scale))
    matrices = _swapped(invert(motion) if inverse else motion)
    return np.concatenate([matrices, np.broadcast_to([0, 0, 1], (*matrices.shape[:-2], 1, 3))], axis=-2)


def motion_from_xy(matrices: Any, scale: float = 1, *, inverse: bool = False) -> np.ndarray:
    """The motion, (..., 2, 3), onto the reference frame's grid made `scale` times as fine.

    `matrices`, (..., 2, 3) or (..., 3, 3) or scikit-image's transforms, map each frame's (x, y, 1) to the reference's.
    With `inverse` they map the other way, as those of `cv2.findTransformECC(reference, frame, ...)` do.
    """
    matrices = to_host(matrices)
    if matrices.shape[-2:] not in ((2, 3), (3, 3)) or matrices.dtype.kind not in "iuf":
        raise ValueError(f"matrices must be numbers of shape (..., 2, 3) or (..., 3, 3), not {matrices.shape}")
    if not (np.abs(matrices[..., 2:, :] - (0, 0, 1)) < 1e-9).all():
        raise ValueError("matrices must be affine, with (0, 0, 1) as their last row: motion cannot be a homography")
    motion = checked_motion(_swapped(matrices[..., :2, :]))
    return compose(zoom(_checked(scale)), invert(motion) if inverse else motion)


def _swapped(matrices: np.ndarray) -> np.ndarray:
    return matrices[..., ::-1, :][..., [1, 0, 2]]


def _checked(scale: float) -> float:
    if not (isinstance(scale, int | float | np.number) and 0 < scale < np.inf):
        raise ValueError(f"scale must be a number above 0, not {scale!r}")
    return scale
