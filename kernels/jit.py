"""How kernels and their shared helpers are compiled, and where the compiled code is kept."""

import contextlib
import hashlib
import inspect
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import serialize
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Products may fuse into FMAs, but NaN and infinity keep their meaning. Kernels never allocate, so they need no
# reference counting, which would otherwise sit in their inner loops.
OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}
HELPER_OPTIONS = {**OPTIONS, "forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

_COMMON_SOURCES = {Path(__file__).parent, Path(__file__).parent / "lanes"}  # any kernel may depend on these

_listeners: list[Callable[[], None]] = []


def shared(function: F) -> F:
    """Mark a helper that compiles into CPU and CUDA kernels alike, and stays a plain function in Python."""
    return register_jitable(**HELPER_OPTIONS)(named_by_closure(function))


def cpu_kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile `function` on first use, without the GIL, for `threads.run` to spread over the cores."""
    return cached(numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(named_by_closure(function)))


def named_by_closure(function: F) -> F:
    """Give each specialisation that a factory makes a name of its own: names key both the cache and the linker."""
    for cell in function.__closure__ or ():
        value = cell.cell_contents
        function.__qualname__ += "_" + getattr(value, "__qualname__", repr(value))
    return function


def cache_directory() -> Path:
    """Where compiled kernels are kept: `MFSR_CACHE_DIR`, or the user's cache folder."""
    if chosen := os.environ.get("MFSR_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return Path(platformdirs.user_cache_dir("mfsr"))


def cached(dispatcher: Any) -> Any:
    """Keep a CPU or CUDA dispatcher's compiled code in `cache_directory()`."""
    with contextlib.suppress(RuntimeError):  # Numba found no writable folder: compile in every process
        dispatcher.enable_caching()
        dispatcher._cache._cache_file = _CompiledFiles(dispatcher.py_func)
    return dispatcher


@contextlib.contextmanager
def announce_compilation(callback: Callable[[], None]) -> Iterator[None]:
    """Within this context, call `callback` once, when the first kernel turns out not to be in the cache."""
    _listeners.append(callback)
    try:
        yield
    finally:
        if callback in _listeners:
            _listeners.remove(callback)


class _CompiledFiles:
    """One file per compiled signature, named after everything that the code depends on.

    This stands in for Numba's index file, which misses changes to helpers in other files, and which two processes
    can write at cross purposes.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function

    def load(self, key: tuple[Any, ...]) -> Any:
        try:
            return pickle.loads(self._path(key).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            while _listeners:
                _listeners.pop()()
            return None

    def save(self, key: tuple[Any, ...], data: Any) -> None:
        path = self._path(key)
        with contextlib.suppress(OSError):  # a full or read-only cache only costs time
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{uuid.uuid4().hex}")
            partial.write_bytes(serialize.dumps(data))
            partial.replace(path)

    def _path(self, key: tuple[Any, ...]) -> Path:
        function = self._function
        parts = [function, *(cell.cell_contents for cell in function.__closure__ or ())]
        folders = {Path(inspect.getfile(part)).parent for part in parts if inspect.isfunction(part)}
        sources = sorted(_source_digest(folder) for folder in folders | _COMMON_SOURCES)
        # The key's last part hashes a pickle of the closure, which differs between processes; the name replaces it.
        identity = (function.__module__, function.__qualname__, key[:-1], sources, numba.__version__, sys.version)
        return cache_directory() / f"{function.__name__}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"


@cache
def _source_digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()
