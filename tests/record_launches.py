"""A pytest plugin for the simulator: writes which kernels were launched, and on what, to the file `LAUNCHES`."""

import os
import pickle
import sys
from pathlib import Path

import numpy as np

from mfsr.kernels.simulated import SimulatedArray

_factories = {}
_launches = {}


def _sample(value):
    """A small value of the same Numba type."""
    if isinstance(value, tuple):
        return tuple(map(_sample, value))
    return np.zeros(np.minimum(value.shape, 2), value.dtype) if isinstance(value, SimulatedArray) else value


def _signature(value):
    if isinstance(value, tuple):
        return f"({', '.join(map(_signature, value))})"
    if isinstance(value, SimulatedArray):
        return f"{value.dtype}[{value.ndim if value.size else 'empty'}]"
    return type(value).__name__


def _reference(value):
    """Functions go by module and name, since a pointwise body is hidden behind its kernel."""
    return ("function", value.__module__, value.__name__) if type(value).__name__ == "function" else value


def pytest_configure():
    from mfsr.kernels import gpu

    make, start = gpu.cuda_kernel, gpu.CUDA.start

    def remember_factory(function):
        frame = sys._getframe(1)
        code = frame.f_code
        arguments = [_reference(frame.f_locals[name]) for name in code.co_varnames[: code.co_argcount]]
        _factories[function] = None if code.co_name == "<module>" else (code.co_name, arguments)
        return make(function)

    def remember_launch(kernel, blocks, threads, args):
        function = kernel.py_func
        recipe = function.__module__, function.__name__, _factories.get(function), _sample(args)
        _launches[f"{function.__module__}.{function.__qualname__}{_signature(args)}"] = recipe
        start(kernel, blocks, threads, args)

    gpu.cuda_kernel, gpu.CUDA.start = remember_factory, remember_launch


def pytest_unconfigure():
    Path(os.environ["LAUNCHES"]).write_bytes(pickle.dumps(_launches))
