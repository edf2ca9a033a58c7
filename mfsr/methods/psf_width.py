"""The width of an unknown PSF, read from the strongest edges of the fused frames.

The frames fit any width equally well, so only what sharp scenes look like can tell: a small network, fitted on
simulated bursts by `python -m bench.fit_psf_width`, looks at each edge and pools those that it finds telling.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .. import kernels
from ..imaging.basis import Basis
from ..imaging.grid import Grid
from ..imaging.model import ImagingModel
from ..imaging.motion import coarsened, diversity
from ..imaging.tiles import part_of
from ..kernels.device import Array, device_of, to_host
from .vb import VBSolver

WEIGHTS = Path(__file__).with_suffix(".npz")
PATCH = 13  # pixels of the fused image, which has two to a frame pixel
INPUTS = PATCH * PATCH + 3

_OUTPUT_BLUR = 0.39  # output pixels: the blur that a sharp image keeps, and which is no part of the PSF
_CAUTION = 0.96  # too wide a PSF rings, and too narrow a one is merely soft
_NARROWEST, _FALLBACK = 0.24, 0.4  # frame pixels; the second is for frames that show nothing
_WIDEST = (2.15, 2.45), (0.5, 1.2)  # by peakedness: without edges, softness is no evidence of a wide PSF
_SOUND = 0.9  # of a good frame's agreement
_FRAMES, _SIDE, _PATCHES, _CELL = 12, 320, 400, 3


def estimate_psf_width(model: ImagingModel, frames: Array, good: Array, reference: int) -> float:
    """The sigma, in frame pixels, of the Gaussian PSF of frames, (C, P, h, w), whose motion is the `model`'s."""
    fused = fuse(model, frames, good, reference)
    if fused is None or not len(patches := fused.patches(_PATCHES)):
        return _FALLBACK
    squared = _CAUTION**2 * (math.exp(2 * log_width(_weights(), patches, np)) - (_OUTPUT_BLUR / model.scale) ** 2)
    widest = float(np.interp(fused.peakedness(), *_WIDEST))
    return round(min(math.sqrt(max(squared, _NARROWEST**2)), widest), 3)


@dataclass(frozen=True)
class Fused:
    """Frames fused at x2 with no deblurring: the image, the noise left in it, and the frames' `diversity`."""

    image: np.ndarray
    noise: float
    diversity: float

    def patches(self, count: int) -> np.ndarray:
        """The network's input, (at most `count`, INPUTS)."""
        patches, contrast = _edge_patches(self.image, count)
        strength = np.log(contrast / contrast.max(initial=1e-20))
        clarity = np.log(contrast / self.noise).clip(-2, 8) / 2 - 1.5
        spread = np.full(len(patches), 2 * self.diversity - 1)
        return np.column_stack([patches, strength, clarity, spread]).astype(np.float32)

    def peakedness(self) -> float:
        """The slopes' fourth moment over their second squared: 2 for smoothed noise, and more where there are edges.

        Dense print is no more peaked than noise, but has two levels, so a low kurtosis of the values counts too.
        """
        smooth = kernels.gaussian_blur(self.image, 1.0).astype(np.float64)
        slopes, values = (
            np.mean(x**2) / np.mean(x) ** 2
            for x in (np.square(np.gradient(smooth)).sum(0), (smooth - smooth.mean()) ** 2)
        )
        return float(slopes + 3 * max(2.3 - values, 0))


def fuse(model: ImagingModel, frames: Array, good: Array, reference: int) -> Fused | None:
    """Fuse the most detailed part of the frames nearest to the reference, if there is enough of it."""
    chosen = nearest_frames(len(good), reference)
    motion = coarsened(model.motion[chosen], model.scale / 2)
    rows, cols = (-(-2 * size // model.scale) for size in model.shape)
    whole = ImagingModel(motion, model.frame_shape, 0, (rows, cols), scale=2)
    tile = part_of(whole, most_detailed(whole, frames[:, reference].sum(axis=0), good[reference]))
    frames, good = tile.cut(frames, chosen), Grid(tile.model).keep(tile.cut(good, chosen))
    if min(tile.model.shape) < PATCH + _CELL or not good.any():
        return None
    solver, grey = VBSolver(tile.model, "sar", rounds=1), Basis(frames, good).into(frames, 1)[0]
    estimate = solver.solve(grey, good)
    # Bad frames and pixels have blurred that first fusion before they were found out.
    sound = estimate.agreement >= _SOUND * np.quantile(estimate.agreement, 0.75)
    kept = good * (estimate.samples()[1] > 0.1) * device_of(good).asarray(sound[:, None, None])
    if 0 < float(kept.sum()) < 0.997 * float(good.sum()):
        estimate = solver.solve(grey, kept)
    return Fused(to_host(estimate.image), estimate.noise / math.sqrt(len(chosen)), diversity(motion, (rows, cols)))


def nearest_frames(count: int, reference: int) -> list[int]:
    """The frames that are looked at, from the reference outwards."""
    return np.argsort(np.abs(np.arange(count) - reference), kind="stable")[:_FRAMES].tolist()


def most_detailed(model: ImagingModel, frame: Array, good: Array) -> tuple[slice, slice]:
    """A window of the output about the part of the first frame that has the most edges."""
    centre, side = np.zeros(2), _SIDE * model.scale // 2
    if max(model.shape) > side and min(frame.shape) > 2:
        step = max(1, max(frame.shape) // 256)
        there, down, across = (
            np.s_[r : r - 1 or None : step, c : c - 1 or None : step] for r, c in ((0, 0), (1, 0), (0, 1))
        )
        slopes = sum(abs(frame[near] - frame[there]) * good[near] for near in (down, across)) * good[there]
        detail = kernels.gaussian_blur(to_host(slopes), _SIDE / (8 * step))
        centre = model.motion[0] @ (*(step * np.array(np.unravel_index(detail.argmax(), detail.shape))), 1)
    top, left = np.clip(centre - side / 2, 0, np.maximum(np.array(model.shape) - side, 0)).astype(int).tolist()
    return slice(top, min(top + side, model.shape[0])), slice(left, min(left + side, model.shape[1]))


def _edge_patches(image: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Standardised patches about the strongest edges, all turned one way, and the contrast that each had."""
    half, (rows, cols) = PATCH // 2, ((size - PATCH + 1) // _CELL for size in image.shape)
    down, across = np.gradient(kernels.gaussian_blur(image, 1.0))
    strength = (down * down + across * across)[half : half + _CELL * rows, half : half + _CELL * cols]
    cells = strength.reshape(rows, _CELL, cols, _CELL).swapaxes(1, 2).reshape(rows * cols, -1)
    peaks = cells.max(axis=1)
    chosen = np.argsort(-peaks)[: min(count, np.count_nonzero(peaks > 1e-8))]
    top, left = _CELL * np.array(np.divmod(chosen, cols)) + np.divmod(cells[chosen].argmax(axis=1), _CELL)

    patches = sliding_window_view(image, (PATCH, PATCH))[top, left]
    dy, dx = (slope[top + half, left + half, None, None] for slope in (down, across))
    patches = np.where(dy < 0, patches[:, ::-1], patches)
    patches = np.where(dx < 0, patches[:, :, ::-1], patches)
    patches = np.where(np.abs(dy) > np.abs(dx), patches.swapaxes(1, 2), patches).reshape(-1, PATCH * PATCH)
    patches -= patches.mean(axis=1, keepdims=True)
    contrast = np.sqrt((patches * patches).mean(axis=1))
    return patches / contrast[:, None], contrast


def log_width(weights: Mapping[str, Any], patches: Any, arrays: Any) -> Any:
    """The network: the log of the whole blur's sigma from (..., N, INPUTS) patches. `arrays` is NumPy or PyTorch."""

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
