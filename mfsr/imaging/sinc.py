"""Chantas's warp: periodic sinc interpolation, as phase ramps. A rotation is three shears."""

from typing import Any

import numpy as np

from .. import kernels
from ..kernels.arguments import output, real_arrays
from ..kernels.device import Array, device_of
from .motion import rotation

_TOLERANCE = 0.05  # image pixels by which a sample may miss the nearest rigid motion's
_MOST_DEGREES = 45  # beyond this the shears alias badly


class SincWarp:
    """D W(zeta) of eq. 1: sample an image of `shape` where `motion`, (..., P, 2, 3), says.

    The shears slide the image's columns, then its rows, then its columns again. Each line slides round its own period.
    """

    def __init__(self, motion: np.ndarray, frame_shape: tuple[int, int], shape: tuple[int, int], scale: int) -> None:
        angle = _angles(motion, frame_shape, scale)[..., None]
        if any(scale * (length - 1) >= size for length, size in zip(frame_shape, shape, strict=True)):
            raise ValueError(f"the sinc warp needs frames no larger than the image: {frame_shape} x{scale} > {shape}")
        outer, inner, middle = -np.tan(angle / 2), np.sin(angle), (shape[1] - 1) / 2
        left = motion[..., 1, 2:]
        top = motion[..., 0, 2:] - outer * (left - middle)
        self._slides = (
            outer * (np.arange(shape[1]) - middle),
            left + inner * (np.arange(shape[0]) - top),
            top + outer * scale * np.arange(frame_shape[1]),
        )
        self._shape, self._turns = shape, bool(angle.any())
        self._rows, self._cols = (slice(0, scale * length, scale) for length in frame_shape)
        self._ramps: dict[Any, Array] = {}

    def sample(self, image: Array, out: Array | None = None) -> Array:
        """Frames, (..., P, h, w), of an image, (..., H, W)."""
        _, (image,) = real_arrays(image=image)
        lines = np.broadcast_to(image[..., None, :, :], (*image.shape[:-2], self._slides[0].shape[-2], *self._shape))
        if self._turns:
            lines = self._shear(lines.swapaxes(-1, -2), 0).swapaxes(-1, -2)
        lines = self._shear(lines, 1)[..., self._cols]
        frames = self._shear(lines.swapaxes(-1, -2), 2)[..., self._rows].swapaxes(-1, -2)
        return _written(frames, out)

    def spread(self, frames: Array, out: Array | None = None) -> Array:
        """The adjoint of `sample`."""
        _, (frames,) = real_arrays(frames=frames)
        lines = self._shear(_stuffed(frames.swapaxes(-1, -2), self._rows, self._shape[0]), 2, back=True)
        lines = self._shear(_stuffed(lines.swapaxes(-1, -2), self._cols, self._shape[1]), 1, back=True)
        if self._turns:
            lines = self._shear(lines.swapaxes(-1, -2), 0, back=True).swapaxes(-1, -2)
        return _written(lines.sum(axis=-3), out)

    def _shear(self, lines: Array, stage: int, back: bool = False) -> Array:
        """Read each line, along the last axis, further on by its slide."""
        device, length = device_of(lines), lines.shape[-1]
        if (key := (stage, device.name, lines.dtype)) not in self._ramps:
            slides = device.asarray(self._slides[stage][..., None, None], lines.dtype)
            phases = slides * device.asarray(2 * np.pi * np.fft.rfftfreq(length), lines.dtype)
            sines = np.sin(phases)
            sines[..., (length + 1) // 2 :] = 0  # a real line's Nyquist term is a cosine
            self._ramps[key] = np.cos(phases) + 1j * sines
        ramps = self._ramps[key]
        return kernels.spectral_product(lines[..., None, :], ramps.conj() if back else ramps)[..., 0, :]


def _angles(motion: np.ndarray, frame_shape: tuple[int, int], scale: int) -> np.ndarray:
    """Each frame's rotation, once the motion is known to be rigid."""
    linear = motion[..., :2].reshape(-1, 2, 2)
    angles = np.arctan2(linear[:, 1, 0] - linear[:, 0, 1], linear[:, 0, 0] + linear[:, 1, 1])
    misfit = (np.abs(linear - scale * rotation(angles)[..., :2]) @ frame_shape).max(axis=1)
    if (bad := (misfit > _TOLERANCE) | (np.abs(np.degrees(angles)) > _MOST_DEGREES + 1e-9)).any():
        raise ValueError(
            f"the sinc warp needs rigid motion at a whole scale, turned by at most {_MOST_DEGREES} degrees, and that "
            f"of frame {np.argmax(bad)} is not: use interpolation='lanczos3', or refine only translation and rigid"
        )
    return angles.reshape(motion.shape[:-2])


def _stuffed(lines: Array, places: slice, length: int) -> Array:
    """Lines of `length`, with `lines` at `places` and zeros between."""
    stuffed = device_of(lines).full((*lines.shape[:-1], length), 0, lines.dtype)
    stuffed[..., places] = lines
    return stuffed


def _written(values: Array, out: Array | None) -> Array:
    out = output(out, values.shape, values)
    out[...] = values
    return out
