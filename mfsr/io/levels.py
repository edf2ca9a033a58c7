"""Which value is white."""

import math

import numpy as np
from numpy.typing import DTypeLike

_WHITES = tuple(2.0**bits - 1 for bits in (8, 10, 12, 14, 16))


def checked_white(data_range: float) -> float:
    if not 0 < data_range < math.inf:
        raise ValueError(f"data_range must be a positive number, not {data_range}")
    return data_range


def white_level(pixels: np.ndarray, data_range: float | None = None, stored_as: DTypeLike | None = None) -> float:
    """`data_range` if it is given. Else 1, or the least of 8, 10, 12, 14 or 16 bits that holds the pixels.

    Beyond 8 bits a type says little: 12-bit scans come in 16-bit files, and floats in any range. Floats that are near
    none of these get twice their largest magnitude.
    """
    if data_range is not None:
        return checked_white(data_range)
    dtype = pixels.dtype if stored_as is None else np.dtype(stored_as)
    if dtype.kind == "b":
        return 1.0
    if dtype.itemsize == 1:
        return 255.0 if dtype.kind == "u" else 127.0
    peak = float(np.abs(pixels).max(where=np.isfinite(pixels), initial=0))
    if dtype.kind in "iu":
        return next((white for white in _WHITES if peak <= white), 2 * peak)
    # Noise takes floats past white.
    return next((white for white in (1.0, *_WHITES) if white / 8 <= peak <= 1.25 * white), 2 * peak or 1.0)
