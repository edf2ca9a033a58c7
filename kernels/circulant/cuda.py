"""The spectral multiply on the GPU: a thread for each frequency."""

from typing import Any

import numpy as np

from ..device import Array
from ..gpu import BLOCK_COLS, BLOCK_ROWS, block_position, cuda, cuda_kernel, launch

_THREADS = BLOCK_ROWS * BLOCK_COLS


def multiply(spectra: Array, transfer: Array) -> None:
    line = (1, _THREADS)
    launch(_multiply_spectra, (len(spectra), 1, len(transfer)), spectra, transfer, tile=line, block=line)


@cuda_kernel
def _multiply_spectra(tiles: Any, spectra: Any, transfer: Any) -> None:
    plane, _, part = block_position(tiles)
    frequency = np.uint64(part * _THREADS + cuda.threadIdx.x)
    if frequency < len(transfer):
        spectra[np.uint32(plane), frequency] *= transfer[frequency]
