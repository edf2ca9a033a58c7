"""A first guess at each frame's turn and shift, by exhaustive correlation of thumbnails on the host."""

import numpy as np
from scipy import fft

from .. import kernels
from .alignment import within
from .motion import compose, invert, rotation, shift

_ANGLES = np.radians([0, -4, 4, -8, 8, -12, 12])
_RIVALS, _CLOSE = 4, 0.7
_FURTHEST = 0.35  # of the frame's size


def search(thumbnails: np.ndarray, good: np.ndarray, reference: int) -> list[dict[int, np.ndarray]]:
    """For (P, h, w) thumbnails, the rigid motions onto the reference that correlate best, to about a pixel.

    First comes each other frame's best. Then come any close runners-up, such as repeating patterns have.
    """
    shape = thumbnails.shape[1:]
    detail = thumbnails - kernels.gaussian_blur(thumbnails, 2.0)
    # Equalising the contrast keeps a cloud or a bright object from outvoting the rest of the scene.
    energy = kernels.gaussian_blur(detail * detail, 2.0)
    detail *= good / np.sqrt(energy + 0.3 * energy.mean(axis=(1, 2), keepdims=True) + 1e-20)

    centre = shift((np.array(shape) - 1) / 2)
    turns = compose(centre, rotation(_ANGLES), invert(centre))
    turned = within(kernels.warp(detail[reference], turns, shape, "linear"), turns, shape, 0)

    lags = [np.arange(-int(_FURTHEST * size), int(_FURTHEST * size) + 1) for size in shape]
    padded = [fft.next_fast_len(size + lag[-1], real=True) for size, lag in zip(shape, lags, strict=True)]
    # Over the root of the overlap, a sum of products is as many standard deviations at one lag as at another.
    overlap = np.outer(*(size - np.abs(lag) for size, lag in zip(shape, lags, strict=True))).astype(np.float32) ** 0.5
    targets = fft.rfft2(turned, padded)
    guesses: list[dict[int, np.ndarray]] = [{} for _ in range(_RIVALS)]
    for frame, spectrum in enumerate(fft.rfft2(detail, padded).conj()):
        if frame == reference:
            continue
        rows = fft.ifft(targets * spectrum, axis=1, overwrite_x=True).take(lags[0], axis=1)
        scores = fft.irfft(rows, padded[1]).take(lags[1], axis=2) / overlap
        guesses[0][frame], close = np.eye(2, 3), max(_CLOSE * scores.max(), 0)
        for rank in guesses:
            angle, row, col = np.unravel_index(scores.argmax(), scores.shape)
            if scores[angle, row, col] <= close:
                break
            rank[frame] = compose(turns[angle], shift([lags[0][row], lags[1][col]]))
            scores[:, max(row - 2, 0) : row + 3, max(col - 2, 0) : col + 3] = 0
    return guesses
