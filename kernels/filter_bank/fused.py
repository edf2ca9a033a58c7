"""Filter, pointwise function, transposed filter: one pass in which the responses never reach main memory.

The function comes as a recipe `(factory, options)`. `factory(*options)` is a `@shared` helper
`(response, plane, k, row, col, args)`, which is written like a pointwise body and returns the new response.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..arguments import output, planes, real_arrays
from ..device import Array, device_of
from ..jit import shared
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

    `weights` has the shape of the responses, (..., K, H, W), or of their last axes, and then serves the whole batch
    before them. With `add`, the result is added to `out`.
    """
    _, (image, filters, weights) = real_arrays(image=image, filters=filters, weights=weights)
    bank = bank_of(filters)
    images, shape = images_for(image, filters)
    if weights.ndim < 3 or weights.shape != shape[-weights.ndim :]:
        raise ValueError(
            f"weights must have the responses' shape, {shape}, or at least its last 3 axes, not {weights.shape}"
        )
    out = _result(out, add, image, filters, weights)
    _fuse(images, bank, boundary, (weighting, ()), (planes("weights", weights, 3),), add, out)
    return out


@cache
def weighting() -> Callable[..., Any]:
    @shared
    def weighted(response: Any, plane: Any, k: Any, row: Any, col: Any, args: Any) -> Any:
        (weights,) = args
        return response * weights[np.uint32(np.uint32(plane) % np.uint32(len(weights))), k, row, col]

    return weighted


def _result(out: Array | None, add: bool, image: Array, *others: Array) -> Array:
    if add and out is None:
        raise ValueError("add=True needs an out to add to")
    return output(out, image.shape, image, image, *others)


def _fuse(images: Array, bank: Array, boundary: str, recipe: Any, args: tuple[Any, ...], add: bool, out: Array) -> None:
    axes = axes_of(images, bank, boundary)
    device_of(images).schedule(SCHEDULES).fuse(images, bank, axes, recipe, args, bool(add), out)
