"""Move a FITS header's world coordinates to a finer pixel grid."""

import re
from typing import Any

_PER_PIXEL = re.compile(r"(CDELT[12]|CD[12]_[12])[A-Z]?|PIXSCALE|SECPIX[12]?")
_SIP = re.compile(r"[AB]P?_(\d+)_(\d+)")
# Pixel ranges of the detector, distortion tables kept in other extensions, and DSS plate solutions.
_STALE = re.compile(r"(DATA|BIAS|TRIM)SEC|(CPDIS|CPERR|DP)\d.*|D2IM.*|AMD[XY]\d+|PPO\d|PLT(RA|DEC).*|CNPIX\d")


def regrid_header(header: Any, scale: int, origin: tuple[float, float]) -> Any:
    """Return a copy for a grid `scale` times as fine, which starts at the corner of pixel `origin` (row, col)."""
    header = header.copy()

    def moved(position: float, axis: str) -> float:
        # FITS counts from 1, so a pixel's corner is at 0.5, and its first axis runs along a row.
        return (position - 0.5 - origin[2 - int(axis)]) * scale + 0.5

    # The standard's defaults must be spelled out to be scaled.
    for version in {key[6:] for key in header if re.fullmatch(r"(CTYPE|CRPIX|CRVAL)[12][A-Z]?", key)}:
        has_matrix = any(f"CD{i}_{j}{version}" in header for i in "12" for j in "12")
        for axis in "12":
            header[f"CRPIX{axis}{version}"] = moved(header.get(f"CRPIX{axis}{version}", 0.0), axis)
            if not has_matrix:
                header.setdefault(f"CDELT{axis}{version}", 1.0)

    for key in set(header):
        if _STALE.fullmatch(key):
            header.remove(key, ignore_missing=True, remove_all=True)
        elif not isinstance(header[key], int | float):
            continue
        elif _PER_PIXEL.fullmatch(key):
            header[key] /= scale
        elif powers := _SIP.fullmatch(key):
            header[key] *= float(scale) ** (1 - int(powers[1]) - int(powers[2]))
        elif re.fullmatch(r"LTM[12]_[12]", key):  # IRAF's map from detector pixels to these
            header[key] *= scale
        elif re.fullmatch(r"LTV[12]", key):
            header[key] = moved(header[key], key[-1])
    return header
