"""The spectral multiply on the GPU: a thread for each frequency."""

from typing import Any

import numpy as np

from ..device import Array
from ..gpu import BLOCK_COLS, BLOCK_ROWS, block_position, cuda, cuda_kernel, launch
from .product import multiply_frequency

DIRECT_TAPS = 121  # larger kernels go through the FFT; not yet measured on a GPU

_THREADS = BLOCK_ROWS * BLOCK_COLS


def multiply(spectra: Array, transfer: Array, is_complex: bool) -> None:
    shape = (len(spectra), 1, spectra.shape[1] // 2)
    launch(_multiply_spectra, shape, spectra, transfer, is_complex, block=(1, _THREADS))


@cuda_kernel
def _multiply_spectra(tiles: Any, spectra: Any, transfer: Any, is_complex: Any) -> None:
    plane, _, part = block_position(tiles)
    frequency = part * _THREADS + cuda.threadIdx.x
    if frequency < spectra.shape[1] // 2:
        multiply_frequency(spectra[np.uint32(plane)], transfer, is_complex, np.uint64(frequency))
