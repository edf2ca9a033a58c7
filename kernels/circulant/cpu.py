"""The spectral multiply on the CPU, between SciPy's FFTs, for the shapes that `cpu_fused.py` does not take."""

from typing import Any

import numpy as np

from .. import threads
from ..jit import cpu_kernel
from ..lanes import LANES
from .cpu_fused import fused_product, fuses
from .product import multiply_frequency

__all__ = ["DIRECT_TAPS", "fused_product", "fuses", "multiply"]

# Up to this many taps the direct kernel beats three FFTs. Measured, the crossing moves little with the image's size.
DIRECT_TAPS = 24 * LANES


def multiply(spectra: np.ndarray, transfer: np.ndarray, is_complex: bool) -> None:
    threads.run(_multiply_frequencies, spectra.shape[1] // 2, 0.15 * spectra.size, spectra, transfer, is_complex)


@cpu_kernel
def _multiply_frequencies(start: int, stop: int, spectra: Any, transfer: Any, is_complex: bool) -> None:
    for plane in range(len(spectra)):
        for frequency in range(np.uint64(start), np.uint64(stop)):
            multiply_frequency(spectra[plane], transfer, is_complex, frequency)
