"""NumPy's .npy, mapped into memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from .layout import array_axes
from .metadata import Metadata
from .stack import Stack


def scan(path: Path, part: None, layout: str | None) -> list[Stack]:
    with _mapped(path) as array:
        axes, opener = array_axes(array.shape, layout), partial(_mapped, path.absolute())
        return [Stack(str(path), array.shape, array.dtype, axes, opener, windowed=True)]


def reserve(path: Path, shape: tuple[int, ...], dtype: np.dtype, metadata: Metadata) -> int:
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        return file.tell()


@contextmanager
def _mapped(path: Path) -> Iterator[np.ndarray]:
    yield np.lib.format.open_memmap(path, mode="r")
