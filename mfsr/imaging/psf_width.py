"""The width of an unknown PSF, read from the frames' strongest edges.

The frames fit any width equally well, so only what sharp scenes look like can tell: a small network, fitted on
simulated frames by `python -m bench.fit_psf_width`, looks at each edge and pools those that it finds telling.
"""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .. import kernels

WEIGHTS = Path(__file__).with_suffix(".npz")
PATCH = 9
OUTPUT_BLUR = 0.41  # output pixels: the blur that a sharp image keeps, and which is no part of the PSF
NARROWEST, WIDEST = 0.15, 1.2  # frame pixels

_FALLBACK = 0.4  # for frames too small to hold a patch
_PATCHES_A_FRAME = 96
_CELL = 3


def estimate_psf_width(frames: np.ndarray, good: np.ndarray, scale: int) -> float:
    """The sigma, in frame pixels, of the Gaussian PSF of a few grey frames, (P, h, w), on the host."""
    patches = edge_patches(frames, good, _PATCHES_A_FRAME * len(frames))
    if not len(patches):
        return _FALLBACK
    whole = math.exp(log_width(_weights(), patches, np))
    return round(min(math.sqrt(max(whole**2 - (OUTPUT_BLUR / scale) ** 2, NARROWEST**2)), WIDEST), 3)


def edge_patches(frames: np.ndarray, good: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` rows: a standardised patch about a strong edge, all turned one way, then its relative strength."""
    half = PATCH // 2
    cells = [(size - 2 * half) // _CELL for size in frames.shape[1:]]
    if min(cells) < 1:
        return np.empty((0, PATCH * PATCH + 1), np.float32)
    down, across = np.gradient(kernels.gaussian_blur(frames, 0.8), axis=(1, 2))
    strength = down * down + across * across
    if not good.all():
        strength *= kernels.gaussian_blur(np.float32(good < 1), 1e3, radius=half) == 0
    inner = strength[:, half : half + _CELL * cells[0], half : half + _CELL * cells[1]]
    inner = inner.reshape(-1, cells[0], _CELL, cells[1], _CELL).swapaxes(2, 3).reshape(-1, _CELL * _CELL)
    place = inner.argmax(axis=1)
    peaks = inner[np.arange(len(inner)), place]
    chosen = np.argsort(-peaks)[: min(count, np.count_nonzero(peaks))]
    frame, top, left = np.unravel_index(chosen, (len(frames), *cells))
    top, left = _CELL * top + place[chosen] // _CELL, _CELL * left + place[chosen] % _CELL

    patches = sliding_window_view(frames, (PATCH, PATCH), axis=(1, 2))[frame, top, left]
    dy, dx = (slope[frame, top + half, left + half, None, None] for slope in (down, across))
    patches = np.where(dy < 0, patches[:, ::-1], patches)
    patches = np.where(dx < 0, patches[:, :, ::-1], patches)
    patches = np.where(np.abs(dy) > np.abs(dx), patches.swapaxes(1, 2), patches).reshape(-1, PATCH * PATCH)
    patches -= patches.mean(axis=1, keepdims=True)
    patches /= patches.std(axis=1, keepdims=True) + 1e-20
    return np.column_stack([patches, 0.5 * np.log(peaks[chosen] / peaks.max())])


def log_width(weights: Mapping[str, Any], patches: Any, arrays: Any) -> Any:
    """The network: the logarithm of the whole blur's sigma from (..., N, 82) patches. `arrays` is NumPy or PyTorch."""

    def layer(name: str, values: Any) -> Any:
        return values @ weights[name][:-1] + weights[name][-1]

    features = layer("second", layer("first", patches).clip(min=0)).clip(min=0)
    votes = layer("votes", features)
    attention = arrays.exp(4 * arrays.tanh(votes[..., :1]))
    pooled = (attention * votes[..., 1:]).sum(-2) / attention.sum(-2)
    return layer("width", layer("pooled", pooled).clip(min=0))[..., 0]


@cache
def _weights() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}
