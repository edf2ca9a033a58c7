"""The four methods of Chantas's Table 1, as priors on first differences. Each yields a new prior for each round."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import digamma

from .. import kernels
from ..kernels.device import Array, to_host
from ..kernels.estimation.prior import student_weights
from .posterior import Posterior
from .spectrum import Prior

_TAPS = np.eye(9).reshape(9, 3, 3)
DIFFERENCES = _TAPS[[5, 7, 8, 6]] - _TAPS[4]  # across, down, and the two diagonals
GRADIENT = DIFFERENCES[:2]

START_NU = 0.3
_NU_RANGE, _BISECTIONS = (1e-3, 1e3), 30
_SAMPLES, _SAMPLE_STEPS = 8, 8
_TV_STRENGTH, _TV_SMOOTHING = 0.85, 0.1
_HYPERPRIOR = 0.3  # NSMAP's xi: how many observations' worth it pulls a precision towards the stationary one
_TINY = 1e-12  # keeps a flat image's precisions finite


def alg1(posterior: Posterior) -> Iterator[Prior]:
    """Eq. 13 without its variance: u_l = (Q_l m)^2."""
    return _student(posterior, lambda: _responses(posterior, DIFFERENCES))


def alg2(posterior: Posterior) -> Iterator[Prior]:
    """Eq. 13 in full: u_l = (Q_l m)^2 + diag(Q_l R Q_l'), with the diagonal by Monte Carlo."""
    rng = np.random.default_rng(0)

    def amplitudes() -> Array:
        return np.sqrt(_responses(posterior, DIFFERENCES) ** 2 + sampled_variances(posterior, DIFFERENCES, rng))

    return _student(posterior, amplitudes)


def mmtv(posterior: Posterior) -> Iterator[Prior]:
    """Total variation, alpha |grad x|, by its quadratic majoriser at m: w = alpha / |grad m|.

    1 / alpha follows the mean size of the gradient under the start's posterior.
    """
    usual = _mean(posterior, np.sqrt((posterior.amplitudes(GRADIENT) ** 2).sum(axis=1, keepdims=True)))
    alpha, rounding = _planes(posterior, _TV_STRENGTH / usual), _planes(posterior, (_TV_SMOOTHING * usual) ** 2)
    while True:
        weights = alpha / np.sqrt((_responses(posterior, GRADIENT) ** 2).sum(axis=1, keepdims=True) + rounding)
        yield _prior(posterior, GRADIENT, np.concatenate([weights, weights], axis=1))


def nsmap(posterior: Posterior) -> Iterator[Prior]:
    """A precision for each difference, at its mode under a Gamma hyperprior: (1 + xi) / (xi s_l^2 + (Q_l m)^2).

    s_l is the mean size of the difference under the start's posterior.
    """
    floor = _HYPERPRIOR * _mean(posterior, posterior.amplitudes(DIFFERENCES)) ** 2
    scale = np.full_like(floor, (1 + _HYPERPRIOR) / len(DIFFERENCES))
    while True:
        yield _prior(posterior, DIFFERENCES, _ratio(posterior, scale, floor, _responses(posterior, DIFFERENCES)))


def _student(posterior: Posterior, amplitudes: Callable[[], Array]) -> Iterator[Prior]:
    """Eqs. 13 to 15, where `amplitudes` gives +-sqrt(u_l). `local` is <a_l>, and `precision` is lambda_l."""
    size = amplitudes()
    precision = 1 / (_mean(posterior, size * size) + _TINY)
    nu = np.full_like(precision, START_NU)
    while True:
        local = _ratio(posterior, (nu + 1) / precision, nu / precision, size)  # eq. 13
        precision = 1 / (_mean(posterior, local * size * size) + _TINY)  # eq. 14
        nu = next_nu(nu, _mean(posterior, np.log(local) - local))  # eq. 15
        yield _prior(posterior, DIFFERENCES, local * _planes(posterior, precision / len(DIFFERENCES)))  # eq. 12
        size = amplitudes()


def next_nu(nu: np.ndarray, statistic: np.ndarray) -> np.ndarray:
    """The root of eq. 15 by bisection, where `statistic` is mean(log <a> - <a>) under the last `nu`.

    The paper prints log(nu / 2 + 2). The term belongs to <log a>, whose Gamma has the shape nu / 2 + 1 / 2.
    """
    constant = statistic + digamma((nu + 1) / 2) - np.log((nu + 1) / 2) + 1
    low, high = (np.full_like(nu, bound) for bound in _NU_RANGE)
    for _ in range(_BISECTIONS):
        middle = np.sqrt(low * high)
        short = constant - digamma(middle / 2) + np.log(middle / 2) > 0
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return middle


def sampled_variances(
    posterior: Posterior,
    filters: np.ndarray,
    rng: np.random.Generator,
    samples: int = _SAMPLES,
    steps: int = _SAMPLE_STEPS,
) -> Array:
    """diag(Q_l R Q_l') for each of `filters`, (C, K, H, W), as the mean of (Q_l d)^2 over draws d from N(0, R).

    For white z, e = B' sqrt(W) z_0 + sum_l Q_l' sqrt(w_l) z_l has the covariance R^-1, so d = R e has R.
    """
    device, data, prior = posterior.device, posterior.data, posterior.prior
    roots, own, asked = (np.sqrt(data.weights), np.sqrt(prior.weights)), *map(device.asarray, (prior.filters, filters))

    def squared_draw() -> Array:
        frames, responses = (root * device.asarray(rng.standard_normal(root.shape, np.float32)) for root in roots)
        draw = device.full(posterior.mean.shape, 0)
        posterior.solve(draw, data.model.adjoint(frames) + kernels.filter_bank_adjoint(responses, own), steps)
        return kernels.filter_bank(draw, asked) ** 2

    return sum(squared_draw() for _ in range(samples)) / samples


def _responses(posterior: Posterior, filters: np.ndarray) -> Array:
    return kernels.filter_bank(posterior.mean, posterior.device.asarray(filters))


def _ratio(posterior: Posterior, scale: np.ndarray, floor: np.ndarray, size: Array) -> Array:
    """scale / (floor + size^2), with a `scale` and a `floor` for each channel and filter."""
    device, planes = posterior.device, size.reshape(-1, *size.shape[2:])
    out = device.empty(planes.shape)
    unmixed = device.full((len(planes), 1), 1)
    student_weights(
        planes, unmixed, posterior.covered, device.asarray(scale.ravel()), device.asarray(floor.ravel()), out
    )
    return out.reshape(size.shape)


def _prior(posterior: Posterior, filters: np.ndarray, weights: Array) -> Prior:
    return Prior(filters, weights, np.exp(_mean(posterior, np.log(weights))))


def _mean(posterior: Posterior, fields: Array) -> np.ndarray:
    """The mean of each of `fields`, (C, K, H, W), over the pixels that the frames cover."""
    return to_host((fields * posterior.covered).sum(axis=(2, 3))).astype(np.float64) / posterior.area


def _planes(posterior: Posterior, values: np.ndarray) -> Array:
    return posterior.device.asarray(values[..., None, None])
