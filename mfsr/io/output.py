"""Writing an image in its own units, at a chosen depth."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from .atomic import replacing
from .formats import handler, suffix
from .metadata import Metadata

_WRITABLE = (".png", ".tif", ".tiff", ".fits", ".fit", ".fts", ".npy", ".h5", ".hdf5")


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
        Usually ``source.metadata(reference).regridded(scale)``. Each format keeps what it has a place for.

    Returns
    -------
    The number of pixels that were saturated.
    """
    path, image = Path(path), np.asarray(image)
    stored = stored_dtype(path, image.dtype if dtype is None else dtype)
    if image.ndim < 2 or image.shape[2:] not in ((), (3,)) or not image.size:
        raise ValueError(f"{path}: an image has shape (H, W) or (H, W, 3), not {image.shape}")
    saturated = 0
    if stored.kind != "f" and image.dtype != stored:
        if not np.isfinite(image).all():
            raise ValueError(f"{path}: {stored} cannot hold NaN or infinity; write float32 to .tif, .fits, .npy or .h5")
        image, saturated = _saturate(image, stored)
    with replacing(path) as draft:
        handler(path).write(draft, np.ascontiguousarray(image, stored), metadata or Metadata())
    return saturated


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
