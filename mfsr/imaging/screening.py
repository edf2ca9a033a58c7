"""What can be told of each frame before any is aligned: whether it is empty, repeated or blurred."""

from dataclasses import dataclass

import numpy as np

from .. import kernels
from ..kernels.device import Array, device_of, to_host
from .smoothing import smooth

_SIDE = 384  # of the central part in which detail is measured


@dataclass(frozen=True)
class Screening:
    """Why each frame to leave out is left out, and each frame's sharpness and share of good pixels."""

    left_out: dict[int, str]
    sharpness: np.ndarray
    coverage: np.ndarray
    twins: dict[int, int]  # a repeated frame, and the earlier one that it repeats


def screen(frames: Array, good: Array) -> Screening:
    """Compare grey frames, (P, h, w), with the usual one among them."""
    coverage = to_host(good.mean(axis=(1, 2)))
    centre = _central(_SIDE, frames.shape[1:])
    middle, present = (device_of(frames).asarray(array[:, *centre]) for array in (frames, good))
    smoothed, weights = smooth(middle, present, 0.8)
    softer, softest = kernels.gaussian_blur(smoothed, 1.0), kernels.gaussian_blur(smoothed, 2.5)
    area = to_host(weights.sum(axis=(1, 2))) + 1e-9
    fine, coarse = (
        to_host((abs(band) * weights).sum(axis=(1, 2))) / area for band in (smoothed - softer, softer - softest)
    )
    sharpness = fine / (coarse + 1e-9)

    seen = area > 0.2 * area.max()
    usual = np.quantile(coarse[seen], 0.75)
    blank = seen & (coarse < 0.1 * usual) & (usual > 1e-5)
    judged = seen & ~blank
    blurred = (
        judged
        & (area > 64)
        & (sharpness < 0.65 * np.median(sharpness[judged]))
        & (fine < 0.7 * np.median(fine[judged]))
    )
    twins = _twins(frames, good, coarse) if usual > 1e-5 else {}
    left_out = dict.fromkeys(twins, "repeated")
    for reason, which in (("blurred", blurred), ("blank", blank), ("empty", coverage == 0)):
        left_out |= dict.fromkeys(np.flatnonzero(which).tolist(), reason)
    return Screening(left_out, sharpness, coverage, twins)


def is_featureless(frame: Array, good: Array) -> bool:
    """Whether a frame is flat or white noise: then nothing can be aligned to it, and nothing needs to be."""
    centre = _central(_SIDE, frame.shape)
    weights = to_host(good[centre])
    detail = (to_host(frame[centre]) - np.average(to_host(frame[centre]), weights=weights + 1e-9)) * weights
    products = np.fft.irfft2(np.abs(np.fft.rfft2(detail)) ** 2, detail.shape)
    nearby = np.abs(np.roll(products, 2, axis=1)[:3, :5]).ravel()
    return np.sort(np.append(nearby, 0))[-2] <= (0.1 + 4 / np.sqrt(weights.sum() + 1)) * products[0, 0] + 1e-10


def _central(side: int, shape: tuple[int, ...]) -> tuple[slice, ...]:
    """The middle `side` pixels of each axis."""
    return tuple(slice(max(size - side, 0) // 2, (size + side) // 2) for size in shape)


def _twins(frames: Array, good: Array, fingerprints: np.ndarray) -> dict[int, int]:
    """A copy adds no information, and its zero difference from the original would pass for low noise."""
    twins: dict[int, int] = {}
    for frame, fingerprint in enumerate(fingerprints):
        for earlier in np.flatnonzero(np.isclose(fingerprints[:frame], fingerprint, 1e-5, 0)).tolist():
            if all((array[frame] == array[earlier]).all() for array in (frames, good)):
                twins.setdefault(frame, earlier)
                break
    return twins
