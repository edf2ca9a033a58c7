"""Where arrays live. Code above the kernels holds a `Device`, and never asks which one it is."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import lanes, memory, threads
from .tensors import as_array

Array = Any  # a NumPy array on the CPU, a CuPy array on a GPU


class Device:
    """The CPU, with NumPy arrays and SciPy's FFT. `gpu.py` holds the CUDA counterpart."""

    name = "cpu"
    tile_side = 512  # output pixels of a solve whose arrays stay near the cache

    @property
    def description(self) -> str:
        return f"CPU, {threads.THREADS} thread{'s' * (threads.THREADS > 1)}, {lanes.LANES} vector lanes"

    def schedule(self, package: str) -> Any:
        """The module of a kernel family that runs it here: its `cpu.py` or its `cuda.py`."""
        return _module(package, self.name)

    def map(self, function: Callable[[Any], Any], jobs: Iterable[Any], at_once: int) -> Iterator[Any]:
        """The results of independent `jobs`, in order. Here each core takes whole jobs, up to `at_once`."""
        return threads.each(function, jobs, at_once)

    def asarray(self, values: Any, dtype: DTypeLike | None = np.float32) -> Array:
        """`values` as a C-contiguous array on this device; a copy only if need be. A `dtype` of None keeps its own."""
        return np.asarray(values if type(values) is np.ndarray else to_host(values), dtype, order="C")

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        return memory.empty(shape, dtype)

    def full(self, shape: tuple[int, ...], value: float, dtype: DTypeLike = np.float32) -> Array:
        array = self.empty(shape, dtype)
        array.fill(value)
        return array

    def to_host(self, array: Array) -> np.ndarray:
        return np.asarray(array)

    def rfft2(self, image: Array) -> Array:
        from scipy import fft

        return fft.rfft2(image, workers=_fft_workers(image.size))

    def irfft2(self, spectrum: Array, shape: tuple[int, ...]) -> Array:
        """The inverse of `rfft2`. It may overwrite `spectrum`."""
        from scipy import fft

        return fft.irfft2(spectrum, shape, overwrite_x=True, workers=_fft_workers(2 * spectrum.size))


CPU = Device()


def device_of(*arrays: Any) -> Device:
    """The device that holds `arrays`. Anything that is not a GPU array counts as being on the CPU."""
    for array in arrays:
        if type(array) is not np.ndarray and hasattr(array, "__cuda_array_interface__"):
            break
    else:
        return CPU
    if not all(array is None or hasattr(array, "__cuda_array_interface__") for array in arrays):
        raise ValueError("some arrays are on the GPU and some on the CPU: move them to one device")
    from .gpu import CUDA

    return CUDA


def to_host(values: Any) -> np.ndarray:
    """`values`, from any device, as a NumPy array."""
    values = as_array("a tensor", values)
    return device_of(values).to_host(values)


def select_device(name: str = "auto") -> Device:
    """The device called "cpu" or "cuda"; "auto" is the GPU where one works."""
    if name not in ("auto", "cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu' or 'cuda', not {name!r}")
    if name == "cpu":
        return CPU
    if (reason := why_no_cuda()) is None:
        from .gpu import CUDA

        return CUDA
    if name == "cuda":
        raise ValueError(f"device 'cuda' cannot be used: {reason}. Use device 'auto' or 'cpu'")
    return CPU


@cache
def why_no_cuda() -> str | None:
    """Why CUDA cannot be used, or None after a trial kernel has run."""
    from numba import config

    if not config.ENABLE_CUDASIM and not (find_spec("cupy") and find_spec("numba_cuda")):
        return 'CuPy and numba-cuda are not both installed (in a checkout: pip install ".[cuda]")'
    try:
        from .gpu import try_a_launch

        try_a_launch()
    except Exception as error:  # a missing or broken driver or toolkit fails in many ways, and all mean "no GPU"
        return f"a trial kernel failed with {type(error).__name__}: {' '.join(str(error).split())[:200]}"
    return None


@cache
def _module(package: str, name: str) -> ModuleType:
    return import_module(f"{package}.{name}")


def _fft_workers(size: int) -> int:
    return max(1, min(threads.available(), size // 50_000))
