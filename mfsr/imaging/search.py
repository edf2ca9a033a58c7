"""A first guess at each frame's turn and shift, by exhaustive correlation of thumbnails on the host."""

import numpy as np
from scipy import fft

from .. import kernels
from .motion import compose, invert, rotation, shift

_ANGLES = np.radians([0, -4, 4, -8, 8, -12, 12])
_FURTHEST = 0.35  # of the frame's size


def search(thumbnails: np.ndarray, good: np.ndarray, reference: int) -> np.ndarray:
    """For (P, h, w) thumbnails, the rigid motion onto the reference that correlates best, to about a pixel."""
    shape = thumbnails.shape[1:]
    detail = thumbnails - kernels.gaussian_blur(thumbnails, 2.0)
    # Equalising the contrast keeps a cloud or a bright object from outvoting the rest of the scene.
    energy = kernels.gaussian_blur(detail * detail, 2.0)
    detail *= good / np.sqrt(energy + 0.3 * energy.mean(axis=(1, 2), keepdims=True) + 1e-20)

    centre = shift((np.array(shape) - 1) / 2)
    turns = compose(centre, rotation(_ANGLES), invert(centre))
    turned = kernels.warp(detail[reference], turns, shape, "linear")
    positions = turns @ np.concatenate([np.indices(shape), np.ones((1, *shape))]).reshape(3, -1)
    turned *= ((positions > -1) & (positions < np.array(shape)[:, None])).all(axis=1).reshape(turned.shape)

    lags = [np.arange(-int(_FURTHEST * size), int(_FURTHEST * size) + 1) for size in shape]
    padded = [fft.next_fast_len(size + lag[-1], real=True) for size, lag in zip(shape, lags, strict=True)]
    # Over the root of the overlap, a sum of products is as many standard deviations at one lag as at another.
    overlap = np.outer(*(size - np.abs(lag) for size, lag in zip(shape, lags, strict=True))) ** 0.5
    targets = fft.rfft2(turned, padded)
    motion = []
    for spectrum in fft.rfft2(detail, padded):
        scores = fft.irfft2(targets * spectrum.conj(), padded)[:, lags[0][:, None], lags[1]] / overlap
        angle, row, col = np.unravel_index(scores.argmax(), scores.shape)
        motion.append(compose(turns[angle], shift([lags[0][row], lags[1][col]])) if scores.any() else shift([0, 0]))
    return np.array(motion)
