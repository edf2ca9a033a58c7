"""Writing an image in its own units, at a chosen depth."""

import io
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from .atomic import check_outputs, replacing, writing
from .formats import handler, suffix
from .metadata import Metadata
from .room import check_disk, check_memory
from .source import FrameSource

_WRITABLE = (".png", ".tif", ".tiff", ".fits", ".fit", ".fts", ".npy", ".h5", ".hdf5")
_USE_FLOATS = "write float32 to .tif, .fits, .npy or .h5"


def stored_dtype(path: str | os.PathLike[str], dtype: DTypeLike) -> np.dtype:
    """The type in which `path` would hold a result from frames of `dtype`: the same integer type, else float32.

    Raises if it cannot, so call it before the work.
    """
    path, dtype = Path(path), np.dtype(dtype)
    if suffix(path) not in _WRITABLE:
        raise ValueError(f"{path}: cannot write this kind of file; use one of {' '.join(_WRITABLE)}")
    handler(path)
    stored = np.dtype(dtype.name if dtype.kind in "ui" else np.float32)
    if suffix(path) == ".png" and stored not in (np.uint8, np.uint16):
        raise ValueError(f"{path}: PNG holds only uint8 or uint16, not {stored} values; use .tif, .fits, .npy or .h5")
    return stored


def check_room(path: Path, shape: tuple[int, ...], dtype: DTypeLike) -> None:
    """Raise, before the work, unless an image of `shape` from frames of `dtype` can be written to `path`."""
    size = math.prod(shape) * stored_dtype(path, dtype).itemsize
    check_outputs([path])
    if hasattr(handler(path), "reserve"):
        with writing(path):
            check_disk(size, path.resolve().parent)
    else:
        check_memory(2 * size, f"{path}: encoding it", "write .h5, .npy or .tif instead")


def output_metadata(
    source: FrameSource,
    scale: int,
    reference: int = 0,
    region: Sequence[int] | None = None,
    motion: np.ndarray | None = None,
) -> Metadata:
    """Describe a reconstruction of `source` on the grid of frame `reference`, within (top, left, height, width).

    A given `motion` sets the grid by itself. If that is no frame's grid, no frame's FITS header applies.
    """
    origin = (region[0], region[1]) if region else (0, 0)
    if motion is not None:
        still = [[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2]]
        on_grid = np.flatnonzero(np.isclose(motion, still, atol=1e-6).all(axis=(1, 2)))
        if not on_grid.size:
            return replace(source.metadata(), fits_header=None).regridded(scale)
        reference = int(on_grid[0])
    return source.metadata(reference).regridded(scale, origin)


def write_image(
    path: str | os.PathLike[str], image: np.ndarray, dtype: DTypeLike | None = None, metadata: Metadata | None = None
) -> int:
    """Write an (H, W) or (H, W, 3) image atomically, in the format that the suffix names. Values are never rescaled.

    Parameters
    ----------
    dtype
        The frames' dtype, to keep their depth; by default the image's. For an integer type, values are rounded, and
        those beyond its range are saturated.
    metadata
        Usually from `output_metadata`. Each format keeps what it has a place for.

    Returns
    -------
    The number of pixels that were saturated.
    """
    image = np.asarray(image)
    with image_writer(path, image.shape, image.dtype if dtype is None else dtype, metadata) as append:
        return append(image)


@contextmanager
def image_writer(
    path: str | os.PathLike[str], shape: tuple[int, ...], dtype: DTypeLike, metadata: Metadata | None = None
) -> Iterator[Callable[[np.ndarray], int]]:
    """`write_image` in bands: gives a function that takes the next rows, and counts those pixels that it saturated.

    Only PNG and FITS are held in memory until the end.
    """
    path, metadata = Path(path), metadata or Metadata()
    stored, module = stored_dtype(path, dtype), handler(path)
    if len(shape) < 2 or shape[2:] not in ((), (3,)) or 0 in shape:
        raise ValueError(f"{path}: an image has shape (H, W) or (H, W, 3), not {shape}")

    def append(rows: np.ndarray) -> int:
        saturated = 0
        if stored.kind != "f" and rows.dtype != stored:
            if not np.isfinite(rows).all():
                raise ValueError(f"{path}: {stored} cannot hold NaN or infinity; {_USE_FLOATS}")
            rows, saturated = _saturate(rows, stored)
        with writing(path):
            file.write(np.ascontiguousarray(rows, stored).ravel().data)
        return saturated

    file: BinaryIO
    with replacing(path) as draft:
        if hasattr(module, "reserve"):
            offset = module.reserve(draft, shape, stored, metadata)
            with draft.open("r+b") as file:
                file.seek(offset)
                yield append
        else:
            file = pixels = io.BytesIO()
            yield append
            module.write(draft, np.frombuffer(pixels.getbuffer(), stored).reshape(shape), metadata)


def write_stack(path: str | os.PathLike[str], frames: np.ndarray) -> None:
    """Write (P, H, W) or (P, H, W, 3) frames atomically, as the pages of a TIFF file."""
    import tifffile

    with replacing(Path(path)) as draft:
        tifffile.imwrite(draft, frames, photometric="rgb" if frames.ndim == 4 else "minisblack")


def _saturate(image: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, int]:
    limits = np.iinfo(dtype)
    rounded = np.rint(image, dtype=np.result_type(image.dtype, np.float32))
    # The maximum of a wide type is not a float; one more than it is.
    below, above = rounded < float(limits.min), rounded >= float(limits.max + 1)
    outside = below | above
    rounded[outside] = 0
    whole = rounded.astype(dtype)
    whole[below], whole[above] = limits.min, limits.max
    return whole, int(np.count_nonzero(np.atleast_3d(outside).any(axis=2)))
