"""PGM and PPM, through netpbmfile, which keeps the stored values. Pillow stretches 12 bits and cuts 16-bit colour."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from netpbmfile import NetpbmFile

from .errors import Unusable
from .stack import Stack


def scan(path: Path, part: None, layout: str | None) -> list[Stack]:
    with NetpbmFile(path) as file:
        if file.magicnumber not in ("P2", "P3", "P5", "P6"):
            raise Unusable(f"is a {file.magicnumber} file, not a PGM or a PPM")
        # netpbmfile would take the later images' headers for pixels.
        if file.frames > 1:
            raise Unusable("holds more than one image; save each in its own file")
        shape = (file.height, file.width, file.depth)
        return [Stack(str(path), shape, file.dtype, ("H", "W", "C"), partial(_decode, path, shape))]


@contextmanager
def _decode(path: Path, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    with NetpbmFile(path) as file:
        yield file.asarray().reshape(shape)
