"""The simulator's stand-in for a CuPy array: it refuses what CuPy 14 refuses."""

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_ATTRIBUTES = """T all any argmax argmin argpartition argsort astype choose clip compress conj conjugate copy cumprod
    cumsum diagonal dot dtype fill flags flatten imag item itemsize max mean min nbytes ndim nonzero partition prod put
    ravel real repeat reshape round searchsorted shape size sort squeeze std strides sum swapaxes take tobytes tolist
    trace transpose var view"""
_ABSENT_FUNCTIONS = """block einsum_path geomspace histogram_bin_edges insert matrix_norm multi_dot nanpercentile
    nanquantile svdvals unstack vecdot vector_norm"""
_ABSENT_KEYWORDS = {"initial", "subok", "where"}


class SimulatedArray(NDArrayOperatorsMixin):
    """An array on a pretended GPU. It never turns into a NumPy array or scalar unasked, and does not mix with them."""

    def __init__(self, values: np.ndarray | np.generic) -> None:
        self.host = np.asarray(values)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self.host.__array_interface__ | {"data": (self.host.ctypes.data if self.host.size else 0, False)}

    def __array__(self, *args: Any, **kwargs: Any) -> np.ndarray:
        raise TypeError("a GPU array cannot be converted to a NumPy array implicitly: use to_host")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if method != "__call__":
            raise TypeError(f"CuPy has {ufunc.__name__}.{method} for few functions, if any")
        return _call(ufunc, *map(_operand, args), **kwargs)

    def __array_function__(self, function: Any, kinds: Any, args: Any, kwargs: Any) -> Any:
        if function.__name__ in _ABSENT_FUNCTIONS.split():
            raise TypeError(f"CuPy has no {function.__name__}")
        return _call(function, *(map(_operand, args) if function in (np.where, np.clip) else args), **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name not in _ATTRIBUTES.split():
            raise AttributeError(f"a GPU array has no attribute {name!r}")
        value = getattr(self.host, name)
        return (lambda *args, **kwargs: _call(value, *args, **kwargs)) if callable(value) else on_device(value)

    def __getitem__(self, index: Any) -> "SimulatedArray":
        return SimulatedArray(self.host[_index(index)])

    def __setitem__(self, index: Any, value: Any) -> None:
        self.host[_index(index)] = on_host(_operand(value))

    def __len__(self) -> int:
        return len(self.host)

    def __bool__(self) -> bool:
        return bool(self.host)

    def __int__(self) -> int:
        return int(self.host)

    def __float__(self) -> float:
        return float(self.host)

    def __format__(self, spec: str) -> str:
        return format(self.host, spec)


def on_host(value: Any) -> Any:
    """`value`, with a NumPy array for each GPU array in it. It may hold no NumPy array yet."""
    if type(value) in (tuple, list):
        return type(value)(map(on_host, value))
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was mixed with a GPU array")
    return value.host if isinstance(value, SimulatedArray) else value


def on_device(value: Any) -> Any:
    """`value`, with a GPU array for each NumPy array or scalar in it."""
    if type(value) in (tuple, list):
        return type(value)(map(on_device, value))
    return SimulatedArray(value) if isinstance(value, np.ndarray | np.generic) else value


def _call(function: Any, *args: Any, **kwargs: Any) -> Any:
    if absent := _ABSENT_KEYWORDS & set(kwargs):
        raise TypeError(f"CuPy's {function.__name__} takes no {absent.pop()}=")
    return on_device(function(*on_host(args), **{name: on_host(value) for name, value in kwargs.items()}))


def _operand(value: Any) -> Any:
    if isinstance(value, tuple | list):
        raise TypeError("CuPy does not take a list for an array")
    return value


def _index(index: Any) -> tuple[Any, ...]:
    """CuPy takes lists and NumPy arrays as indices, but only one mask, and that with no other array."""
    parts = [
        part.host if isinstance(part, SimulatedArray) else part for part in (index if type(index) is tuple else [index])
    ]
    arrays = [np.asarray(part) for part in parts if isinstance(part, list | np.ndarray)]
    if len(arrays) > 1 and any(array.dtype == bool for array in arrays):
        raise IndexError("CuPy does not combine a mask with other arrays in an index")
    return tuple(parts)
