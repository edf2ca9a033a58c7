"""The units and colour axes that estimation works in, whatever the frames' own."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.arguments import output
from ..kernels.device import Array, device_of, to_host
from ..kernels.estimation.colour import mix_channels
from .blur import Blur
from .psf import PSF

_SAMPLES = 12_000
_COARSEST = 0.1  # units of contrast: fewer levels than that rounding gives are the scene's own
_FURTHEST = 1e6  # units of contrast; anything beyond is an outlier already, and its square must fit float32


class Basis:
    """Maps frames, (C, P, h, w), to about zero mean and unit contrast, on colour axes that decorrelate their detail.

    The first axis carries most of the detail. The axes are orthonormal, so white noise stays white.
    `roughness` is a robust estimate of the noise on each axis, in the new units; fine detail makes it too high.
    `rounding` is the noise that frame `reference` has from being quantised, and `dark` the first axis's usual least.
    """

    def __init__(self, frames: Array, good: Array, reference: int = 0) -> None:
        step = max(2, round(math.sqrt(good.size / _SAMPLES)))
        # The corners of a sparse set of 2x2 blocks, (4, C, n). Frames of one row or column repeat it.
        rows, cols = ([slice(0, max(n - 1, 1), step), slice(min(n - 1, 1), n, step)] for n in good.shape[1:])
        present = np.stack([to_host(good[:, r, c]).ravel() > 0 for r in rows for c in cols])
        corners = np.stack([to_host(frames[..., r, c]).reshape(len(frames), -1) for r in rows for c in cols])
        whole = present.all(axis=0)
        values = corners[0].compress(present[0], axis=1) if present[0].any() else to_host(frames[:, good > 0])
        low, self.level, high = _quantiles(values, [0.01, 0.5, 0.99])
        self.unit = float((high - low).max()) / 4 or self._from_extremes(frames, good)

        corners = (corners if whole.all() else corners.compress(whole, axis=2)) - self.level[:, None]
        corners /= self.unit
        np.clip(corners, -10, 10, out=corners)
        edges = corners[0] - corners[3]
        axes = np.linalg.eigh(edges @ edges.T + 1e-6)[1].T[::-1]
        self.axes = axes * np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)
        checks = np.abs(self.axes @ (corners[0] - corners[1] - corners[2] + corners[3])) / 2
        checks = checks.compress(checks.any(axis=0), axis=1)  # a block that is clipped flat says nothing of the noise
        self.roughness = _quantiles(checks, [0.5])[0] / 0.6745 if checks.size else np.zeros(len(frames))
        self.dark = float(self.axes[0] @ (low - self.level)) / self.unit
        steps = np.diff(np.unique(to_host(frames[0, reference, ::step])))
        self.rounding = min(float(steps.min()) / self.unit / math.sqrt(12), _COARSEST) if len(steps) > 1 else 0.0

    def _from_extremes(self, frames: Array, good: Array) -> float:
        """The unit for frames that are flat, or all but flat."""
        furthest = max(
            float((abs(plane - level) * good).max()) for plane, level in zip(frames, self.level.tolist(), strict=True)
        )
        return furthest / 10 or 1e-4 * float(np.abs(self.level).max()) or 1.0

    def into(self, frames: Array, channels: int | None = None) -> Array:
        """The frames in this basis: their first `channels`, or all."""
        return _mixed(frames, self.axes[:channels] / self.unit, self.level, 0, _FURTHEST)

    def back(self, image: Array) -> Array:
        return _mixed(image, self.axes.T * self.unit, 0, self.level)

    def deviation(self, variance: Array) -> Array:
        """The standard deviation in the frames' own units and channels, for independent `variance`s on each axis."""
        return np.sqrt(_mixed(variance, self.axes.T**2)) * self.unit

    def psf(self, psf: PSF) -> PSF:
        """The same blur, for images in this basis."""
        return psf if len(psf.kernels(1)) == 1 else _MixedPSF(psf, self.axes)


def _quantiles(rows: np.ndarray, shares: list[float]) -> np.ndarray:
    """(shares, rows), in float64. NumPy sorts with vector instructions, and so faster than it finds quantiles."""
    ranked = np.sort(rows)
    places = np.multiply(shares, ranked.shape[1] - 1)
    return (ranked[:, np.floor(places).astype(int)].T.astype(np.float64) + ranked[:, np.ceil(places).astype(int)].T) / 2


@dataclass(frozen=True, eq=False)
class _MixedPSF(PSF):
    """A PSF for each of the camera's channels, seen from other colour axes."""

    own: PSF
    axes: np.ndarray

    def kernels(self, scale: float) -> list[np.ndarray]:
        return self.own.kernels(scale)

    def on_grid(self, scale: float, spline: bool = False) -> Blur:
        return _MixedBlur(None, self.own.on_grid(scale, spline).even, self.axes)


@dataclass(frozen=True, eq=False)
class _MixedBlur(Blur):
    axes: np.ndarray

    def _filtered(self, image: Array, boundary: str, out: Array | None = None) -> Array:
        own = super()._filtered(_mixed(image.swapaxes(0, -3), self.axes.T).swapaxes(0, -3), boundary)
        out = output(out, image.shape, image)
        out[...] = _mixed(own.swapaxes(0, -3), self.axes).swapaxes(0, -3)
        return out


def _mixed(array: Array, matrix: np.ndarray, before: Any = 0, after: Any = 0, limit: float = math.inf) -> Array:
    """matrix (array - before) + after, along the first axis."""
    device = device_of(array)
    source = device.asarray(array).reshape(len(array), -1, array.shape[-1])
    out = device.empty((len(matrix), *source.shape[1:]))
    levels = (
        device.asarray(np.broadcast_to(level, count)) for level, count in ((before, len(array)), (after, len(matrix)))
    )
    mix_channels(out, source, device.asarray(matrix), *levels, np.float32(limit))
    return out.reshape(len(matrix), *array.shape[1:])
