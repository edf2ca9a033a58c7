"""The tilt and speed at which a sensor's lines sample most evenly: Klatzer, section 4.1."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import spatial

from .rig import LineScanRig

SLACK = 0.15
"""Within the tolerances, the largest gap is at most this much wider than at its best."""

_REACH = 3  # pixels around the origin that are sampled to find the gaps


@dataclass(frozen=True)
class Design:
    """A rig, its largest gap in sensor pixels, and the (lowest, highest) tilt and step that keep the gap near that."""

    rig: LineScanRig
    gap: float
    tilts: tuple[float, float]
    steps: tuple[float, float]


def design_rig(lines: int = 4, spacing: float = 8, scale: int = 2) -> Design:
    """Choose the lags between lines, in whole L-ths of a pixel, whose lattice has the smallest gaps.

    Among equals, it takes the smallest tilt, and the fastest transport of at most about a pixel per read-out.
    """
    plain = LineScanRig(lines=lines, spacing=spacing, scale=scale, tilt=0, step=1, name=f"{lines}-lines-x{scale}")
    if lines < 2 or spacing < 1:
        raise ValueError(f"a design needs at least 2 lines, at least 1 pixel apart, not {lines} at {spacing}")

    def merit(lag: tuple[float, float]) -> tuple[float, ...]:
        lattice = (np.arange(lines)[:, None] * lag % 1)[:, None] + _pixels()
        return round(_largest_gap(lattice.reshape(-1, 2)), 6), lag[1], lag[0]

    downs = [spacing + round(part / lines - spacing, 9) % 1 for part in range(lines)]
    down, across = min(product(downs, np.arange(1, lines // 2 + 1) / lines), key=merit)
    tilt = math.atan(across / spacing)
    rig = plain.replace(tilt=math.degrees(tilt), step=spacing / (down * math.cos(tilt)))
    # Half a pixel of lag from line to line is the furthest that the pattern can be from itself.
    tilts = _tolerance(rig, "tilt", math.degrees(0.5 / spacing))
    return Design(rig, largest_gap(rig), tilts, _tolerance(rig, "step", rig.step * 0.5 / down))


def sample_points(rig: LineScanRig, reach: int = _REACH) -> np.ndarray:
    """Where each line samples the object within about `reach` pixels of the origin: (lines, n, 2)."""
    return (rig.lags()[:, None] % 1 + _pixels(reach)) @ rig.placement()[0, :, :2].T


def largest_gap(rig: LineScanRig) -> float:
    """The furthest that a point of the object can be from its nearest sample, in sensor pixels."""
    return _largest_gap(sample_points(rig).reshape(-1, 2))


def _pixels(reach: int = _REACH) -> np.ndarray:
    return np.indices((2 * reach, 2 * reach)).reshape(2, -1).T - reach


def _largest_gap(points: np.ndarray) -> float:
    corners = spatial.Voronoi(points).vertices
    return float(spatial.KDTree(points).query(corners[(np.abs(corners) < 1).all(axis=1)])[0].max())


def _tolerance(rig: LineScanRig, key: str, span: float) -> tuple[float, float]:
    """How far one parameter can go each way before the gap outgrows the slack."""
    allowed, ends = (1 + SLACK) * largest_gap(rig), []
    for sign in (-1, 1):
        value = getattr(rig, key)
        for trial in value + sign * np.geomspace(span / 2000, span, 400):
            if largest_gap(rig.replace(**{key: trial})) > allowed:
                break
            value = float(trial)
        ends.append(value)
    return ends[0], ends[1]
