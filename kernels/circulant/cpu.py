"""The spectral multiply on the CPU: a plain loop, which the compiler vectorises."""

from typing import Any

import numpy as np

from .. import threads
from ..jit import cpu_kernel


def multiply(spectra: np.ndarray, transfer: np.ndarray) -> None:
    threads.run(_multiply_frequencies, len(transfer), 0.3 * spectra.size, spectra, transfer)


@cpu_kernel
def _multiply_frequencies(start: int, stop: int, spectra: Any, transfer: Any) -> None:
    for plane in range(len(spectra)):
        for frequency in range(np.uintp(start), np.uintp(stop)):
            spectra[plane, frequency] *= transfer[frequency]
