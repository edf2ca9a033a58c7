"""The arguments of a filter bank, checked and brought to one layout."""

from typing import Any

from ..arguments import planes
from ..boundary import wraps
from ..device import Array
from .borders import Axes, Axis

SCHEDULES = __name__.rpartition(".")[0]  # the package that holds `cpu.py` and `cuda.py`


def bank_of(filters: Array) -> Array:
    """`filters` as (K, C, h, w)."""
    if filters.ndim not in (3, 4) or not filters.size or not filters.shape[-2] % 2 == filters.shape[-1] % 2 == 1:
        raise ValueError(f"filters must be (K, h, w) or (K, C, h, w), with h and w odd and K >= 1, not {filters.shape}")
    return filters.reshape(len(filters), -1, *filters.shape[-2:])


def stacked(name: str, array: Array, count: int, meaning: str) -> Array:
    """`array`, (..., count, H, W), with one batch axis."""
    if array.shape[-3:-2] != (count,):
        raise ValueError(f"{name} must be (..., {count}, H, W), a plane for each {meaning}, not {array.shape}")
    return planes(name, array, 3)


def images_for(image: Array, filters: Array) -> tuple[Array, tuple[int, ...]]:
    """`image` as (batch, C, H, W), and the shape of its responses."""
    if filters.ndim == 4:
        images, batch = stacked("image", image, filters.shape[1], "channel of filters"), image.shape[:-3]
    else:
        images, batch = planes("image", image)[:, None], image.shape[:-2]
    return images, (*batch, len(filters), *image.shape[-2:])


def axes_of(image: Any, filters: Array, boundary: str) -> Axes:
    """How the last two axes are padded. An even filter has one tap more after its centre than before."""
    wrap = wraps(boundary)
    (rows, cols), (height, width) = image.shape[-2:], filters.shape[-2:]
    return Axis(rows, height, (height - 1) // 2, wrap), Axis(cols, width, (width - 1) // 2, wrap)
