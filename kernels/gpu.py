"""The only importer of `numba.cuda` and CuPy: GPU arrays, FFTs and kernel launches.

Under `NUMBA_ENABLE_CUDASIM=1` the same pipeline runs in Numba's simulator, on NumPy and SciPy.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba import config
from numpy.typing import DTypeLike

from .device import CPU, Array, Device
from .jit import cached, named_by_closure
from .simulated import SimulatedArray, on_host

vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 refers to this name, which NumPy 2.5 removed

from numba import cuda  # noqa: E402

SIMULATED = bool(config.ENABLE_CUDASIM)

if SIMULATED:
    from .simulated_threads import Turns

    vars(import_module("numba.cuda.simulator.kernel"))["BlockManager"] = Turns

# The simulator runs a Python thread per CUDA thread. Tiny blocks keep it quick, and make partial blocks common.
BLOCK_ROWS, BLOCK_COLS = (2, 4) if SIMULATED else (8, 32)

warnings.filterwarnings("ignore", "Grid size .* will likely result in GPU under-utilization")


def cuda_kernel(function: Callable[..., None]) -> Any:
    """`@cuda.jit`, compiled on first use and kept in our cache. Start it with `launch`."""
    function = named_by_closure(function)
    # Link-time optimisation would compile each kernel a second time, and there is nothing to link it with.
    return cuda.jit(function) if SIMULATED else cached(cuda.jit(function, lto=False))


def device_function(function: Callable[..., Any]) -> Any:
    """A helper that needs `cuda` itself: thread indices, shared memory or barriers."""
    return cuda.jit(device=True, **({} if SIMULATED else {"forceinline": True}))(named_by_closure(function))


def launch(
    kernel: Any,
    shape: tuple[int, ...],
    *args: Any,
    tile: tuple[int, int] | None = None,
    block: tuple[int, int] | None = None,
) -> None:
    """Start `kernel(tiles, *args)` with one block of (rows, cols) threads for each tile of (planes, rows, cols).

    By default a tile has a pixel for each thread, and a block is (BLOCK_ROWS, BLOCK_COLS).
    The grid is one-dimensional, since the other two stop at 65,535 blocks; `block_position(tiles)` decodes it.
    """
    block = block or (BLOCK_ROWS, BLOCK_COLS)
    (planes, rows, cols), tile = shape, tile or block
    down, across = -(-rows // tile[0]), -(-cols // tile[1])
    if planes * down * across:
        CUDA.start(kernel, planes * down * across, block[::-1], ((np.uint32(down), np.uint32(across)), *args))


@device_function
def block_position(tiles: Any) -> Any:
    """This block's plane, tile row and tile column."""
    down, across = tiles
    block = np.uint32(cuda.blockIdx.x)
    strip = np.uint32(block // across)
    plane = np.uint32(strip // down)
    return np.int32(plane), np.int32(strip - plane * down), np.int32(block - strip * across)


@device_function
def thread_position(tiles: Any) -> Any:
    """This thread's plane, row and column, where a launch has one thread for each pixel."""
    plane, row, col = block_position(tiles)
    return plane, np.int32(row * BLOCK_ROWS + cuda.threadIdx.y), np.int32(col * BLOCK_COLS + cuda.threadIdx.x)


class _Gpu(Device):
    name = "cuda"
    tile_side = 2048

    def map(self, function: Callable[[Any], Any], jobs: Iterable[Any], at_once: int) -> Iterator[Any]:
        return map(function, jobs)


class _Cuda(_Gpu):
    """The current GPU, with CuPy arrays. Kernels are queued on CuPy's current stream."""

    @cached_property
    def _number(self) -> int:
        """The GPU of the first launch. Taps and tables are kept there, where another GPU could not read them."""
        return self._cupy.cuda.runtime.getDevice()

    @cached_property
    def _cupy(self) -> Any:
        return import_module("cupy")

    @cached_property
    def _fft(self) -> Any:
        return import_module("cupyx.scipy.fft")

    @property
    def description(self) -> str:
        return "CUDA, " + self._cupy.cuda.runtime.getDeviceProperties(self._cupy.cuda.Device().id)["name"].decode()

    def asarray(self, values: Any, dtype: DTypeLike | None = np.float32) -> Array:
        return self._cupy.asarray(values, dtype, order="C")

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        return self._cupy.empty(shape, dtype)

    def to_host(self, array: Array) -> np.ndarray:
        return self._cupy.asarray(array).get()

    def rfft2(self, image: Array) -> Array:
        return self._fft.rfft2(image)

    def irfft2(self, spectrum: Array, shape: tuple[int, ...]) -> Array:
        return self._fft.irfft2(spectrum, shape, overwrite_x=True)

    def start(self, kernel: Any, blocks: int, threads: tuple[int, ...], args: tuple[Any, ...]) -> None:
        if (number := self._cupy.cuda.runtime.getDevice()) != self._number:
            raise ValueError(f"this process has run kernels on GPU {self._number}: start another for GPU {number}")
        enqueue(kernel, blocks, threads, self._cupy.cuda.get_current_stream().ptr, args)

    def borrow(self, foreign: Any) -> Array:
        """Another library's array, on the same memory. CuPy's current stream waits for that library's."""
        return self._cupy.from_dlpack(foreign)

    @contextmanager
    def in_stream(self, number: int, handle: int) -> Iterator[None]:
        """Within this context, work on GPU `number`, in another library's stream."""
        stream, foreign = self._cupy.cuda.Stream, SimpleNamespace(__cuda_stream__=lambda: (0, handle))
        with self._cupy.cuda.Device(number), stream.from_external(foreign) if handle else stream.null:
            yield


class Simulated(_Gpu):
    """Numba's CUDA simulator, with arrays that behave like CuPy's."""

    description = "CUDA simulator"

    def asarray(self, values: Any, dtype: DTypeLike | None = np.float32) -> Array:
        if not isinstance(values, SimulatedArray):
            return SimulatedArray(np.array(values, dtype, order="C"))
        converted = np.asarray(values.host, dtype, order="C")
        return values if converted is values.host else SimulatedArray(converted)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        return SimulatedArray(np.full(shape, np.nan if np.dtype(dtype).kind in "fc" else 0, dtype))

    def to_host(self, array: Array) -> np.ndarray:
        return array.host.copy()

    def rfft2(self, image: Array) -> Array:
        return SimulatedArray(CPU.rfft2(image.host))

    def irfft2(self, spectrum: Array, shape: tuple[int, ...]) -> Array:
        return SimulatedArray(CPU.irfft2(spectrum.host, shape))

    def start(self, kernel: Any, blocks: int, threads: tuple[int, ...], args: tuple[Any, ...]) -> None:
        # Wrapped in a tuple, arrays reach the kernel as they are, which is many times quicker than the simulator's
        # own array class.
        cuda.jit(lambda packed: kernel(*packed))[blocks, threads](_mapped(on_host, args))


def enqueue(kernel: Any, blocks: int, threads: tuple[int, ...], stream: int, args: tuple[Any, ...]) -> None:
    """Queue `kernel` on the stream with that handle, without waiting for anything."""
    wrapped = _mapped(lambda array: cuda.as_cuda_array(array, sync=False), args)
    kernel[blocks, threads, _external_stream(stream) if stream else 0](*wrapped)


def _mapped(wrap: Callable[[Array], Any], value: Any) -> Any:
    """A kernel's arguments, with `wrap` applied to each array."""
    if isinstance(value, tuple):
        return tuple(_mapped(wrap, item) for item in value)
    if hasattr(value, "__cuda_array_interface__"):
        return wrap(value)
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was passed to a CUDA kernel")
    return value


@cache
def _external_stream(pointer: int) -> Any:
    return cuda.external_stream(pointer)


CUDA: Any = Simulated() if SIMULATED else _Cuda()


@cuda_kernel
def _mark(tiles: Any, flag: Any) -> None:
    flag[0, 0] = np.float32(1)


def try_a_launch() -> None:
    """Raise unless the driver, the compiler, the allocator and the FFT library all work."""
    flag = CUDA.full((8, 8), 0)
    launch(_mark, (1, 1, 1), flag, block=(1, 1))
    if CUDA.to_host(CUDA.rfft2(flag))[0, 0] != 1:
        raise RuntimeError("the kernel gave a wrong result")
