"""TIFF, through tifffile: which series are frames, and what their axes and tags mean."""

import math
import struct
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT

from .errors import BAYER, TRUNCATED, Unusable
from .layout import Axes, option, parse_layout
from .metadata import Metadata, spacing
from .orientation import TAG, is_sideways
from .stack import Stack
from .tiff_pixels import Pages, open_series

_RESOLUTION_UNITS: dict[int, str] = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm"}
_LARGEST_CLASSIC = 2**32 - 2**25  # bytes of pixels that leave room for the tags; more need BigTIFF
_GREY_OR_RGB = {PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE, PHOTOMETRIC.RGB}
# Time, and tifffile's two names for unlabelled pages.
_LETTERS = {"T": "P", "I": "P", "Q": "P", "Y": "H", "X": "W", "S": "C", "C": "C"}


def scan(path: Path, part: str | None, layout: str | None) -> list[Stack]:
    with tifffile.TiffFile(path) as file:
        _check_chain(file)
        found = [((s, k), level) for s, series in enumerate(file.series) for k, level in enumerate(series.levels)]
        if any(
            series.keyframe.photometric == PHOTOMETRIC.CFA or "CFAPattern" in series.keyframe.tags
            for _, series in found
        ):
            raise Unusable(BAYER)
        # Thumbnails and pyramid levels are not frames.
        found = [(key, series) for key, series in found if not series.keyframe.is_reduced | series.keyframe.is_subifd]
        if not found:
            raise Unusable("holds no full-size image")
        if part is not None:
            if not part.isdecimal() or int(part) >= len(found):
                raise Unusable(f"has no series {part!r}; they are numbered 0 to {len(found) - 1}")
            found = [found[int(part)]]
        elif len(found) > 1 and (file.is_ome or len({series.keyframe.shape for _, series in found}) > 1):
            shapes = ", ".join(str(series.shape) for _, series in found[:4])
            raise Unusable(f"holds separate images, of shapes {shapes}; pick one, as in {path.name}::0")
        opener = partial(open_series, path.absolute())
        return [_stack(str(path), opener, key, series, layout) for key, series in found]


def reserve(path: Path, shape: tuple[int, ...], dtype: np.dtype, metadata: Metadata) -> int:
    unit = {name: code for code, name in _RESOLUTION_UNITS.items()}.get(metadata.length_unit)
    size, description = metadata.pixel_size, None
    if size and unit is None:
        # TIFF itself knows only inches and centimetres. ImageJ's description names any other unit.
        name = metadata.length_unit.replace("\u00b5", "u").replace("\u03bc", "u").encode("ascii", "replace").decode()
        description = f"ImageJ=1.11a\nunit={name}\n"
    place = tifffile.imwrite(
        path,
        shape=shape,
        dtype=dtype,
        bigtiff=math.prod(shape) * dtype.itemsize > _LARGEST_CLASSIC,
        photometric="rgb" if len(shape) == 3 else "minisblack",
        iccprofile=metadata.profile_for(colour=len(shape) == 3),
        resolution=size and (1 / size[1], 1 / size[0]),
        resolutionunit=unit or RESUNIT.NONE,
        description=description,
        metadata=None,
        returnoffset=True,
    )
    assert place is not None
    return place[0]


def _stack(name: str, opener: Any, key: tuple[int, int], series: tifffile.TiffPageSeries, layout: str | None) -> Stack:
    page, file = series.keyframe, series.keyframe.parent
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    if page.photometric not in _GREY_OR_RGB and not decoded_to_rgb:
        raise Unusable(f"its colour space is {getattr(page.photometric, 'name', page.photometric)}; save it as RGB")
    if series.is_multifile:
        raise Unusable("is one part of a multi-file OME set; export the set as one file")
    _check_data(file, series)
    pages = Pages(series)
    axes = parse_layout(layout, pages.shape) if layout else _axes(file, pages.labels, pages.shape)
    return Stack(
        name,
        pages.shape,
        pages.dtype,
        axes,
        opener,
        alpha=any(page.extrasamples[-1:]),
        metadata=_metadata(file, page, key[0]),
        pick=methodcaller("__call__", *key),
        windowed=series.dataoffset is not None,
    )


def _axes(file: tifffile.TiffFile, labels: str, shape: tuple[int, ...]) -> Axes:
    letters = _LETTERS
    imagej = file.imagej_metadata or {}
    # ImageJ calls the pages of every plain stack slices. They are depths only if it has been told so.
    if imagej and "T" not in labels and not imagej.get("hyperstack") and "spacing" not in imagej:
        letters = letters | {"Z": "P"}
    axes = tuple(
        0 if size == 1 and label not in "YX" else letters.get(label, label)
        for label, size in zip(labels, shape, strict=True)
    )
    named = [axis for axis in axes if axis]
    channels = shape[labels.index("C")] if "C" in labels else 1
    if len(set(named)) == len(named) and set(named) <= set("PHWC") and channels in (1, 3):
        return axes
    frames = labels.index("T") if "T" in labels else 0
    example = ",".join(
        "P" if k == frames else {"Y": "H", "X": "W", "S": "C"}.get(label, "0") for k, label in enumerate(labels)
    )
    raise Unusable(
        f"has axes {labels} of sizes {shape}, and channels and Z slices are not frames; say which axis is, "
        f"and pick one plane of any other, as in {option(example)}"
    )


def _metadata(file: tifffile.TiffFile, page: tifffile.TiffPage, series: int) -> Metadata:
    unit = (file.imagej_metadata or {}).get("unit") or _RESOLUTION_UNITS.get(page.resolutionunit, "")
    size = spacing(*page.resolution[::-1]) if unit and "XResolution" in page.tags else None
    if file.ome_metadata:
        images = tifffile.xml2dict(file.ome_metadata)["OME"].get("Image", {})
        pixels = (images[series] if isinstance(images, list) else images).get("Pixels", {})
        if pixels.get("PhysicalSizeX") and pixels.get("PhysicalSizeY"):
            size, unit = (pixels["PhysicalSizeY"], pixels["PhysicalSizeX"]), pixels.get("PhysicalSizeXUnit", "um")
    if size and is_sideways(page.tags.valueof(TAG, 1)):
        size = size[1], size[0]
    return Metadata(profile=page.iccprofile, pixel_size=size, length_unit=str(unit))


def _check_chain(file: tifffile.TiffFile) -> None:
    """tifffile stops at a link to a page that is not there, and carries on with the pages before it."""
    if not file.pages:
        raise OSError(TRUNCATED)
    file.filehandle.seek(file.pages.next_page_offset or 0)
    link = file.filehandle.read(file.tiff.offsetsize)
    if len(link) < file.tiff.offsetsize or struct.unpack(file.tiff.offsetformat, link)[0]:
        raise OSError(TRUNCATED)


def _check_data(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> None:
    if series.dataoffset is not None:
        end = series.dataoffset + series.nbytes
    elif (last := series[len(series) - 1]) is None:
        raise OSError(TRUNCATED)
    else:
        end = max(offset + count for offset, count in zip(last.dataoffsets, last.databytecounts, strict=True))
    # Faced with a short ImageJ stack, tifffile settles for its first page.
    lost_pages = series.kind != "imagej" and (file.imagej_metadata or {}).get("images", 1) > len(file.pages)
    if lost_pages or end > file.filehandle.size:
        raise OSError(TRUNCATED)
