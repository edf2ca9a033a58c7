"""FITS, through Astropy. Rows stay in stored order."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from .errors import BAYER, TRUNCATED, Unusable
from .layout import ambiguous, by_rank, parse_layout
from .metadata import Metadata
from .stack import Stack

_WARNINGS_LOCK = threading.Lock()  # catch_warnings swaps global state
_NOT_FRAMES = {"ERR", "ERROR", "DQ", "VAR", "VARIANCE", "IVAR", "UNCERT", "MASK", "FLAGS", "WHT", "WEIGHT", "CTX"}
_NOT_FRAMES |= {"WCSDVARR", "D2IMARR"}
# Cards about the stored numbers, the extension, or the axes that the output does not have.
_NOT_CARRIED = re.compile(
    r"BLANK|CHECKSUM|DATASUM|DATAM(IN|AX)|EXT(NAME|VER)|INHERIT|NEXTEND|WCSAXES[A-Z]?"
    r"|C(TYPE|RPIX|RVAL|DELT|UNIT|ROTA)[34][A-Z]?|(CD|PC)([34]_\d|\d_[34])[A-Z]?"
)


def scan(path: Path, part: str | None, layout: str | None) -> list[Stack]:
    with _opened(path) as hdus:
        images = {k: hdu for k, hdu in enumerate(hdus) if hdu.is_image and len(hdu.shape) >= 2}
        if part is None:
            chosen = [k for k, hdu in images.items() if hdu.name not in _NOT_FRAMES]
        else:
            chosen = [k for k, hdu in images.items() if part.upper() in (str(k), hdu.name)]
        if not chosen:
            raise Unusable("holds no image" + (f" extension {part!r}" if part else ""))
        opener = partial(_opened, path)
        return [_stack(f"{path}::{k}" if len(chosen) > 1 else str(path), opener, k, hdus, layout) for k in chosen]


def write(path: Path, image: np.ndarray, metadata: Metadata) -> None:
    header = (metadata.fits_header or fits.Header()).copy(strip=True)
    for key in filter(_NOT_CARRIED.fullmatch, set(header)):
        header.remove(key, remove_all=True)
    if metadata.value_unit:
        header["BUNIT"] = metadata.value_unit.encode("ascii", "replace").decode()
    if size := metadata.pixel_size_in("um"):
        header["YPIXSZ"], header["XPIXSZ"] = size
    if image.ndim == 3:
        image = np.moveaxis(image, 2, 0).copy()
        header["CTYPE3"] = "RGB"
    fits.PrimaryHDU(image, header).writeto(path, overwrite=True, output_verify="silentfix+ignore")


def _stack(name: str, opener: Any, index: int, hdus: fits.HDUList, layout: str | None) -> Stack:
    hdu = hdus[index]
    header = hdu.header.copy()
    if index and not hdus[0].shape:
        header.extend(hdus[0].header, unique=True)
    if layout is None and len(hdu.shape) == 3:
        if str(header.get("CTYPE3", "")).startswith("RGB"):
            layout = "CHW"
        elif hdu.shape[0] == 3:
            raise ambiguous(hdu.shape, "PHW", "CHW")
    axes = parse_layout(layout or by_rank(hdu.shape, "PHW", "PCHW"), hdu.shape)
    # Demosaicing programs tend to leave the card in.
    if "C" not in axes and re.fullmatch(r"[RGB]{4,}", str(header.get("BAYERPAT", header.get("COLORTYP", ""))).upper()):
        raise Unusable(BAYER)
    size = header.get("YPIXSZ"), header.get("XPIXSZ")
    metadata = Metadata(
        pixel_size=size if all(isinstance(side, int | float) and side > 0 for side in size) else None,
        length_unit="um",
        value_unit=str(header.get("BUNIT", "")),
        fits_header=header,
    )
    # Reading the last pixel gives the dtype after BSCALE, BZERO and BLANK, and shows that the file is whole.
    try:
        dtype = hdu.section[tuple(slice(side - 1, side) for side in hdu.shape)].dtype
    except (TypeError, ValueError) as error:
        raise OSError(TRUNCATED) from error
    return Stack(name, hdu.shape, dtype, axes, opener, metadata=metadata, pick=partial(_section, index))


@contextmanager
def _opened(path: Path) -> Iterator[fits.HDUList]:
    # Astropy only warns of a file that is cut short, among many warnings about harmless old headers.
    with _WARNINGS_LOCK, warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always", AstropyWarning)
        hdus = fits.open(path, memmap=False, lazy_load_hdus=False)
    with hdus:
        if any("Error validating header" in str(complaint.message) for complaint in complaints):
            raise OSError("an extension's header is damaged or cut short")
        yield hdus


def _section(index: int, hdus: fits.HDUList) -> Any:
    return hdus[index].section
