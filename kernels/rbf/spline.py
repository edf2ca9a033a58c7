"""The piecewise polynomial that stands for a sum of Gaussian RBFs.

The sum is linear in its weights, so each Gaussian is interpolated once, and a table of coefficients is the product of
the weights and that basis. Values and slopes come from the same polynomials. They are within 1e-5 of the largest weight
of the true sum in float32, and within 1e-12 in float64.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from .. import lanes
from ..arithmetic import HALF, ZERO, floor, real, where
from ..device import CPU, Array, Device, device_of
from ..jit import HELPER_OPTIONS, shared

# By the bits of the type: the terms of each polynomial, and the sigmas beyond the outer centres that the table covers.
_TERMS, _MARGIN = {32: 8, 64: 16}, {32: 5.5, 64: 8.0}
_LAST_STEP = np.float32(2**-8)  # keeps a clamped position inside the last piece


class Spline(NamedTuple):
    """The layout of the table for `size` Gaussians whose centres run evenly from `low` to `high`."""

    size: int
    low: float
    high: float
    dtype: np.dtype

    @classmethod
    def of(cls, weights: Array, limits: Any) -> "Spline":
        if weights.ndim not in (1, 2) or weights.shape[-1] < 2 or not weights.size:
            raise ValueError(f"weights must be (J,) or (K, J), with at least 2 RBFs, not {weights.shape}")
        try:
            low, high = map(float, limits)
        except (TypeError, ValueError):
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise ValueError(f"limits must be two finite numbers in rising order, not {limits!r}")
        return cls(weights.shape[-1], low, high, weights.dtype)

    @property
    def terms(self) -> int:
        return _TERMS[8 * self.dtype.itemsize]

    @property
    def pieces(self) -> int:
        """About 1.3 sigma each. The usual 31 Gaussians take 32, which AVX-512 looks up in registers."""
        return 32 * math.ceil((self.size + 10) / 42)

    @property
    def margin(self) -> float:
        return _MARGIN[8 * self.dtype.itemsize]

    @property
    def piece_width(self) -> float:
        """In sigmas."""
        return (self.size - 1 + 2 * self.margin) / self.pieces

    def ruler(self, unit: float, start: float) -> tuple[Any, Any]:
        """(scale, shift): x scale + shift counts `unit` sigmas, from `start` sigmas before the first centre."""
        sigma = (self.high - self.low) / (self.size - 1)
        return self.dtype.type(1 / (sigma * unit)), self.dtype.type((start - self.low / sigma) / unit)

    def table(self, weights: Array) -> tuple[Any, ...]:
        """What `locate` and `evaluate` need: the coefficients, flat, and the pieces' ruler.

        The coefficients lie as (K, terms, pieces), or as (K, pieces, terms) where the CPU's lanes want that.
        """
        device, rows = device_of(weights), weights.reshape(-1, 1, self.size)
        coefficients = device.empty((len(rows), 1, self.terms * self.pieces), self.dtype)  # aligned, for the look-ups
        by_term = device is not CPU or lanes.lies_by_column(8 * self.dtype.itemsize, self.pieces)
        # A row at a time: one larger product would wake the BLAS's threads, which then spin on our cores.
        coefficients[...] = rows @ _basis(device, self, by_term)
        return (coefficients.reshape(-1), *self.ruler(self.piece_width, self.margin))

    def weight_gradient(self, moments: Array) -> Array:
        """The adjoint of `table`, from the sums of upstream t^n in each piece, (K, pieces, terms)."""
        return (moments.reshape(len(moments), 1, -1) @ _basis(device_of(moments), self, False).T)[:, 0]


@lru_cache(maxsize=16)
def _basis(device: Device, spline: Spline, by_term: bool) -> Array:
    """Each Gaussian's coefficients, in a row. The nodes include a piece's ends, so that pieces join."""
    nodes = 0.5 * np.cos(np.linspace(0, np.pi, spline.terms))
    sigmas = (np.arange(spline.pieces) + 0.5 + nodes[:, None]) * spline.piece_width - spline.margin
    values = np.exp(-0.5 * (sigmas - np.arange(spline.size)[:, None, None]) ** 2)
    values[values < 1e-20] = 0  # or products with them would be subnormal, which is slow
    coefficients = np.linalg.solve(np.vander(nodes, increasing=True), values)
    ordered = coefficients if by_term else coefficients.swapaxes(1, 2)
    return device.asarray(ordered.reshape(spline.size, -1), spline.dtype)


def terms_of(array: Any) -> int:
    """The terms of each polynomial for the type of `array`, as a compile-time constant."""
    return _TERMS[8 * array.itemsize]


def _polynomial(coefficients: Any, start: Any, pieces: Any, piece: Any) -> Any:
    """What `_term` reads. Lanes fetch all terms at once; a single sample fetches each when it is needed."""
    return coefficients, start, pieces, piece


def _term(polynomial: Any, n: Any) -> Any:
    coefficients, start, pieces, piece = polynomial
    return coefficients[np.uint64(start + n * pieces) + np.uint64(np.uint32(piece))]


def _whole(x: Any) -> Any:
    return np.int32(x)


@overload(terms_of, jit_options=HELPER_OPTIONS, strict=False)
def _terms_of(array: Any) -> Any:
    terms = _TERMS[array.dtype.bitwidth]
    return lambda array: terms


@overload(_polynomial, jit_options=HELPER_OPTIONS, strict=False)
def _polynomial_compiled(coefficients: Any, start: Any, pieces: Any, piece: Any) -> Any:
    if not isinstance(piece, lanes.Lanes):
        return _polynomial
    terms = _TERMS[coefficients.dtype.bitwidth]
    return lambda coefficients, start, pieces, piece: lanes.look_up(coefficients, start, pieces, piece, terms)


@overload(_term, jit_options=HELPER_OPTIONS, strict=False)
def _term_compiled(polynomial: Any, n: Any) -> Any:
    return (lambda polynomial, n: polynomial[n]) if isinstance(polynomial[0], lanes.Lanes) else _term


@overload(_whole, jit_options=HELPER_OPTIONS, strict=False)
def _whole_compiled(x: Any) -> Any:
    return (lambda x: lanes.convert(x, np.int32)) if isinstance(x, lanes.Lanes) else (lambda x: np.int32(x))


@shared
def locate(x: Any, table: Any, pieces: Any) -> Any:
    """The piece that holds `x`, and t in -1/2..1/2 within it. Beyond the table, and for NaN, that is an end of it."""
    coefficients, scale, shift = table
    position = min(real(coefficients, pieces) - _LAST_STEP, max(ZERO, x * scale + shift))
    start = floor(position)
    return _whole(start), position - start - HALF


@shared
def keeping_nan(x: Any, result: Any) -> Any:
    """`result`, or NaN where `x` is NaN. Beside a linear term this is not needed."""
    return where(x == x, result, x)


@shared
def evaluate(piece: Any, t: Any, table: Any, pieces: Any, k: Any) -> Any:
    """The value and slope of function `k`, by Horner's rule. Whichever goes unused costs nothing."""
    coefficients, scale, _ = table
    terms = terms_of(coefficients)
    polynomial = _polynomial(coefficients, np.int64(k) * terms * pieces, pieces, piece)
    slope = _term(polynomial, terms - 1)
    value = slope * t + _term(polynomial, terms - 2)
    for step in range(terms - 2):
        slope = slope * t + value
        value = value * t + _term(polynomial, terms - 3 - step)
    return value, slope * scale


@cache
def with_line(pieces: int) -> Callable[..., Any]:
    """A helper for the value and slope of RBF sum k plus linear[k] x, and where x lies in the table."""

    @shared
    def value_and_slope(x: Any, k: Any, args: Any) -> Any:
        table, linear = args
        piece, t = locate(x, table, pieces)
        value, slope = evaluate(piece, t, table, pieces, k)
        return value + linear[k] * x, slope + linear[k], piece, t

    return value_and_slope


@cache
def activation(pieces: int) -> Callable[..., Any]:
    """`with_line` as the pointwise function of the fused filter bank."""
    value_and_slope = with_line(pieces)

    @shared
    def activate(response: Any, plane: Any, k: Any, row: Any, col: Any, args: Any) -> Any:
        return value_and_slope(response, k, args)[0]

    return activate
