"""The pointwise parts of the burst network. Images are (N, H, W), and its state and features (N, C, H, W)."""

from typing import Any

import numpy as np

from ..device import Array
from ..pointwise import pointwise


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


@pointwise(nanoseconds=0.2)
def read_image(plane: Any, row: Any, col: Any, image: Any, state: Any, base: Any, contrast: Any) -> Any:
    """The `image` that a `state` stands for."""
    image[plane, row, col] = base[plane, row, col] + contrast[plane, row, col] * state[plane, 0, row, col]
    return ()


@pointwise(nanoseconds=3)
def mix_state(
    plane: Any, row: Any, col: Any, step: Any, contrast: Any, state: Any, features: Any, mix: Any, out: Any, copy: Any
) -> Any:
    """out = copy = mix (state, features, step / contrast, 1), with a matrix `mix` for each image."""
    channels, count = state.shape[1], features.shape[1]
    moved = step[plane, row, col] / contrast[plane, row, col]
    for number in range(channels):
        target = np.uint32(number)
        total = mix[plane, target, channels + count] * moved + mix[plane, target, channels + count + 1]
        for source in range(count):
            total += mix[plane, target, channels + source] * features[plane, np.uint32(source), row, col]
        for source in range(channels):
            total += mix[plane, target, source] * state[plane, np.uint32(source), row, col]
        out[plane, target, row, col] = total
        copy[plane, target, row, col] = total
    return ()
