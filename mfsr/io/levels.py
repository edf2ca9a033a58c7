"""Which value is white."""

import math

import numpy as np


def white_level(pixels: np.ndarray, data_range: float | None = None) -> float:
    """`data_range` if it is given. Else 255 for 8 bits, 1 for floats near 0..1, or the next of 255, 1023, 4095 ...

    Beyond 8 bits a type says little: 12-bit scans come in 16-bit files, and floats in any range.
    """
    if data_range is not None:
        if not 0 < data_range < math.inf:
            raise ValueError(f"data_range must be a positive number, not {data_range}")
        return data_range
    if pixels.dtype == np.uint8:
        return 255.0
    brightest, floating = float(pixels.max()), pixels.dtype.kind == "f"
    if brightest <= (2 if floating else 1):
        return 1.0
    overshoot = 1.25 if floating else 1  # noise takes floats past white
    return max(255.0, 4.0 ** math.ceil(math.log2(brightest / overshoot + 1) / 2) - 1)
