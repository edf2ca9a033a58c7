"""The simulator's stand-in for a CuPy array."""

from typing import Any

import numpy as np


class SimulatedArray(np.ndarray):
    """A NumPy array that stays on its pretended GPU and, like CuPy's, refuses to mix with host arrays."""

    __cuda_array_interface__ = None

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return _on_device(getattr(ufunc, method)(*_on_host(args), **{k: _on_host(v) for k, v in kwargs.items()}))

    def __array_function__(self, function: Any, kinds: Any, args: Any, kwargs: Any) -> Any:
        return self.__array_ufunc__(function, "__call__", *args, **kwargs)

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, _on_host(value))


def _on_host(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(_on_host(item) for item in value)
    if isinstance(value, SimulatedArray):
        return np.asarray(value)
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was mixed with a GPU array")
    return value


def _on_device(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return tuple(_on_device(item) for item in value)
    return np.asarray(value).view(SimulatedArray) if isinstance(value, np.ndarray | np.generic) else value
