"""From a rig and its lines' images to what a solver needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...kernels.device import Array, device_of
from ..psf import GaussianPSF
from .rig import LineScanRig, as_rig
from .transport import Transport, measure_transport


@dataclass(frozen=True)
class Scan:
    """Frames (C, P, h, w), and their motion onto an upright image of `shape` that all lines cover.

    Some samples fall outside that image. `noise` is the rig's, as a fraction of white. Where the speed drifted,
    `motion` is that of the mean speed, and `drift` holds the output rows to add to it at each read-out.
    """

    frames: Array
    motion: np.ndarray
    psf: GaussianPSF
    shape: tuple[int, int]
    scale: int
    noise: float
    blur_after_sampling: bool
    notes: list[str]
    drift: np.ndarray | None = None


def prepare_scan(rig: Any, frames: Array, scale: int | None = None, refine: bool = True) -> Scan:
    """Lay out a scan. `frames` is (C, lines, h, w), or (C, 1, lines * h, w) with each read-out's lines in turn.

    The first may also be `Frames`, of which only a band at a time is read.
    With `refine` the lines' offsets are measured along the scan, and frames that contradict the rig are an error.
    """
    rig = as_rig(rig)
    frames = lines_of(rig, frames)
    channels, _, _, cols = frames.shape
    rig.geometry(frames.shape[2:], scale)  # refuses a scan that is too short, before any work

    transport = measure_transport(rig, frames) if refine else Transport(rig, None, [])
    psf, notes, scale = rig.psf, list(transport.notes), scale or rig.scale
    if len(psf.sigma) not in (1, channels):
        psf = GaussianPSF((psf.sigma[1],))
        notes.append("The frames are grey, so the rig's green PSF was used")
    if cols > rig.width:
        notes.append(f"The frames are {cols} pixels wide, but the rig's lines have {rig.width}: are they transposed?")
    motion, shape = transport.rig.geometry(frames.shape[2:], scale)
    drift = None if transport.drift is None else scale * transport.drift
    return Scan(frames, motion, psf, shape, scale, rig.noise, rig.blur_after_sampling, notes, drift)


def lines_of(rig: LineScanRig, frames: Array) -> Array:
    """`frames` as (C, lines, h, w), from that or from one interleaved image."""
    if frames.ndim != 4:
        raise ValueError(f"frames must be (C, P, h, w), not {frames.shape}")
    channels, count, rows, cols = frames.shape
    if interleaving(rig, count, rows) > 1:
        frames = device_of(frames).asarray(frames.reshape(channels, -1, rig.lines, cols).swapaxes(1, 2))
    return frames


def interleaving(rig: LineScanRig, count: int, rows: int) -> int:
    """How many of the rig's lines each of `count` images of `rows` holds: one, or all in turn."""
    if count == rig.lines:
        return 1
    if count != 1:
        raise ValueError(f"rig {rig.name} has {rig.lines} lines: give that many frames or one interleaved, not {count}")
    if rows % rig.lines:
        raise ValueError(f"one image is taken as {rig.lines} lines interleaved, but {rows} rows do not divide so")
    return rig.lines
