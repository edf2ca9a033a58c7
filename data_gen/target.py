"""The chart that `mfsr calibrate` measures."""

import numpy as np

from .page import Page, circle

CELLS = 4, 3
"""The chart's cells, down and across."""

_SLANT = np.radians(7)
_DOTS = 14  # along a cell's side


def calibration_target(cell: int) -> np.ndarray:
    """Slanted squares, which show the blur, between fields of random blocks, which show the lags: float32, in 0..1.

    A cell is `cell` pixels wide, and must span at least 110 sensor pixels. The ink is grey, so that it does not clip.
    """
    page, rng = Page(CELLS[0] * cell, CELLS[1] * cell, paper=235, ink=45), np.random.default_rng(0)
    square = circle(4) * np.exp(1j * (np.pi / 4 + _SLANT)) / np.sqrt(2)
    for row, col in np.ndindex(CELLS):
        centre = cell * complex(col + 0.5, row + 0.5)
        if (row + col) % 2 == 0:
            page.polygon(centre + 0.7 * cell * square)
            continue
        for x, y, side in rng.uniform((-0.42, -0.42, 0.015), (0.42, 0.42, 0.05), (_DOTS**2, 3)):
            page.polygon(centre + cell * (complex(x, y) + side * square * np.exp(2j * np.pi * rng.random())))
    return page.pixels()
