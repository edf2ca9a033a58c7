"""Kernels that update a prior's weights, (C, K, H, W): one for each channel, filter and pixel.

A table, (C, rows, TERMS), holds polynomials in the local weight level that give logarithms; `spectrum.py` fits them.
"""

import math
from typing import Any

import numpy as np

from ..arithmetic import ONE, ZERO, exp, log, real, where
from ..jit import shared
from ..pointwise import pointwise

TERMS = 7
LOG_RANGE = np.float32(9)  # the tables hold for levels within e^9 of their middle


@shared
def _level(channel: Any, row: Any, col: Any, weights: Any, shape: Any) -> Any:
    """The mean over filters of weight / shape: 1 at the tables' middle."""
    total = weights[channel, 0, row, col] * shape[channel, 0]
    for index in range(1, weights.shape[1]):
        total += weights[channel, np.uint32(index), row, col] * shape[channel, index]
    return total


@shared
def _position(level: Any) -> Any:
    return min(max(log(level) * (ONE / LOG_RANGE), -ONE), ONE)


@shared
def _look_up(table: Any, channel: Any, entry: Any, position: Any) -> Any:
    total = position * ZERO + table[channel, entry, 0]
    for term in range(1, TERMS):
        total = total * position + table[channel, entry, term]
    return exp(total)


@pointwise(nanoseconds=2)
def amplitudes(
    channel: Any, row: Any, col: Any, image: Any, responses: Any, weights: Any, shape: Any, table: Any
) -> Any:
    """In place, each response becomes sqrt(response^2 + c), with its posterior variance c = 1 / (table + weight)."""
    position = _position(_level(channel, row, col, weights, shape))
    for number in range(weights.shape[1]):
        index = np.uint32(number)
        variance = ONE / (_look_up(table, channel, index, position) + weights[channel, index, row, col])
        response = responses[channel, index, row, col]
        responses[channel, index, row, col] = math.sqrt(response * response + variance)
    return ()


@pointwise(sums=2, nanoseconds=1)
def traces(channel: Any, row: Any, col: Any, image: Any, covered: Any, weights: Any, shape: Any, table: Any) -> Any:
    """Sums the table's last two rows over `covered` pixels: the share that the data determine, and the variance."""
    position, inside, last = (
        _position(_level(channel, row, col, weights, shape)),
        covered[0, row, col],
        len(table[0]) - 1,
    )
    return inside * _look_up(table, channel, last - 1, position), inside * _look_up(table, channel, last, position)


@pointwise(nanoseconds=0.8)
def pixel_variances(channel: Any, row: Any, col: Any, density: Any, weights: Any, shape: Any, table: Any) -> Any:
    """In place, each pixel's data `density`, relative to the usual, becomes its variance: the table's last row."""
    data = max(density[channel, row, col], real(density, 1e-3))
    position = _position(_level(channel, row, col, weights, shape) / data)
    density[channel, row, col] = _look_up(table, channel, table.shape[1] - 1, position) / data
    return ()


@pointwise(sums=2, nanoseconds=0.3)
def student_weights(
    plane: Any, row: Any, col: Any, amplitude: Any, mix: Any, covered: Any, scale: Any, floor: Any, out: Any
) -> Any:
    """out = scale / (floor + u) on C * K planes, where sqrt(u) is a channel's K amplitudes mixed by `mix`, (C * K, K).

    Sums 1 / (floor + u) and sqrt(floor + u) over `covered` pixels.
    """
    first = plane - plane % mix.shape[1]
    size = mix[plane, 0] * amplitude[first, row, col]
    for other in range(1, mix.shape[1]):
        if mix[plane, other]:
            size = size + mix[plane, other] * amplitude[first + other, row, col]
    energy = floor[plane] + size * size
    inverse = ONE / energy
    out[plane, row, col] = scale[plane] * inverse
    return covered[0, row, col] * inverse, covered[0, row, col] * math.sqrt(energy)


@pointwise(nanoseconds=0.3)
def pull_within(
    channel: Any, row: Any, col: Any, image: Any, bounds: Any, weight: Any, pulls: Any, residual: Any
) -> Any:
    """`pulls` is `weight` where `image` is beyond its `bounds`, else 0. Adds their pull to `residual`."""
    value = image[channel, row, col]
    way_back = min(max(value, bounds[0, channel, row, col]), bounds[1, channel, row, col]) - value
    pulls[channel, row, col] = where(way_back != ZERO, weight[channel], ZERO)
    residual[channel, row, col] += weight[channel] * way_back
    return ()


@pointwise()
def add_product(channel: Any, row: Any, col: Any, total: Any, a: Any, b: Any) -> Any:
    total[channel, row, col] += a[channel, row, col] * b[channel, row, col]
    return ()


@pointwise(nanoseconds=0.4)
def inverse_spectrum(
    channel: Any, row: Any, col: Any, out: Any, data: Any, precision: Any, down: Any, across: Any
) -> Any:
    """out = 1 / (precision data + down @ across): the prior's spectrum has low rank.

    Near frequency 0 its terms cancel, and under a very strong prior their rounding would outweigh the data.
    """
    prior = data[channel, row, col] * ZERO
    for term in range(len(across)):
        prior += down[channel, row, term] * across[np.uint32(term), col]
    out[channel, row, col] = ONE / (precision[channel] * data[channel, row, col] + max(prior, ZERO))
    return ()
