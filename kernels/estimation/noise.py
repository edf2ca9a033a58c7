"""Kernels that weigh samples by their residuals. Arguments are as in `alignment.py`.

Each plane's row of `noise` gives the variance to expect of a residual: a constant, plus a multiple of slope^2.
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


@shared
def _slope(plane: Any, frame: Any, row: Any, col: Any, predicted: Any) -> Any:
    """slope^2, of this channel or the first, whichever is steeper: a colour camera errs in colour at any edge."""
    return max(squared_slope(plane, row, col, predicted), squared_slope(frame, row, col, predicted))


@shared
def _variance(plane: Any, slope: Any, noise: Any) -> Any:
    return noise[plane, 0] + noise[plane, 1] * slope


@pointwise(nanoseconds=0.4)
def surprise(
    frame: Any, row: Any, col: Any, good: Any, frames: Any, levels: Any, predicted: Any, noise: Any, out: Any
) -> Any:
    """out[0] is each sample's r^2 over its variance, averaged over channels; out[1] is that, capped."""
    total = good[frame, row, col] * ZERO
    for plane in range(frame, len(frames), len(good)):
        misfit = residual(plane, row, col, frames, levels, predicted)
        total += misfit * misfit / _variance(plane, _slope(plane, frame, row, col, predicted), noise)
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


@pointwise(sums=6, nanoseconds=0.4)
def noise_moments(
    plane: Any, row: Any, col: Any, frames: Any, levels: Any, predicted: Any, noise: Any, trust: Any
) -> Any:
    """Sums the trust t, and the normal equations that fit r^2 to (1, slope^2) with weights t / variance^2."""
    frame, misfit = np.uint32(plane) % np.uint32(len(trust)), residual(plane, row, col, frames, levels, predicted)
    kept, square, slope = trust[frame, row, col], misfit * misfit, _slope(plane, frame, row, col, predicted)
    share = noise[plane, 0] / _variance(plane, slope, noise)
    w = kept * share * share
    return kept, w, w * slope, w * slope * slope, w * square, w * slope * square


@pointwise(sums=1, nanoseconds=0.3)
def precisions(plane: Any, row: Any, col: Any, out: Any, predicted: Any, noise: Any, trust: Any) -> Any:
    """out = trust / variance, which is also summed."""
    frame = np.uint32(plane) % np.uint32(len(trust))
    weight = trust[frame, row, col] / _variance(plane, _slope(plane, frame, row, col, predicted), noise)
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
