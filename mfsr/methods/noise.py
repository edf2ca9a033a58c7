"""How large a residual to expect of each sample."""

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.device import Array, device_of, to_host
from ..kernels.estimation.noise import noise_moments

FLOOR = 1e-3  # of the frames' contrast: the model itself is no more exact
_MOST_SLACK = 0.15  # frame pixels; a worse misfit is another motion, not a flaw of the camera

# Where the kernel's sums stand in the normal equations, whose last column is the right-hand side.
_EQUATIONS = np.array([[0, 1, 2, 6], [1, 3, 4, 7], [2, 4, 5, 8]])
_CHOICES = np.array([[1, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1]])  # of the terms


class Noise:
    """A residual's variance is a + b slope^2 + c brightness, with the `terms` (a, b, c) for each channel.

    A real camera departs from the model most at edges, as if each sample were misplaced by sqrt(b) pixels, and photon
    noise grows with the brightness above `dark`. With no `sigma` given, a and c are fitted from a first `guess`, and a
    stays above `floor` squared.
    """

    def __init__(self, guess: np.ndarray, sigma: float | None = None, floor: float = 0, dark: float = 0) -> None:
        self._fitted, self._least, self.dark = sigma is None, max(floor, FLOOR) ** 2, dark
        self.terms = np.zeros((len(guess), 3))
        self.terms[:, 0] = np.maximum(guess**2, self._least) if sigma is None else np.clip(sigma, FLOOR, 10) ** 2
        self.variance = self.terms[:, 0].copy()  # each channel's mean, less the term for edges

    def table(self, like: Array, count: int, factors: ArrayLike = 1, even: bool = False) -> Array:
        """The terms for each plane of `count` frames, times `factors`, (C, count); if `even`, the mean variance."""
        terms = np.outer(self.variance, [1, 0, 0]) if even else self.terms
        scaled = np.broadcast_to(factors, (len(terms), count))[..., None] * terms[:, None]
        return device_of(like).asarray(scaled.reshape(-1, 3))

    def fit(self, compared: tuple[Array, ...], risks: Array, trust: Array, free: np.ndarray, slack: float) -> None:
        """One step of weighted least squares on r^2, of which the image has left the share `free`.

        `slack` is output pixels to a frame pixel, or 0 to allow for neither edges nor brightness.
        """
        sums = to_host(noise_moments(*compared, risks, self.table(trust, len(trust)), trust))
        for channel, row in enumerate(sums.reshape(len(self.terms), -1, 11).sum(axis=1, dtype=np.float64)):
            if row[0] < 1e-3:
                continue
            matrix, moments = row[_EQUATIONS[:, :3]], row[_EQUATIONS[:, 3]] / free[channel]
            fits = _fitted(matrix, moments, _CHOICES[: 1 if not slack else 4 if self._fitted else 2])
            terms = fits[np.argmax(fits @ moments)]
            if channel == 0:
                terms[1] = min(terms[1], (_MOST_SLACK * slack) ** 2)
            left = max(moments[0] - matrix[0, 1:] @ terms[1:], 0.05 * moments[0]) / matrix[0, 0]
            terms[0] = max(left, self._least) if self._fitted else self.terms[channel, 0]
            self.terms[channel], self.variance[channel] = terms, terms[0] + terms[2] * row[10] / row[9]


def _fitted(matrix: np.ndarray, moments: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """The least-squares terms for each of `choices`; or zeros, if one for edges or brightness would be negative."""
    parts = matrix * choices[:, None] * choices[..., None] + np.diag(1e-6 * matrix.diagonal() + 1e-30)
    terms = np.linalg.solve(parts, (moments * choices)[..., None])[..., 0]
    return terms * (terms[:, 1:] >= 0).all(axis=1, keepdims=True)
