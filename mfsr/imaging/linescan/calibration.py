"""A rig's PSF, tilt, speed and offsets from a scan of a target: Klatzer, section 4.2."""

import math
from dataclasses import dataclass

import numpy as np

from ..aperture import APERTURE
from .edges import Edge, measure_edges, mtf
from .lags import correct_lags, search_lags, shared_block
from .rig import LineScanRig

_LARGEST_SIDE = 2048  # pixels over which the lags are refined


@dataclass(frozen=True)
class Blur:
    """What the edges show. Each array has an entry for each channel, and within that for (row, col)."""

    psf: np.ndarray  # (C, 2): for `psf=`, which leaves out the blur that the output itself keeps
    sigma: np.ndarray  # (C, 2): the whole blur, in sensor pixels
    mtf: np.ndarray  # (C, 2, frequencies)
    edges: tuple[int, int]
    noise: float  # beside the edges, in the frames' units
    clipped: bool  # the edges' bright sides are saturated, so they look sharper than they are


def measure_blur(frames: np.ndarray, scale: int = 2, rig: LineScanRig | None = None) -> Blur:
    """The PSF from the slanted edges in frames (C, P, h, w) of any camera. A rig supplies their shear and stretch."""
    if not np.isfinite(frames).all():
        raise ValueError("the frames hold NaN or infinity")
    linear = np.eye(2) if rig is None else rig.placement()[0, :, :2]
    found: list[list[tuple[Edge, ...]]] = []
    for axis, lying in enumerate(("level", "upright")):
        edges = [edge for frame in frames.swapaxes(0, 1)[:8] for edge in measure_edges(frame, linear, axis)]
        if not edges:
            raise ValueError(
                f"no clean edge lies 2 to 24 degrees from {lying}, 32 pixels long with 5 clear to each side; "
                "mfsr calibrate --target writes a chart that has them"
            )
        found.append(list(zip(*edges, strict=True)))
    channels = list(zip(*found, strict=True))
    # An edge's variance is that of both axes, each weighted by the square of the normal's part along it.
    shares = [[np.median([edge.normal**2 for edge in edges], axis=0) for edges in axes] for axes in channels]
    variances = [[[np.median([edge.sigma**2 for edge in edges])] for edges in axes] for axes in channels]
    variance = np.linalg.solve(shares, variances)[..., 0].clip(0)
    every = [edge for axes in channels for edges in axes for edge in edges]
    noise = float(np.median([edge.noise for edge in every]))
    return Blur(
        psf=np.sqrt((variance - (APERTURE / scale) ** 2).clip(0)),
        sigma=np.sqrt(variance),
        mtf=np.array([[mtf(list(edges)) for edges in axes] for axes in channels]),
        edges=(len(found[0][0]), len(found[1][0])),
        noise=noise,
        clipped=bool(frames.max() - np.median([edge.brightest for edge in every]) < noise),
    )


def measure_geometry(frames: np.ndarray, rig: LineScanRig) -> LineScanRig:
    """`rig` with the tilt, step and offsets that frames (C, lines, h, w) show. Only its spacing is taken as known.

    The lags give the tilt against the transport, and the step, as long as the lines lie squarely behind one another.
    """
    lags = search_lags(frames, abs(rig.spacing / rig.step)) if frames.shape[1] > 1 else None
    if lags is None:
        raise ValueError(
            "the lines' images cannot be matched: scan something with irregular detail, such as the chart that "
            "mfsr calibrate --target writes, with two or more lines"
        )
    steps = np.diff(lags, axis=0)
    for line, step in enumerate(steps):
        pair = np.array([(0, 0), step])
        if block := shared_block(frames.shape[2:], pair):
            rows, cols = (_middle(part) for part in block)
            correction = correct_lags(frames[:, line : line + 2], pair, (rows, cols))
            step += correction.value if correction else 0
    lags[1:] = np.cumsum(steps, axis=0)
    down, across = np.polyfit(np.arange(len(lags)), lags, 1)[0]
    if np.abs(steps[:, 0] - down).max() > 0.5 * abs(down) or abs(down) < 0.5:
        moves = ", ".join(f"{step:z.2f}" for step in steps[:, 0])
        raise ValueError(
            f"from line to line the images move by {moves} read-outs: these are not a rig's lines in order"
        )
    tilt = math.atan(-across / rig.spacing)
    rig = rig.replace(lines=len(lags), tilt=math.degrees(tilt), step=rig.spacing / (down * math.cos(tilt)), offsets=())
    return rig.replace(offsets=((lags - rig.lags()) @ rig.placement()[0, :, :2].T).round(4) + 0.0)


def _middle(part: slice) -> slice:
    cut = max(0, part.stop - part.start - _LARGEST_SIDE) // 2
    return slice(part.start + cut, part.stop - cut)
