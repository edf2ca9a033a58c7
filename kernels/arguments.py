"""The checks and conversions that all public kernels share. Past them, a kernel trusts its arrays."""

import math
import operator
from typing import Any

import numpy as np

from .device import CPU, Array, Device, device_of

# Kernels index within a plane with 32 bits.
_LARGEST_PLANE = 2**31 - 1
_FLOAT32 = np.dtype(np.float32)


def real_arrays(**arrays: Any) -> tuple[Device, list[Array]]:
    """The named arguments as C-contiguous arrays of one real type, and their device.

    The first argument sets the type: float64 if it is float64, else float32.
    """
    for values in arrays.values():
        if type(values) is not np.ndarray or values.dtype is not _FLOAT32 or not values.flags.c_contiguous:
            break
    else:  # a solver's hundreds of small calls would otherwise spend a twentieth of their time below
        return CPU, list(arrays.values())
    device = device_of(*arrays.values())
    dtype = None
    converted = []
    for name, values in arrays.items():
        if not isinstance(getattr(values, "dtype", None), np.dtype):
            try:
                values = device.asarray(values, None)
            except ValueError as error:
                raise ValueError(f"{name} must be an array: {error}") from None
        elif hasattr(values, "mask") and np.ma.is_masked(values):
            raise ValueError(f"{name} has masked values, and a kernel would ignore the mask: fill them first")
        if values.dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold real numbers, not {values.dtype}")
        dtype = dtype or (np.float64 if values.dtype.type is np.float64 else np.float32)
        converted.append(device.asarray(values, dtype))
    return device, converted


def planes(name: str, array: Array, axes: int = 2) -> Array:
    """A view of `array` with its last `axes` axes kept, and all before them joined into one batch axis."""
    if array.ndim < axes:
        raise ValueError(f"{name} needs at least {axes} axes, but has shape {array.shape}")
    plane_shape(name, array.shape[-2:])
    return array if array.ndim == axes + 1 else array.reshape(math.prod(array.shape[:-axes]), *array.shape[-axes:])


def plane_shape(name: str, shape: Any, largest: int = _LARGEST_PLANE) -> tuple[int, int]:
    """`shape` as (rows, cols)."""
    try:
        rows, cols = map(operator.index, shape)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be two whole numbers, (rows, cols), not {shape!r}") from None
    if rows < 1 or cols < 1 or rows * cols > largest:
        raise ValueError(f"{name} must have between 1 and {largest:,} pixels, not {rows} x {cols}")
    return rows, cols


def output(out: Array | None, shape: tuple[int, ...], like: Array, *apart: Array) -> Array:
    """`out`, once it is known to fit and not to overlap the arrays `apart`; or a new array like `like`."""
    device = device_of(like, out)
    if out is None:
        return device.empty(shape, like.dtype)
    if getattr(out, "shape", None) != shape or out.dtype != like.dtype:
        found = f"{out.dtype} of shape {out.shape}" if hasattr(out, "dtype") else type(out).__name__
        raise ValueError(f"out must be {like.dtype} of shape {shape}, not {found}")
    if hasattr(out, "mask") or not hasattr(out, "flags"):
        raise ValueError(f"out must be a plain NumPy, CuPy or PyTorch array, not {type(out).__name__}")
    if not out.flags.c_contiguous or not getattr(out.flags, "writeable", True):
        raise ValueError("out must be C-contiguous and writable")
    if any(np.may_share_memory(out, array) for array in apart):
        raise ValueError("out overlaps an input, and this kernel cannot work in place")
    return out


def pointwise_output(out: Array | None, like: Array, *others: Array) -> Array:
    """`output` for a pointwise kernel, which may write over an input, though not over a part of one."""
    return output(out, like.shape, like, *(array for array in (like, *others) if array is not out))
