"""The variational updates and the variances, against dense linear algebra on a tiny periodic problem."""

import numpy as np
import pytest
from scipy import ndimage, optimize, stats
from scipy.special import digamma

from mfsr import ImagingModel
from mfsr.data_gen.motion import random_motion
from mfsr.imaging.alignment import Alignment
from mfsr.imaging.grid import Grid
from mfsr.imaging.motion import compose, invert, zoom
from mfsr.methods import chantas
from mfsr.methods.chantas import DIFFERENCES, GRADIENT
from mfsr.methods.likelihood import Likelihood
from mfsr.methods.noise import Noise
from mfsr.methods.posterior import Posterior
from mfsr.methods.priors import DCT, LAPLACIAN, stationary
from mfsr.methods.spectrum import Prior

SIDE, NOISE, STEPS = 24, 0.05, 150
PIXELS = np.eye(SIDE**2).reshape(-1, SIDE, SIDE)
each_burst = pytest.mark.parametrize(("count", "scale"), [(8, 2), (2, 2), (1, 2), (4, 4)])


def matrices(filters):
    """Q_l, (K, N, N)."""
    return np.array([ndimage.correlate(PIXELS, q[None], mode="reflect").reshape(SIDE**2, -1).T for q in filters])


class Dense:
    """A `posterior` under a stationary prior, and beside it eq. 12 as matrices."""

    def __init__(self, rng, count=8, scale=2, filters=LAPLACIAN):
        shape = (SIDE // scale,) * 2
        motion = random_motion(rng, count, shape, scale, 1.0, 0.0)
        model = ImagingModel(motion, shape, 0.4, interpolation="sinc", boundary="wrap")
        truth = ndimage.gaussian_filter(rng.standard_normal((SIDE, SIDE)), 2, mode="wrap") * 5
        truth[6:15, 8:17] += 1.5
        frames = (model.forward(truth) + rng.normal(0, NOISE, (count, *shape))).astype(np.float32)
        self.B, self.y = model.forward(PIXELS).reshape(SIDE**2, -1).T, frames.ravel()
        alignment = Alignment.of(compose(invert(zoom(scale)), motion))
        self.data = Likelihood(Grid(model), frames[None], np.ones_like(frames), alignment, 0, Noise(np.full(1, NOISE)))
        self.posterior = Posterior(self.data)
        self.posterior.covered, self.posterior.area = np.ones((1, SIDE, SIDE), np.float32), SIDE**2
        self.take(filters, np.full((1, len(filters), SIDE, SIDE), 20 / len(filters)))

    def take(self, filters, weights):
        self.data.compare(self.posterior.mean)
        prior = Prior(filters, weights.astype(np.float32), np.exp(np.log(weights).mean(axis=(2, 3))))
        self.posterior.improve(prior, self.data.update_weights(), STEPS)
        terms = (Q.T @ (w.reshape(-1, 1) * Q) for Q, w in zip(matrices(filters), weights[0], strict=True))
        self.R = np.linalg.inv(self.B.T @ self.B / NOISE**2 + sum(terms))
        self.m = self.R @ self.B.T @ self.y / NOISE**2
        self.g = np.trace(self.B @ self.R @ self.B.T) / NOISE**2

    def variances(self, filters):
        """diag(Q_l R Q_l'), (K, N)."""
        Q = matrices(filters)
        return (Q @ self.R * Q).sum(axis=-1)

    def tabled_variances(self, filters):
        squares = self.posterior.amplitudes(filters).reshape(len(filters), -1).astype(float) ** 2
        return squares - (matrices(filters) @ self.posterior.mean.ravel()) ** 2

    def take_edges(self):
        """Weights that vary from pixel to pixel."""
        self.take(DIFFERENCES, next(chantas.alg1(self.posterior)).weights)


def interior(ratios):
    """The tables know nothing of the prior's mirrored borders."""
    return np.reshape(ratios, (-1, SIDE, SIDE))[:, 3:-3, 3:-3]


def best_nu(shape, rates):
    """Maximise the bound itself, <log Gamma(a; nu / 2, nu / 2)> under q(a) = Gamma(shape, rates), without eq. 15."""
    mean, mean_log = np.mean(shape / rates), np.mean(digamma(shape) - np.log(rates))

    def loss(half):
        return -(stats.gamma.logpdf(1, half, scale=1 / half) + (half - 1) * mean_log - half * (mean - 1))

    return 2 * optimize.minimize_scalar(loss, bounds=(1e-3, 100), options={"xatol": 1e-8}).x


def test_the_mean_is_eq_12(rng):
    dense = Dense(rng)
    np.testing.assert_allclose(dense.posterior.mean.ravel(), dense.m, atol=1e-4)
    dense.take_edges()
    np.testing.assert_allclose(dense.posterior.mean.ravel(), dense.m, atol=1e-4)


@pytest.mark.parametrize("method", ["alg1", "alg2"])
def test_three_rounds_follow_eqs_12_to_15(rng, method, monkeypatch):
    dense, Q = Dense(rng), matrices(DIFFERENCES)

    def variances(*_):
        return dense.variances(DIFFERENCES).reshape(1, -1, SIDE, SIDE).astype(np.float32)

    def energies():
        return (Q @ dense.m) ** 2 + (method == "alg2") * dense.variances(DIFFERENCES)

    monkeypatch.setattr(chantas, "sampled_variances", variances)
    rounds = getattr(chantas, method)(dense.posterior)
    precision, nu = 1 / energies().mean(axis=1, keepdims=True), np.full((len(Q), 1), chantas.START_NU)
    for _ in range(3):
        u = energies()
        shapes, rates = (nu + 1) / 2, (nu + precision * u) / 2
        precision = 1 / (shapes / rates * u).mean(axis=1, keepdims=True)
        nu = np.array([[best_nu(shape.item(), rate)] for shape, rate in zip(shapes, rates, strict=True)])
        weights = next(rounds).weights
        np.testing.assert_allclose(weights.reshape(u.shape), precision * shapes / rates / len(Q), rtol=5e-3)
        dense.take(DIFFERENCES, weights)


def test_mmtv_ends_at_the_minimum_of_total_variation(rng):
    dense, Q = Dense(rng), matrices(GRADIENT)
    rounds = chantas.mmtv(dense.posterior)
    first, squares = next(rounds).weights[0, 0].ravel(), ((Q @ dense.m) ** 2).sum(axis=0)
    slope, intercept = np.polyfit(squares, first**-2.0, 1)  # w^-2 = (|grad m|^2 + rounding) / alpha^2

    def gradient(x):
        flow = Q @ x / np.sqrt(slope * ((Q @ x) ** 2).sum(axis=0) + intercept)
        return dense.B.T @ (dense.B @ x - dense.y) / NOISE**2 + np.einsum("lij,li->j", Q, flow)

    for _ in range(40):
        dense.posterior.improve(next(rounds), dense.data.update_weights(), 10)
    assert np.linalg.norm(gradient(dense.posterior.mean.ravel())) < 0.01 * np.linalg.norm(gradient(dense.m))


def test_monte_carlo_variances_are_the_diagonal_of_q_r_q(rng):
    dense = Dense(rng)
    dense.take_edges()
    exact = dense.variances(DIFFERENCES)
    sampled = chantas.sampled_variances(dense.posterior, DIFFERENCES, rng, 200, 15).reshape(exact.shape)
    ratios = sampled[exact > 0] / exact[exact > 0]
    assert ratios.mean() == pytest.approx(1, abs=0.015)
    assert ratios.std() == pytest.approx(np.sqrt(2 / 200), rel=0.15)


@each_burst
@pytest.mark.parametrize("filters", [LAPLACIAN, DCT], ids=["laplacian", "dct"])
def test_the_tables_match_a_stationary_posterior(rng, count, scale, filters):
    dense = Dense(rng, count, scale, filters)
    assert dense.posterior.determined.item() == pytest.approx(dense.g, rel=0.1)
    for asked in (filters, DIFFERENCES):
        tabled, exact = (interior(v).mean(axis=(1, 2)) for v in (dense.tabled_variances(asked), dense.variances(asked)))
        np.testing.assert_allclose(tabled, exact, rtol=0.3 if count < scale**2 else 0.1)
    assert interior(dense.posterior.variance()).mean() == pytest.approx(interior(np.diag(dense.R)).mean(), rel=0.15)


@each_burst
def test_the_tables_follow_weights_that_vary(rng, count, scale):
    dense = Dense(rng, count, scale)
    dense.take_edges()
    pairs = [
        (dense.tabled_variances(DIFFERENCES), dense.variances(DIFFERENCES)),
        (dense.posterior.variance(), np.diag(dense.R)),
    ]
    assert dense.posterior.determined.item() == pytest.approx(dense.g, rel=0.1)
    for tabled, exact in pairs:
        low, middle, high = np.quantile(interior(tabled) / interior(exact), [0.05, 0.5, 0.95])
        assert low > 0.5 and 0.75 < middle < 1.33 and high < 2


@pytest.mark.parametrize("count", [8, 4])
def test_the_precisions_of_noise_and_sar_maximise_the_evidence(rng, count):
    dense = Dense(rng, count)
    alpha = dense.g / ((matrices(LAPLACIAN) @ dense.m) ** 2).sum()
    beta = (dense.y.size - dense.g) / ((dense.y - dense.B @ dense.m) ** 2).sum()
    dense.data.compare(dense.posterior.mean)
    dense.data.update_noise(dense.posterior.determined, robust=False)
    assert next(stationary(dense.posterior)).typical.item() == pytest.approx(alpha, rel=0.05)
    assert 1 / dense.data.noise.variance.item() == pytest.approx(beta, rel=0.03)
