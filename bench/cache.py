"""A disk cache for the peers' results, so that a re-run computes only ours."""

import ast
import functools
import hashlib
import inspect
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import ParamSpec

import numpy as np
import platformdirs

_Inputs = ParamSpec("_Inputs")
Arrays = dict[str, np.ndarray]


def cache_folder() -> Path:
    return platformdirs.user_cache_path("mfsr-bench")


def cached(*sources: ModuleType) -> Callable[[Callable[_Inputs, Arrays]], Callable[_Inputs, Arrays]]:
    """Keep a function's arrays, keyed on its arguments and on the code of its own module and of ``sources``."""

    def decorate(function: Callable[_Inputs, Arrays]) -> Callable[_Inputs, Arrays]:
        @functools.wraps(function)
        def lookup(*args: _Inputs.args, **kwargs: _Inputs.kwargs) -> Arrays:
            key = hashlib.sha256()
            for module in (inspect.getmodule(function), *sources):
                key.update(_code(module))
            for name, value in inspect.signature(function).bind(*args, **kwargs).arguments.items():
                array = np.asarray(value)
                key.update(f"{name} {array.dtype} {array.shape}".encode())
                key.update(repr(value).encode() if array.dtype == object else array.tobytes())
            path = cache_folder() / f"{function.__name__}-{key.hexdigest()[:32]}.npz"
            if not path.exists():
                _save(function(*args, **kwargs), path)
            with np.load(path) as arrays:
                return dict(arrays)

        return lookup

    return decorate


@functools.cache
def _code(module: ModuleType) -> bytes:
    """The module's source without its comments and layout."""
    return ast.unparse(ast.parse(inspect.getsource(module))).encode()


def _save(arrays: Arrays, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        np.savez(file, allow_pickle=False, **arrays)
    Path(file.name).replace(path)
