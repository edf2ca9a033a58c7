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
        return [Stack(str(path), array.shape, array.dtype, array_axes(array.shape, layout), partial(_mapped, path))]


def write(path: Path, image: np.ndarray, metadata: Metadata) -> None:
    with path.open("wb") as file:
        np.save(file, image)


@contextmanager
def _mapped(path: Path) -> Iterator[np.ndarray]:
    yield np.lib.format.open_memmap(path, mode="r")
