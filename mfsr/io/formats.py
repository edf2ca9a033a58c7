"""Which module handles which file. Each has ``scan(path, part, layout) -> list[Stack]``.

Some can ``write(path, image, metadata)``, and some ``reserve(path, shape, dtype, metadata)``: write all but the pixels,
and give the offset at which those go, row after row.
"""

from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ..extras import EXTRAS, needing
from .errors import reading
from .stack import Stack

_SUFFIXES = {
    "picture": ".png .jpg .jpeg .bmp",
    "netpbm": ".pgm .ppm .pnm",
    "tiff": ".tif .tiff .btf .dng",
    "npy": ".npy",
    "hdf5": ".h5 .hdf5 .hdf",
    "matlab": ".mat",
    "fits": ".fits .fit .fts .fz .fits.gz",
    "video": ".avi .mp4 .m4v .mov .mkv .webm .mpg .mpeg .mts .wmv .y4m .ser",
}
FORMATS = {ending: module for module, endings in _SUFFIXES.items() for ending in endings.split()}
PICTURES = {"picture", "netpbm", "tiff"}
_HAVE_PARTS = {"tiff", "hdf5", "matlab", "fits"}


def suffix(path: Path) -> str:
    return "".join(path.suffixes[-2:] if path.suffix.lower() == ".gz" else [path.suffix]).lower()


def handler(path: Path) -> ModuleType:
    """Import the module for this file, and with it its decoder."""
    name = FORMATS.get(suffix(path))
    if name is None:
        raise ValueError(f"{path}: not a known kind of image file; these are: {' '.join(FORMATS)}")
    with needing(name, path) if name in EXTRAS else nullcontext():
        return import_module(f".{name}", __package__)


def scan_file(path: Path, part: str | None, layout: str | None) -> list[Stack]:
    module = handler(path)
    if part is not None and FORMATS[suffix(path)] not in _HAVE_PARTS:
        raise ValueError(f"{path}: this kind of file has no named parts; leave out '::{part}'")
    with reading(path):
        return module.scan(path, part, layout)
