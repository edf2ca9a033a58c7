"""Frames as the solvers take them."""

import numpy as np

from ..kernels.device import Array, Device, device_of
from .model import ImagingModel

NO_USABLE_PIXEL = "frames have no usable pixel: all are masked, transparent, NaN or beyond float32's range"


def observed(frames: Array, good: Array | None, model: ImagingModel | None = None) -> tuple[Array, Array]:
    """Frames, (C, P, h, w), and their `good` pixels, (P, h, w), as float32. NaN and infinity become missing pixels."""
    device = device_of(frames, good)
    if model is not None and frames.shape[1:] != (expected := (len(model.motion), *model.frame_shape)):
        raise ValueError(f"for this model, frames must have shape {expected}, after any channels, not {frames.shape}")
    if good is not None and good.shape != frames.shape[1:]:
        raise ValueError(f"the mask must have shape {frames.shape[1:]}, as the frames do, not {good.shape}")
    pixels, present = cleaned(frames, good, device)
    if not present.any():
        raise ValueError(NO_USABLE_PIXEL)
    return pixels, present


def cleaned(frames: Array, good: Array | None, device: Device) -> tuple[Array, Array]:
    """`observed` without its checks, onto the `device` that holds `good`."""
    with np.errstate(over="ignore"):
        pixels = device.asarray(frames)
    present = np.isfinite(pixels).all(axis=0)
    if good is not None:
        present &= good != 0
    if not present.all():
        pixels = np.where(present, pixels, np.float32(0))
    return pixels, device.asarray(present)
