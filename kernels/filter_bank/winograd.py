"""Winograd's minimal filtering down the columns: m rows of responses to h taps from n = m + h - 1 products, not m h.

For taps g and pixels d, the responses are  A' ((G g) * (B' d)).  A and G evaluate polynomials at n points, and B
interpolates them (Toom-Cook). The points are 0, infinity, and pairs p and -p, whose sums and differences share work.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

# Rounding errors are 4.5, 10 and 24 times those of the plain sum with 8, 10 and 12 points, and 60 times with 14.
_MOST_POINTS, _MOST_ROWS = 12, 8


class Winograd(NamedTuple):
    """F(`rows`, `height`). With one row it stands for the plain sum, which has one point and no transforms."""

    rows: int
    height: int

    @classmethod
    def quickest(cls, height: int) -> "Winograd":
        rows = min(_MOST_ROWS, _MOST_POINTS + 1 - height)
        return cls(rows if height > 1 and rows > 2 else 1, height)

    @property
    def points(self) -> int:
        return self.rows + self.height - 1 if self.rows > 1 else 1

    @property
    def of_taps(self) -> np.ndarray:
        """G. The plain sum keeps each row of taps."""
        return _evaluation(self.points, self.height) if self.rows > 1 else np.eye(self.height)

    @property
    def of_pixels(self) -> tuple[np.ndarray, np.ndarray]:
        """B', as two sparse factors."""
        return _factors(np.linalg.inv(_evaluation(self.points, self.points)).T)

    @property
    def of_responses(self) -> tuple[np.ndarray, np.ndarray]:
        """A, as two sparse factors."""
        return _factors(_evaluation(self.points, self.rows))


@cache
def _evaluation(count: int, terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the points. These are within 4% of the best conditioned."""
    positive = np.tan(np.arange(1, count // 2) * np.pi / count) ** 0.75
    finite = np.r_[0, np.outer(positive, (1, -1)).ravel()]
    rows = np.vstack([np.eye(terms)[-1], np.vander(finite, terms, increasing=True)])
    return rows / np.abs(rows).max(axis=1, keepdims=True)  # p and 1/p then share their constants


def _factors(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`matrix`, with a row for each point, as the sums and differences of the even and the odd parts of its rows."""
    butterflies = np.kron(np.eye(len(matrix) // 2), [[1, 1], [1, -1]])
    butterflies[:2, :2] = np.eye(2)
    parts = np.linalg.solve(butterflies, matrix)
    return butterflies, np.where(np.abs(parts) < 1e-12, 0, parts)
