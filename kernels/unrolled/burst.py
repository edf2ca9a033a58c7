"""The pointwise parts of the burst network. Images are (N, H, W), and its state and features (N, C, H, W)."""

import math
from typing import Any

import numpy as np

from ..arithmetic import ONE, log
from ..device import Array
from ..pointwise import pointwise

_OCTAVE = np.float32(0.25)  # the weight of the next coarser octave in the local contrast
_THINNEST = np.float32(1 / 64)  # of the data's usual precision
_CLEAR, _SURE = np.float32(1.5), np.float32(1)  # the usual logarithms of contrast over noise, and over doubt


def plane_dots(a: Array, b: Array, weights: Array | None = None) -> Array:
    """The sum of a * b, or of a * weights * b, over all but the first axis."""
    planes = [array.reshape(len(a), -1, a.shape[-1]) for array in (a, b, weights) if array is not None]
    return (_dots if weights is None else _weighted_dots)(*planes).sum(axis=(1, 2))


@pointwise(sums=1)
def _dots(plane: Any, row: Any, col: Any, a: Any, b: Any) -> Any:
    return (a[plane, row, col] * b[plane, row, col],)


@pointwise(sums=1)
def _weighted_dots(plane: Any, row: Any, col: Any, a: Any, b: Any, weights: Any) -> Any:
    return (a[plane, row, col] * weights[plane, row, col] * b[plane, row, col],)


@pointwise(nanoseconds=0.3)
def local_energy(plane: Any, row: Any, col: Any, energy: Any, image: Any, base: Any, wider: Any) -> Any:
    """The squared detail of an `image` beyond its blur, `base`, and some of that beyond a `wider` one."""
    fine, coarse = image[plane, row, col] - base[plane, row, col], base[plane, row, col] - wider[plane, row, col]
    energy[plane, row, col] = fine * fine + _OCTAVE * coarse * coarse
    return ()


@pointwise(nanoseconds=1.5)
def fill_features(
    plane: Any,
    row: Any,
    col: Any,
    contrast: Any,
    doubt: Any,
    base: Any,
    wider: Any,
    density: Any,
    precision: Any,
    features: Any,
) -> Any:
    """The `features` of `Evidence`. `contrast` and `doubt` come as an energy and a variance, and are replaced."""
    share = max(density[plane, row, col] / precision[plane], _THINNEST)
    size = math.sqrt(contrast[plane, row, col] + ONE / (share * precision[plane]))
    deviation = min(math.sqrt(doubt[plane, row, col]), size + size)
    contrast[plane, row, col], doubt[plane, row, col] = size, deviation
    features[plane, 0, row, col] = (base[plane, row, col] - wider[plane, row, col]) / size
    features[plane, 1, row, col] = log(size * math.sqrt(precision[plane])) - _CLEAR
    features[plane, 2, row, col] = log(deviation / size) + _SURE
    features[plane, 3, row, col] = log(share)
    return ()


@pointwise(nanoseconds=0.2)
def read_image(plane: Any, row: Any, col: Any, image: Any, state: Any, start: Any, doubt: Any) -> Any:
    """The `image` that a `state` stands for."""
    image[plane, row, col] = start[plane, row, col] + doubt[plane, row, col] * state[plane, 0, row, col]
    return ()


@pointwise(nanoseconds=3)
def mix_state(
    plane: Any,
    row: Any,
    col: Any,
    image: Any,
    base: Any,
    contrast: Any,
    step: Any,
    doubt: Any,
    state: Any,
    features: Any,
    mix: Any,
    out: Any,
    copy: Any,
) -> Any:
    """out = copy = mix (state, features, (image - base) / contrast, step / doubt, 1), with a matrix for each image."""
    channels, last = state.shape[1], mix.shape[2] - 1
    detail = (image[plane, row, col] - base[plane, row, col]) / contrast[plane, row, col]
    moved = step[plane, row, col] / doubt[plane, row, col]
    for number in range(channels):
        target = np.uint32(number)
        total = mix[plane, target, last - 2] * detail + mix[plane, target, last - 1] * moved + mix[plane, target, last]
        for source in range(features.shape[1]):
            total += mix[plane, target, channels + source] * features[plane, np.uint32(source), row, col]
        for source in range(channels):
            total += mix[plane, target, source] * state[plane, np.uint32(source), row, col]
        out[plane, target, row, col] = total
        copy[plane, target, row, col] = total
    return ()
