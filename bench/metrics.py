"""Scores beyond plain PSNR."""

import itertools

import numpy as np
from scipy import ndimage, optimize

from mfsr.data_gen.burst import Burst
from mfsr.data_gen.motion import sample_positions
from mfsr.data_gen.scores import overlap, psnr


def burst_overlap(burst: Burst) -> np.ndarray:
    return overlap(burst.motion, burst.frames.shape[1:3], burst.truth.shape[:2])


def motion_error(motion: np.ndarray, burst: Burst) -> float:
    """The rms distance, in frame pixels, between estimated and true positions of all pixels after the first frame."""
    scale = burst.truth.shape[0] / burst.frames.shape[1]
    error = sample_positions((motion - burst.motion)[1:], burst.frames.shape[1:3]) / scale
    return float(np.sqrt((error**2).sum(axis=1).mean()))


def psnr_after_best_blur(image: np.ndarray, truth: np.ndarray) -> float:
    """PSNR after the Gaussian blur, of up to 3 pixels, that suits ``image`` best: for a truth that is itself soft."""

    def loss(sigma: float) -> float:
        return -psnr(ndimage.gaussian_filter(image, sigma, axes=(0, 1)), truth)

    # A sampled Gaussian under 0.2 pixels does nothing, and a search that starts on that plateau would stay there.
    coarse = min(np.arange(0.2, 3, 0.1), key=loss)
    return -float(optimize.minimize_scalar(loss, bounds=(coarse - 0.1, coarse + 0.1)).fun)


def psnr_after_best_shift(image: np.ndarray, truth: np.ndarray, clear: np.ndarray, data_range: float) -> float:
    """The PROBA-V challenge's cPSNR: on clear pixels, after the best brightness offset and shift within 3 pixels."""
    inner = image[3:-3, 3:-3].astype(np.float64)
    windows = [np.s_[r : r + inner.shape[0], c : c + inner.shape[1]] for r, c in itertools.product(range(7), repeat=2)]
    return float(10 * np.log10(data_range**2 / min((truth[w] - inner)[clear[w]].var() for w in windows)))
