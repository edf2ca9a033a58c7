"""PNG, JPEG and BMP. Pillow reads the headers; libpng handles PNG pixels, because Pillow cuts colour to 8 bits."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin

from .errors import Unusable
from .metadata import Metadata, spacing
from .orientation import TAG, is_sideways, upright
from .stack import Stack

_DECODERS = ["PNG", "JPEG", "BMP"]
_PNG_HEADER_BYTES = 33  # the signature and the IHDR chunk
_PNG_FIXED_POINT = 100_000


def scan(path: Path, part: None, layout: str | None) -> list[Stack]:
    with Image.open(path, formats=_DECODERS) as image:
        # The mode as stored: Pillow's own hides 16-bit colour, and calls 16-bit grey with alpha RGBA.
        stored_mode = str(image.tile[0].args) if image.format == "PNG" else image.mode
        if image.format == "PNG" and getattr(image, "is_animated", False):
            raise Unusable("animated PNG is not supported; save its frames as separate files")
        if image.palette is not None:
            colours = np.reshape(image.getpalette() or [], (-1, 3))
            grey = bool((colours == colours[:, :1]).all())
        else:
            grey = stored_mode[0] in "1LI"
        mode = ("L" if grey else "RGB") + "A" * image.has_transparency_data
        exif = Image.Exif()
        exif.load(image.info.get("exif", b""))
        orientation = exif.get(TAG, 1)
        size = image.size if is_sideways(orientation) else image.size[::-1]
        dtype = np.dtype(np.uint16 if ";16" in stored_mode else np.uint8)
        metadata = _metadata(image.info, orientation)
    decode = partial(_decode, path, mode, orientation)
    return [Stack(str(path), (*size, len(mode)), dtype, ("H", "W", "C"), decode, alpha=True, metadata=metadata)]


def write(path: Path, image: np.ndarray, metadata: Metadata) -> None:
    chunks = dict(metadata.png_colour)
    if profile := metadata.profile_for(colour=image.ndim == 3):
        chunks.pop(b"sRGB", None)
        chunks[b"iCCP"] = b"ICC profile\0\0" + zlib.compress(profile)
    if (size := metadata.pixel_size_in("m")) and all(1 <= 1 / side < 2**31 for side in size):
        chunks[b"pHYs"] = struct.pack(">IIB", round(1 / size[1]), round(1 / size[0]), 1)
    encoded = memoryview(imagecodecs.png_encode(image))
    with path.open("wb") as file:
        file.write(encoded[:_PNG_HEADER_BYTES])
        for name, data in chunks.items():
            PngImagePlugin.putchunk(file, name, data)
        file.write(encoded[_PNG_HEADER_BYTES:])


@contextmanager
def _decode(path: Path, mode: str, orientation: int) -> Iterator[np.ndarray]:
    with Image.open(path, formats=_DECODERS) as image:
        if image.format == "PNG" and image.palette is None:
            pixels = imagecodecs.png_decode(path.read_bytes())
        else:
            pixels = np.asarray(image.convert(mode))
    yield upright(np.atleast_3d(pixels), orientation)


def _metadata(info: dict[Any, Any], orientation: int) -> Metadata:
    dpi = info.get("dpi", (0, 0))
    colour = []
    if "srgb" in info:
        colour.append((b"sRGB", bytes([info["srgb"]])))
    for name, key in ((b"gAMA", "gamma"), (b"cHRM", "chromaticity")):
        if key in info:
            colour.append((name, np.rint(np.ravel(info[key]) * _PNG_FIXED_POINT).astype(">u4").tobytes()))
    return Metadata(
        profile=info.get("icc_profile"),
        png_colour=tuple(colour),
        pixel_size=spacing(*(dpi if is_sideways(orientation) else dpi[::-1])),
        length_unit="inch",
    )
