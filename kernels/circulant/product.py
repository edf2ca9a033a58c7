"""One frequency's product, written in real numbers so that a real factor costs two multiplications and not four."""

from typing import Any

import numpy as np

from ..jit import shared


@shared
def multiply_frequency(spectrum: Any, transfer: Any, is_complex: Any, frequency: Any) -> None:
    """In place. Real and imaginary parts alternate in `spectrum`, and in `transfer` if it `is_complex`."""
    even = frequency + frequency
    odd = even + np.uint64(1)
    a, b = spectrum[even], spectrum[odd]
    if is_complex:
        c, d = transfer[even], transfer[odd]
        spectrum[even], spectrum[odd] = a * c - b * d, a * d + b * c
    else:
        spectrum[even], spectrum[odd] = a * transfer[frequency], b * transfer[frequency]
