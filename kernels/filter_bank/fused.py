"""Filter, pointwise function, transposed filter: one pass in which the responses never reach main memory.

The function comes as a recipe `(factory, options)`. `factory(*options)` is a `@shared` helper
`(response, plane, k, row, col, args)`, which is written like a pointwise body and returns the new response.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from .. import lanes
from ..arguments import output, planes, real_arrays
from ..device import Array, device_of
from ..jit import HELPER_OPTIONS, shared
from ..rbf.spline import Spline, activation
from .bank import SCHEDULES, axes_of, bank_of, images_for


def filter_bank_normal(
    image: Array,
    filters: Array,
    weights: Array,
    *,
    boundary: str = "reflect",
    out: Array | None = None,
    add: bool = False,
) -> Array:
    """sum_l K_l' diag(weights[..., l, :, :]) K_l image, where K_l correlates with `filters[l]` as in `filter_bank`.

    `weights` has the shape of the responses, (..., K, H, W), or is (K, H, W) and serves the whole batch.
    With `add`, the result is added to `out`.
    """
    _, (image, filters, weights) = real_arrays(image=image, filters=filters, weights=weights)
    bank = bank_of(filters)
    images, shape = images_for(image, filters)
    if weights.shape not in (shape, shape[-3:]):
        raise ValueError(f"weights must have the responses' shape, {shape}, or its last 3 axes, not {weights.shape}")
    out = _result(out, add, image, filters, weights)
    _fuse(images, bank, boundary, (weighting, ()), (planes("weights", weights, 3),), add, out)
    return out


def filter_bank_rbf(
    image: Array,
    filters: Array,
    weights: Array,
    *,
    limits: Any = (-1.0, 1.0),
    linear: Array | None = None,
    boundary: str = "reflect",
    out: Array | None = None,
    add: bool = False,
) -> Array:
    """sum_i K_i' phi_i'(K_i image), the gradient of Klatzer's regulariser (eqs. 3 and 6).

    K_i correlates with `filters[i]` as in `filter_bank`, and phi_i'(z) = rbf(z, weights[i], limits) + linear[i] z.
    `weights` is (K, J), and `linear` (K,) or absent. With `add`, the result is added to `out`.
    """
    (image, filters), bank, spline, args = _trainable(weights, limits, linear, image=image, filters=filters)
    images, _ = images_for(image, filters)
    out = _result(out, add, image, filters)
    _fuse(images, bank, boundary, (activation, (spline.pieces,)), args, add, out)
    return out


class Gradients(NamedTuple):
    """The gradients by the arguments of `filter_bank_rbf`. Those by its parameters are summed over the batch."""

    image: Array
    filters: Array
    weights: Array
    linear: Array


def filter_bank_rbf_gradients(
    image: Array,
    upstream: Array,
    filters: Array,
    weights: Array,
    *,
    limits: Any = (-1.0, 1.0),
    linear: Array | None = None,
    boundary: str = "reflect",
    out: Array | None = None,
) -> Gradients:
    """The gradients of sum(upstream * filter_bank_rbf(image, ...)). `out` takes the one by the image.

    With z = K_i image and s = K_i upstream, which are computed afresh and never stored, that sum is
    sum_i <s, phi_i'(z)>. The results repeat bit for bit, on any number of threads.
    """
    (image, upstream, filters), bank, spline, args = _trainable(
        weights, limits, linear, image=image, upstream=upstream, filters=filters
    )
    images, _ = images_for(image, filters)
    if upstream.shape != image.shape:
        raise ValueError(f"upstream must have the shape of image, {image.shape}, not {upstream.shape}")
    device, axes = device_of(image), axes_of(image, bank, boundary)
    out = output(out, image.shape, image, image, upstream, filters)
    schedule = import_module(f"{SCHEDULES}.{device.name}_gradients")
    parts = schedule.gradients(images, upstream.reshape(images.shape), bank, axes, spline, args, out)
    by_filters, by_weights, by_linear = (device.asarray(part, image.dtype) for part in parts)
    return Gradients(out, by_filters.reshape(filters.shape), by_weights, by_linear)


def _trainable(
    weights: Array, limits: Any, linear: Array | None, **arrays: Array
) -> tuple[list[Array], Array, Spline, Any]:
    """`arrays`, of which the last is the filters; the bank; and the activations' layout and arguments."""
    line = {} if linear is None else {"linear": linear}
    device, converted = real_arrays(**arrays, weights=weights, **line)
    (*given, weights), bank = converted[: len(arrays) + 1], bank_of(converted[len(arrays) - 1])
    linear = converted[-1] if line else device.full((len(bank),), 0, bank.dtype)
    if weights.shape[:-1] != (len(bank),):
        raise ValueError(f"weights must be ({len(bank)}, J), a row for each filter, not {weights.shape}")
    if linear.shape != (len(bank),):
        raise ValueError(f"linear must be ({len(bank)},), a slope for each filter, not {linear.shape}")
    spline = Spline.of(weights, limits)
    return given, bank, spline, (spline.table(weights), linear)


@cache
def weighting() -> Callable[..., Any]:
    @shared
    def weighted(response: Any, plane: Any, k: Any, row: Any, col: Any, args: Any) -> Any:
        (weights,) = args
        own = np.uint32(plane) if len(weights) > 1 else np.uint32(0)
        _expect(weights, (own, k, row + 1), col)
        return response * weights[own, k, row, col]

    return weighted


def _expect(array: Any, line: Any, col: Any) -> None:
    """A hint that `array[*line, col]` will be read soon. A CPU does not foresee short runs from many planes."""


@overload(_expect, jit_options=HELPER_OPTIONS, strict=False)
def _prefetch(array: Any, line: Any, col: Any) -> Any:
    if isinstance(col, types.Integer):
        return lambda array, line, col: None
    return lambda array, line, col: lanes.prefetch(array, lanes.offset(array, line) + col.start)


def _result(out: Array | None, add: bool, image: Array, *others: Array) -> Array:
    if add and out is None:
        raise ValueError("add=True needs an out to add to")
    return output(out, image.shape, image, image, *others)


def _fuse(images: Array, bank: Array, boundary: str, recipe: Any, args: tuple[Any, ...], add: bool, out: Array) -> None:
    axes = axes_of(images, bank, boundary)
    device_of(images).schedule(SCHEDULES).fuse(images, bank, axes, recipe, args, bool(add), out)
