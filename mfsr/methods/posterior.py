"""The Gaussian posterior of the image, for given weights on the data and in the prior."""

import math

import numpy as np

from .. import kernels
from ..kernels.device import Array, to_host
from ..kernels.estimation.prior import add_product, amplitudes, pixel_variances, pull_within, traces
from .cg import conjugate_gradients
from .likelihood import Likelihood
from .spectrum import Circulant, Modes, Prior

_BILAPLACIAN = np.array([[[0, 0, 1, 0, 0], [0, 2, -8, 2, 0], [1, -8, 20, -8, 1], [0, 2, -8, 2, 0], [0, 0, 1, 0, 0]]])
_PULL = 0.06  # of the data's precision: the weight that pulls a pixel back within its bounds


class Posterior:
    """N(m, R), with R^-1 = B' W B + sum_l Q_l' diag(w_l) Q_l and R^-1 m = B' W y: Chantas's eq. 12.

    `mean` is m, (C, H, W). `covered`, (1, H, W), is 1 where frames look, and `area` is its sum. `determined` is
    g = tr(W B R B') for each channel: how many of the image's values the data have settled. `spread` is tr(R).
    `precision` is the data's for an output pixel.
    """

    prior: Prior
    fine_detail: np.ndarray

    def __init__(self, data: Likelihood) -> None:
        self.data, self.device, self.mean = data, data.device, data.average()
        self._modes, self.circulant = Modes(data.model), Circulant(data.device, data.model, data.channels)
        density = self._density(data.present)
        self.covered = self.device.asarray(np.clip(density * (1.4 * data.model.scale**2), 0, 1))[None]
        self.area = float(self.covered.sum()) + 1e-9
        self.determined = np.full(data.channels, 0.25 * min(self.area, float(data.present.sum())) + 1e-9)

    def improve(self, prior: Prior, total_weight: np.ndarray, steps: int) -> float:
        """Take on `prior`, and data whose weights sum to `total_weight`, and move the mean by `steps` of CG.

        Returns how far it moved, in its own standard deviations.
        """
        self.prior, self.precision = prior, total_weight / self.area + 1e-20
        self._filters, self._transfer = (
            self.device.asarray(prior.filters),
            self.circulant.inverse(self.precision, prior),
        )
        table = self._modes.table(self.precision, prior)
        self._tables = (
            prior.weights,
            self.device.asarray(1 / (len(prior.filters) * prior.typical)),
            self.device.asarray(table),
        )
        residual = self.data.gradient(self.mean)
        residual -= kernels.filter_bank_normal(self.mean, self._filters, prior.weights)
        if prior.bounds is not None:
            self._pulls = self.device.empty(self.mean.shape)
            pull_within(self.mean, prior.bounds, self.device.asarray(_PULL * self.precision), self._pulls, residual)
        change = self.mean.copy()
        self.solve(self.mean, residual, steps)
        change -= self.mean
        change *= self.covered
        sums = to_host(traces(self.mean, self.covered, *self._tables)).sum(axis=1, dtype=np.float64)
        self.determined, self.spread = sums[:, 0] + 1e-9, sums[:, 1].sum() + 1e-20
        return math.sqrt(float(kernels.dot(change, change)) / self.spread)

    def solve(self, x: Array, residual: Array, steps: int) -> None:
        """In place, x += R residual, as far as `steps` of CG get."""
        conjugate_gradients(
            self._inverse_covariance, lambda r: kernels.spectral_product(r, self._transfer), x, residual, steps
        )

    def amplitudes(self, filters: np.ndarray) -> Array:
        """sqrt(u_l) = sqrt((Q_l m)^2 + diag(Q_l R Q_l')) for each of `filters`, (C, K, H, W): eq. 13."""
        responses = kernels.filter_bank(self.mean, self.device.asarray(filters))
        if filters is self.prior.filters:
            amplitudes(self.mean, responses, *self._tables)
            return responses
        variances = self._modes.response_variances(filters, self.precision, self.prior)
        responses *= responses
        responses += self.device.asarray(variances[..., None, None])
        return np.sqrt(responses, out=responses)

    def mean_squares(self, filters: np.ndarray) -> np.ndarray:
        """The mean of (Q_l m)^2 where frames look, (C, K)."""
        responses = kernels.filter_bank(self.mean, self.device.asarray(filters))
        return to_host((responses * responses * self.covered).sum(axis=(2, 3))).astype(np.float64) / self.area

    def measure_fine_detail(self) -> None:
        """Set `fine_detail`: the mean's energy at the highest frequencies, over what a stationary prior expects."""
        variances = (self._modes.response_variances(_BILAPLACIAN, data * self.precision, self.prior) for data in (0, 1))
        self.fine_detail = (self.mean_squares(_BILAPLACIAN) / np.maximum(np.subtract(*variances), 1e-30))[:, 0]

    def variance(self) -> Array:
        """diag(R), (C, H, W)."""
        density = self._density(self.data.weights)
        density /= self.device.asarray(self.precision[:, None, None])
        pixel_variances(density, *self._tables)
        # Where no frame looks, all that is known is the scene's contrast, which is about 1.
        return density + np.maximum(1 - 4 * self.covered, 0)

    def _inverse_covariance(self, x: Array) -> Array:
        product = self.data.model.normal(x, self.data.weights)
        if self.prior.bounds is not None:
            add_product(product, self._pulls, x)
        return kernels.filter_bank_normal(x, self._filters, self.prior.weights, out=product, add=True)

    def _density(self, weights: Array) -> Array:
        return kernels.gaussian_blur(self.data.model.spread(weights), 0.7 * self.data.model.scale)
