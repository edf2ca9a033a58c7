"""HDF5."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from .errors import Unusable
from .layout import array_axes
from .metadata import Metadata
from .stack import Stack

_LARGEST_CHUNK = 2**20  # values; a chunk is read whole, however little of it is wanted


def scan(path: Path, part: str | None, layout: str | None) -> list[Stack]:
    with h5py.File(path, "r") as file:
        name = part or choose_array(path, {name: item.shape for name, item in numeric_datasets(file).items()})
        dataset = file.get(name)
        if not isinstance(dataset, h5py.Dataset):
            raise Unusable(f"has no dataset {name!r}; it has: {', '.join(numeric_datasets(file))}")
        axes = array_axes(dataset.shape, layout or _text(dataset.attrs.get("layout", "")) or None)
        opener, metadata = partial(open_dataset, path.absolute(), name), _metadata(dataset.attrs)
        windowed = dataset.chunks is None or math.prod(dataset.chunks) <= _LARGEST_CHUNK
        return [Stack(str(path), dataset.shape, dataset.dtype, axes, opener, metadata=metadata, windowed=windowed)]


def reserve(path: Path, shape: tuple[int, ...], dtype: np.dtype, metadata: Metadata) -> int:
    with path.open("w+b") as handle, h5py.File(handle, "w") as file:
        image = file.create_dataset("image", shape, dtype)
        image[-1, -1] = 0  # HDF5 gives a dataset its place when it is first written to
        attributes = image.attrs
        attributes["layout"] = "HWC"[: image.ndim]
        if metadata.pixel_size:
            attributes.update(pixel_size=metadata.pixel_size, pixel_size_unit=metadata.length_unit)
        if metadata.value_unit:
            attributes["units"] = metadata.value_unit
        if profile := metadata.profile_for(colour=image.ndim == 3):
            # Too large, at times, for an attribute.
            file["icc_profile"] = np.frombuffer(profile, np.uint8)
        return int(image.id.get_offset())


@contextmanager
def open_dataset(path: Path, name: str) -> Iterator[h5py.Dataset]:
    with h5py.File(path, "r") as file:
        yield file[name]


def numeric_datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    names: list[str] = []
    file.visit(names.append)
    items = {name: file[name] for name in names}
    return {n: item for n, item in items.items() if isinstance(item, h5py.Dataset) and item.dtype.kind in "buif"}


def choose_array(path: Path, shapes: dict[str, tuple[int, ...]]) -> str:
    """Pick the array called "frames", else the only one that is more than a vector."""
    images = [name for name, shape in shapes.items() if sum(size > 1 for size in shape or ()) >= 2]
    if "frames" in images:
        return "frames"
    if not images:
        raise Unusable("holds no numeric array that could be frames")
    if len(images) > 1:
        listing = ", ".join(f"{name} {shapes[name]}" for name in images)
        raise Unusable(f"holds several arrays: {listing}; pick one, as in {path.name}::{images[0]}")
    return images[0]


def _metadata(attributes: h5py.AttributeManager) -> Metadata:
    size = np.ravel(attributes.get("pixel_size", []))
    usable = size.dtype.kind in "uif" and size.size in (1, 2) and (size > 0).all()
    return Metadata(
        pixel_size=(float(size[0]), float(size[-1])) if usable else None,
        length_unit=_text(attributes.get("pixel_size_unit", "")),
        value_unit=_text(attributes.get("units", "")),
    )


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
