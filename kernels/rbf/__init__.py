"""Trainable activation functions: sums of Gaussian radial basis functions (Klatzer's eq. 6)."""

import math
from typing import Any

import numpy as np

from ..arguments import output, planes, pointwise_output, real_arrays
from ..device import Array
from ..jit import shared
from ..pointwise import Pointwise, pointwise, rows_of
from .spline import Spline, evaluate, keeping_nan, locate


def rbf(x: Array, weights: Array, *, limits: Any = (-1.0, 1.0), out: Array | None = None) -> Array:
    """sum_j weights[j] exp(-(x - mu_j)^2 / (2 sigma^2)), for each element of `x`.

    The J centres mu_j run evenly from `limits[0]` to `limits[1]`, and sigma is their spacing. `weights` is (J,) for an
    `x` of any shape, or (K, J) with a function for each plane of (..., K, H, W). `out` may be `x`.
    """
    return _map(_values, x, weights, limits, out)


def rbf_derivative(x: Array, weights: Array, *, limits: Any = (-1.0, 1.0), out: Array | None = None) -> Array:
    """The derivative of `rbf` by `x`."""
    return _map(_slopes, x, weights, limits, out)


def rbf_weight_gradient(
    x: Array, upstream: Array, weights: Array, *, limits: Any = (-1.0, 1.0), out: Array | None = None
) -> Array:
    """The gradient of sum(upstream * rbf(x, weights)) by `weights`, of which only the shape matters."""
    device, (x, upstream, weights) = real_arrays(x=x, upstream=upstream, weights=weights)
    spline = Spline.of(weights, limits)
    if upstream.shape != x.shape:
        raise ValueError(f"upstream must have the shape of x, {x.shape}, not {upstream.shape}")
    stack = _planes(x, weights)
    count = len(weights) if weights.ndim == 2 else 1
    shape = (len(stack) // count, count, math.prod(stack.shape[1:]))
    out = output(out, weights.shape, x)
    gradient = device.schedule(__name__).weight_gradient(x.reshape(shape), upstream.reshape(shape), spline)
    out[...] = gradient.reshape(out.shape)
    return out


def _map(kernel: Pointwise, x: Array, weights: Array, limits: Any, out: Array | None) -> Array:
    _, (x, weights) = real_arrays(x=x, weights=weights)
    spline = Spline.of(weights, limits)
    stack, out = _planes(x, weights), pointwise_output(out, x, weights)
    count = np.uint32(weights.size // spline.size)
    kernel(stack, spline.table(weights), np.int32(spline.pieces), count, out.reshape(stack.shape))
    return out


def _planes(x: Array, weights: Array) -> Array:
    """`x` as (planes, rows, cols), where plane p takes function p mod K."""
    if weights.ndim == 1:
        return rows_of(x)
    if x.shape[-3:-2] != (len(weights),):
        raise ValueError(f"weights has {len(weights)} rows, so x must be (..., {len(weights)}, H, W), not {x.shape}")
    return planes("x", x)


@shared
def _at(x: Any, plane: Any, table: Any, pieces: Any, count: Any) -> Any:
    piece, t = locate(x, table, pieces)
    return evaluate(piece, keeping_nan(x, t), table, pieces, np.uint32(plane) % count)


@pointwise(nanoseconds=0.3)
def _values(plane: Any, row: Any, col: Any, x: Any, table: Any, pieces: Any, count: Any, out: Any) -> Any:
    out[plane, row, col] = _at(x[plane, row, col], plane, table, pieces, count)[0]
    return ()


@pointwise(nanoseconds=0.3)
def _slopes(plane: Any, row: Any, col: Any, x: Any, table: Any, pieces: Any, count: Any, out: Any) -> Any:
    out[plane, row, col] = _at(x[plane, row, col], plane, table, pieces, count)[1]
    return ()
