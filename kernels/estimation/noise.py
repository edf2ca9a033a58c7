"""Kernels that weigh samples by their residuals. Arguments are as in `alignment.py`.

The variance to expect of a residual is its plane's row of `noise` times (1, slope^2, brightness). `risks` holds the
slope^2 of each plane, and then the brightness of each frame.
`trust`, (P, h, w), is 1 for a sample that behaves so, and near 0 for an outlier. All channels share it.
"""

from typing import Any

import numpy as np

from ..arithmetic import ZERO, real
from ..jit import shared
from ..pointwise import pointwise
from .alignment import levelled, residual, squared_slope

# In units of the expected variance: where one sample becomes suspect, and where a neighbourhood's mean does. A sample
# counts for at most the cap in that mean, so that one hot pixel does not discredit its neighbours.
_ALONE, _TOGETHER, _CAP = np.float32(9), np.float32(3), np.float32(16)


@pointwise(nanoseconds=0.3)
def find_risks(plane: Any, row: Any, col: Any, frames: Any, predicted: Any, dark: Any, risks: Any) -> Any:
    """The slope is this channel's or the first's, whichever is steeper: a camera errs in colour at any edge."""
    count = np.uint32(len(risks) - len(frames))
    frame = np.uint32(plane) % count
    risks[plane, row, col] = max(squared_slope(plane, row, col, predicted), squared_slope(frame, row, col, predicted))
    if plane == frame:
        risks[len(frames) + frame, row, col] = max(predicted[0, frame, row, col] - dark, ZERO)
    return ()


@shared
def _variance(plane: Any, frame: Any, row: Any, col: Any, risks: Any, noise: Any) -> Any:
    slope, brightness = risks[plane, row, col], risks[len(noise) + frame, row, col]
    return noise[plane, 0] + noise[plane, 1] * slope + noise[plane, 2] * brightness


@pointwise(nanoseconds=0.4)
def surprise(
    frame: Any,
    row: Any,
    col: Any,
    good: Any,
    frames: Any,
    levels: Any,
    predicted: Any,
    risks: Any,
    noise: Any,
    out: Any,
) -> Any:
    """out[0] is each sample's r^2 over its variance, averaged over channels; out[1] is that, capped."""
    total = good[frame, row, col] * ZERO
    for plane in range(frame, len(frames), len(good)):
        misfit = residual(plane, row, col, frames, levels, predicted)
        total += misfit * misfit / _variance(plane, frame, row, col, risks, noise)
    total *= good[frame, row, col] * (real(good, len(good)) / real(good, len(frames)))
    out[0, frame, row, col] = total
    out[1, frame, row, col] = min(total, _CAP)
    return ()


@pointwise(sums=2, nanoseconds=0.4)
def judge(frame: Any, row: Any, col: Any, good: Any, alone: Any, together: Any, predicted: Any, trust: Any) -> Any:
    """Set `trust` from each sample's `surprise` and its neighbourhood's. Sums `good` and it, weighted by slope."""
    crowd = _TOGETHER / max(together[frame, row, col], _TOGETHER)
    present = good[frame, row, col]
    kept = present * crowd * crowd * _ALONE / max(alone[frame, row, col], _ALONE)
    trust[frame, row, col] = kept
    slope = abs(predicted[1, frame, row, col]) + abs(predicted[2, frame, row, col])
    return present * slope, kept * slope


@pointwise(sums=11, nanoseconds=0.5)
def noise_moments(
    plane: Any, row: Any, col: Any, frames: Any, levels: Any, predicted: Any, risks: Any, noise: Any, trust: Any
) -> Any:
    """Sums the normal equations that fit r^2 to (1, s, b), weighted by trust / variance^2; then trust, and trust b."""
    frame, misfit = np.uint32(plane) % np.uint32(len(trust)), residual(plane, row, col, frames, levels, predicted)
    kept, s, b = trust[frame, row, col], risks[plane, row, col], risks[len(noise) + frame, row, col]
    share = noise[plane, 0] / _variance(plane, frame, row, col, risks, noise)
    w = kept * share * share
    y = w * misfit * misfit
    return w, w * s, w * b, w * s * s, w * s * b, w * b * b, y, y * s, y * b, kept, kept * b


@pointwise(sums=1, nanoseconds=0.3)
def precisions(plane: Any, row: Any, col: Any, out: Any, risks: Any, noise: Any, trust: Any) -> Any:
    """out = trust / variance, which is also summed."""
    frame = np.uint32(plane) % np.uint32(len(trust))
    weight = trust[frame, row, col] / _variance(plane, frame, row, col, risks, noise)
    out[plane, row, col] = weight
    return (weight,)


@pointwise(sums=2, nanoseconds=2)
def shared_residuals(
    channel: Any, row: Any, col: Any, pattern: Any, frames: Any, levels: Any, predicted: Any, weights: Any, out: Any
) -> Any:
    """The evidence for a `pattern`, (C, h, w), that stays on the sensor, and which has been taken from `frames`.

    out[0] is the frames' precision on it, and out[1] is that times their estimate. Sums out[0], and out[1]^2 / out[0].
    """
    count = np.uint32(len(frames)) // np.uint32(len(pattern))
    precision = pull = pattern[channel, row, col] * ZERO
    for plane in range(channel * count, (channel + np.uint32(1)) * count):
        weight = weights[plane, row, col] * levels[plane, 0]
        pull += weight * residual(plane, row, col, frames, levels, predicted)
        precision += weight * levels[plane, 0]
    pull += precision * pattern[channel, row, col]
    out[0, channel, row, col], out[1, channel, row, col] = precision, pull
    return precision, pull * pull / max(precision, real(pattern, 1e-20))


@pointwise()
def weighted_residuals(plane: Any, row: Any, col: Any, prediction: Any, frames: Any, levels: Any, weights: Any) -> Any:
    """In place, prediction = weights (frames - prediction)."""
    misfit = levelled(plane, row, col, frames, levels) - prediction[plane, row, col]
    prediction[plane, row, col] = weights[plane, row, col] * misfit
    return ()
