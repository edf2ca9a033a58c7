"""STScI's drizzle."""

import numpy as np
from drizzle.resample import Drizzle

from mfsr.data_gen.motion import sample_positions


def run_drizzle(
    frames: np.ndarray, mask: np.ndarray, motion: np.ndarray, shape: tuple[int, int], pixfrac: float
) -> np.ndarray:
    """Drizzle the good pixels of grey frames, each first brought to the first frame's mean as by sky subtraction."""
    levels = np.mean(frames, axis=(1, 2), where=mask.all(axis=0))
    drizzle = Drizzle(out_shape=shape, fillval=levels[0], disable_ctx=True)
    positions = sample_positions(motion, frames.shape[1:3])
    for frame, good, level, (rows, cols) in zip(frames, mask, levels, positions, strict=True):
        drizzle.add_image(
            (frame - level + levels[0]).astype(np.float32),
            exptime=1.0,
            pixmap=np.dstack([cols, rows]),
            weight_map=good.astype(np.float32),
            pixfrac=pixfrac,
        )
    return drizzle.out_img
