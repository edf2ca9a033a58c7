"""The fused updates and reductions of conjugate gradients. Their scalars are 0-d arrays that stay on the device."""

from typing import Any

from .arguments import output, real_arrays
from .arithmetic import ZERO
from .device import Array, device_of
from .jit import shared
from .pointwise import pointwise, rows_of


def dot(a: Array, b: Array) -> Array:
    """The sum of a * b over all elements."""
    a, b = _vectors({}, a=a, b=b)
    return _dot(a, b).sum()


def cg_advance(x: Array, residual: Array, direction: Array, product: Array, top: Array, bottom: Array) -> Array:
    """In place, x += alpha direction and residual -= alpha product, with alpha = top / bottom. Returns |residual|^2.

    Where `bottom` is not positive, as after convergence, alpha is 0.
    """
    vectors = _vectors({"x": x, "residual": residual}, direction=direction, product=product)
    return _advance(*vectors, *_scalars(x, top=top, bottom=bottom)).sum()


def cg_turn(direction: Array, residual: Array, top: Array, bottom: Array) -> None:
    """In place, direction = residual + beta direction, with beta = top / bottom, or 0 if `bottom` is not positive."""
    _turn(*_vectors({"direction": direction}, residual=residual), *_scalars(direction, top=top, bottom=bottom))


def _vectors(written: dict[str, Array], **read: Array) -> list[Array]:
    named = written | read
    _, arrays = real_arrays(**named)
    if len({array.shape for array in arrays}) > 1:
        raise ValueError("shapes differ: " + ", ".join(f"{n} {a.shape}" for n, a in zip(named, arrays, strict=True)))
    for number, array in enumerate(written.values()):
        output(array, arrays[0].shape, arrays[0], *arrays[number + 1 :])
    return [rows_of(array) for array in arrays]


def _scalars(like: Array, **values: Any) -> list[Array]:
    device, scalars = device_of(like), []
    for name, value in values.items():
        if getattr(value, "dtype", None) is not like.dtype:
            _, (value,) = real_arrays(**{name: value})
        if value.size != 1:
            raise ValueError(f"{name} must be one number, not an array of shape {value.shape}")
        scalars.append(device.asarray(value, like.dtype).reshape(1))
    return scalars


@shared
def _ratio(top: Any, bottom: Any) -> Any:
    return top[0] / bottom[0] if bottom[0] > 0 else ZERO * top[0]


@pointwise(sums=1)
def _dot(plane: Any, row: Any, col: Any, a: Any, b: Any) -> Any:
    return (a[plane, row, col] * b[plane, row, col],)


@pointwise(sums=1, nanoseconds=0.3)
def _advance(
    plane: Any, row: Any, col: Any, x: Any, residual: Any, direction: Any, product: Any, top: Any, bottom: Any
) -> Any:
    alpha = _ratio(top, bottom)
    x[plane, row, col] = x[plane, row, col] + alpha * direction[plane, row, col]
    left = residual[plane, row, col] - alpha * product[plane, row, col]
    residual[plane, row, col] = left
    return (left * left,)


@pointwise()
def _turn(plane: Any, row: Any, col: Any, direction: Any, residual: Any, top: Any, bottom: Any) -> Any:
    direction[plane, row, col] = residual[plane, row, col] + _ratio(top, bottom) * direction[plane, row, col]
    return ()
