"""What the transport really did: the rig checked against a scan, and its speed measured along it."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ...kernels.device import Array
from .lags import Correction, correct_lags, search_lags, shared_block
from .rig import LineScanRig

_BAND = 64  # read-outs that give one measurement of the speed; bands overlap by half
_SPEED_LIMIT = 0.1  # a larger error means another rig
_NEGLIGIBLE = np.array([0.01, 0.02])  # pixels from line to line: a smaller correction is no better than the rig
_WANDER = 0.05  # pixels by which the lag is expected to change from one band to the next


@dataclass(frozen=True)
class Transport:
    """The rig at its measured mean speed, and how far ahead of that the object was at each read-out, in pixels."""

    rig: LineScanRig
    drift: np.ndarray | None
    notes: list[str]


def measure_transport(rig: LineScanRig, frames: Array) -> Transport:
    """Measure the speed along a scan, (C, P, h, w). Raises if the frames contradict the rig."""
    nominal = rig.lags()
    per_line = nominal[-1] / max(rig.lines - 1, 1)
    if abs(per_line[0]) < 1:
        return Transport(rig, None, [])
    if rig.blur_after_sampling:
        return Transport(
            rig, None, ["Frames blurred after sampling alias too much to match; the rig's offsets were kept"]
        )
    start = np.zeros(2)
    if (found := search_lags(frames, abs(per_line[0]))) is not None:
        check_lags(rig, found)
        start = (found - nominal)[-1] / (rig.lines - 1)

    times, fits = _bands(frames, nominal, start)
    values, weights = np.zeros((2, len(fits), 2))
    for band, fit in enumerate(fits):
        if fit and (np.abs(fit.value) < _tolerance(per_line)).all():
            values[band], weights[band] = fit.value, 1 / (fit.error**2 + (_NEGLIGIBLE / 5) ** 2)
    if not weights.any():
        return Transport(rig, None, ["The scan is too blank, short or periodic to check; the rig's offsets were kept"])
    mean = np.average(values, axis=0, weights=weights)
    # Aliasing pulls a lag of a quarter pixel towards none, by up to the MTF at the sampling frequency.
    pull = np.array([0, np.exp(-2 * (np.pi * np.min(rig.psf.sigma, axis=0)[1]) ** 2)])
    mean *= np.abs(mean) > np.maximum(np.maximum(_NEGLIGIBLE, pull), 4 / np.sqrt(weights.sum(axis=0)))

    notes = []
    if mean[1]:
        along_line = np.outer(np.arange(rig.lines) * mean[1], rig.placement()[0, :, 1])
        rig = rig.replace(offsets=along_line + (rig.offsets or 0))
        notes.append(f"Each line lay {mean[1]:+.3f} pixels further across than the rig says; consider mfsr calibrate")
    excess = np.abs(values[:, 0] - mean[0]) - 2 * _NEGLIGIBLE[0]
    if not (excess * np.sqrt(weights[:, 0]) > 3).sum() > 1:
        speed = per_line[0] / (per_line[0] + mean[0])
        notes += [f"The transport ran at {speed:.2%} of the rig's speed"] if mean[0] else []
        return Transport(rig.replace(step=rig.step * speed), None, notes)

    read_outs = np.arange(frames.shape[2])
    speeds = np.interp(read_outs, times, per_line[0] / (per_line[0] + _smoothed(values[:, 0], weights[:, 0])))
    travel = np.concatenate([[0], np.cumsum(speeds[1:] + speeds[:-1]) / 2])
    speed = travel[-1] / read_outs[-1]
    notes.append(f"The transport's speed drifted between {speeds.min():.2%} and {speeds.max():.2%} of the rig's")
    return Transport(rig.replace(step=rig.step * speed), rig.step * (travel - speed * read_outs), notes)


def check_lags(rig: LineScanRig, lags: np.ndarray) -> None:
    """Raise unless measured `lags` are the rig's, give or take an error of speed. It names the likely cause."""
    seen = np.diff(lags, axis=0)

    def explains(candidate: LineScanRig) -> bool:
        expected = np.diff(candidate.lags(), axis=0)
        return bool((np.abs(seen - expected) < _tolerance(expected)).all())

    if explains(rig):
        return
    causes = {
        "step": "the transport ran in the other direction",
        "spacing": "the lines are in the reverse order",
        "tilt": "the sensor is tilted the other way",
    }
    for key, cause in causes.items():
        if explains(rig.replace(**{key: -getattr(rig, key)}, offsets=())):
            raise ValueError(
                f"the frames contradict rig {rig.name}: {cause}. If so, set its {key} to {-getattr(rig, key):g}"
            )
    steps = ", ".join(f"({down:z.2f}, {across:z.2f})" for down, across in seen)
    down, across = rig.lags()[-1] / (rig.lines - 1)
    raise ValueError(
        f"the frames contradict rig {rig.name}: from line to line they move by {steps} (read-outs, pixels), not "
        f"({down:z.2f}, {across:z.2f}). Check the line order, spacing, speed and tilt, or run mfsr calibrate"
    )


def _tolerance(per_line: np.ndarray) -> np.ndarray:
    """How far the lag from line to line may be from the rig's."""
    return np.maximum(np.abs(per_line) * (_SPEED_LIMIT, 0.9), 0.2)


def _bands(frames: Array, nominal: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, list[Correction | None]]:
    """When each band of the scan passed the middle of the sensor, and what it adds to the lag from line to line."""
    lines = np.arange(len(nominal))[:, None]
    extremes = np.concatenate([nominal + sign * lines * _tolerance(nominal[-1] / lines[-1]) for sign in (-1, 1)])
    if (block := shared_block(frames.shape[2:], extremes)) is None:
        return np.zeros(0), []
    rows, cols = block
    size = min(_BAND, rows.stop - rows.start)
    tops = np.linspace(rows.start, rows.stop - size, -(-2 * (rows.stop - rows.start - size) // size) + 1, dtype=int)
    fits, limit = [], _tolerance(nominal[-1] / lines[-1])
    for top in tops:
        guess, fit = np.clip(start, -limit, limit), None
        for _ in range(2):
            if (step := correct_lags(frames, nominal + lines * guess, (slice(top, top + size), cols))) is None:
                break
            fit = Correction(guess + step.value, step.error)
            guess = np.clip(fit.value, -limit, limit)
            if np.abs(step.value).max() < 0.05:  # else the windows were off by enough to bias it
                break
        fits.append(fit)
        start = fit.value if fit and (np.abs(fit.value) < limit).all() else start
    return tops + (size - 1) / 2 - nominal[:, 0].mean(), fits


def _smoothed(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The likeliest random walk through weighted measurements. It bridges blank stretches with a straight line."""
    banded = np.outer([-1, 2], np.full(len(values), _WANDER**-2))
    banded[1, [0, -1]] /= 2
    banded[1] += weights
    return linalg.solveh_banded(banded, weights * values)
