"""From a rig and its lines' images to what a solver needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np

from ...kernels.device import Array, device_of
from ..motion import compose, corners, invert, shift
from ..psf import GaussianPSF
from .rig import LineScanRig, as_rig
from .transport import Transport, measure_transport

Solve = Callable[[Array, np.ndarray, tuple[int, int]], Array]

_BEND = 0.06  # frame pixels by which the true path may leave a tile's straight one
_BLEND = 4  # frame pixels to each side of a seam over which tiles are blended
_SHORTEST = 24  # frame pixels of a tile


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
    if count == 1 and rig.lines > 1:
        if rows % rig.lines:
            raise ValueError(f"one image is taken as {rig.lines} lines interleaved, but {rows} rows do not divide so")
        frames = device_of(frames).asarray(frames.reshape(channels, -1, rig.lines, cols).swapaxes(1, 2))
    elif count != rig.lines:
        raise ValueError(f"rig {rig.name} has {rig.lines} lines: give that many frames or one interleaved, not {count}")
    return frames


def solve_scan(scan: Scan, solve: Solve) -> Array:
    """Call `solve(frames, motion, shape)`, which gives (..., *shape), and return an array that ends in `scan.shape`.

    At a steady speed that is one call. A drifting scan is cut into tiles in which the speed is as good as steady, and
    their results are blended. So estimate what `solve` needs, such as the noise, beforehand.
    """
    if scan.drift is None:
        return solve(scan.frames, scan.motion, scan.shape)
    bend = np.abs(np.diff(scan.drift, 2)).max() / scan.scale
    height = max(_SHORTEST, math.sqrt(12 * _BEND / max(bend, 1e-12)))
    # A tile spans more read-outs the wider it is, because of the shear.
    width = max(_SHORTEST, height / 4 * scan.scale / max(abs(scan.motion[0, 0, 1]), 1e-6))
    device, image = device_of(scan.frames), None
    cuts = (_cuts(size, side, scan.scale) for size, side in zip(scan.shape, (height, width), strict=True))
    for (rows, down), (cols, across) in product(*cuts):
        shape = len(down), len(across)
        tile = solve(*_tile(scan, scan.drift, (rows.start, cols.start), shape), shape)
        if image is None:
            image = device.full((*tile.shape[:-2], *scan.shape), 0, tile.dtype)
        image[..., rows, cols] += tile * device.asarray(np.outer(down, across))
    return image


def _cuts(size: int, side: float, scale: int) -> list[tuple[slice, np.ndarray]]:
    """Overlapping ranges of about `side` frame pixels, with weights that add up to 1."""
    seams = np.linspace(0, size, max(1, round(size / (side * scale))) + 1, dtype=int)
    half, cuts = _BLEND * scale, []
    for first, last in pairwise(seams):
        place = np.arange(max(0, first - half), min(size, last + half))
        rise, fall = (np.clip((place + 0.5 - seam) / (2 * half) + 0.5, 0, 1) for seam in (first, last))
        weight = np.sin(np.pi / 2 * (np.maximum(rise, first == 0) - fall * (last < size))) ** 2
        cuts.append((slice(place[0], place[-1] + 1), weight))
    return cuts


def _tile(scan: Scan, drift: np.ndarray, corner: tuple[int, int], shape: tuple[int, int]) -> tuple[Array, np.ndarray]:
    """The part of each frame that sees a tile, and the straight motion that fits it best."""
    motion, read_outs = compose(shift(np.negative(corner)), scan.motion), np.arange(len(drift))
    seen = corners(invert(motion), shape)
    seen[:, 0] = np.interp(seen[:, 0], read_outs + drift / motion[0, 0, 0], read_outs)
    margin = math.ceil(2 + 2 * np.max(scan.psf.sigma))
    size = np.minimum(np.ceil(np.ptp(seen, axis=2).max(axis=0)).astype(int) + 2 * margin + 1, scan.frames.shape[2:])
    starts = np.clip(seen.min(axis=2).astype(int) - margin, 0, scan.frames.shape[2:] - size)
    frames = device_of(scan.frames).empty((*scan.frames.shape[:2], *size.tolist()))
    motion = compose(motion, shift(starts))
    for line, (top, left) in enumerate(starts):
        frames[:, line] = scan.frames[:, line, top : top + size[0], left : left + size[1]]
        motion[line, 0, [0, 2]] += np.polyfit(np.arange(size[0]), drift[top : top + size[0]], 1)
    return frames, motion
