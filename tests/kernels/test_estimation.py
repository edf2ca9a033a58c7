"""The solver's private kernels against the same formulas in NumPy."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from mfsr.imaging.alignment import gram_matrices, within
from mfsr.kernels.device import to_host
from mfsr.kernels.estimation import alignment, colour, noise, prior
from mfsr.kernels.estimation.spikes import despike

from .helpers import assert_matches

CHANNELS, COUNT, ROWS, COLS = 2, 3, 3, 19
PLANES = (CHANNELS * COUNT, ROWS, COLS)


def check(device, result, expected):
    assert_matches(result, expected, device, np.float32, slack=3)


def row_sums(*terms):
    return np.stack(np.broadcast_arrays(*terms), axis=-1).sum(axis=2)


@pytest.fixture
def case(device, rng):
    frames, levels, predicted = rng.normal(0, 3, PLANES), rng.uniform(0.5, 2, (6, 2)), rng.normal(size=(3, *PLANES))
    levelled = frames * levels[:, 0, None, None] + levels[:, 1, None, None]
    spread, risks = rng.uniform(0.2, 1, (6, 3)), rng.random((PLANES[0] + COUNT, ROWS, COLS))
    slope, brightness = risks[:-COUNT], np.tile(risks[-COUNT:], (CHANNELS, 1, 1))
    return SimpleNamespace(
        compared=tuple(map(device.asarray, (frames, levels, predicted))),
        gain=levels[:, 0, None, None],
        predicted=predicted,
        residual=levelled - predicted[0],
        slope=slope,
        own_slope=predicted[1] ** 2 + predicted[2] ** 2,
        brightness=brightness,
        noise=(device.asarray(risks), device.asarray(spread)),
        spread=spread,
        variance=spread[:, 0, None, None] + spread[:, 1, None, None] * slope + spread[:, 2, None, None] * brightness,
        weights=rng.random(PLANES),
        trust=rng.random((COUNT, ROWS, COLS)),
    )


def test_gram_matrices(device, case):
    y, x = np.indices((ROWS, COLS)) - np.reshape([ROWS - 1, COLS - 1], (2, 1, 1)) / 2
    value, down, across = case.predicted
    columns = np.stack([down * y, down * x, down, across * y, across * x, across, value, 1 + 0 * value, case.residual])
    expected = np.einsum("apij,bpij,pij->pab", columns, columns, case.weights)
    np.testing.assert_allclose(gram_matrices(device.asarray(case.weights), *case.compared), expected, atol=2e-3)


def test_within(device):
    kept = to_host(within(device.full((1, ROWS, COLS), 0.5), np.array([[[1, 0, 0], [0, 2, -3.5]]]), (9, 20), 1))
    np.testing.assert_array_equal(kept[0], np.outer([0, 0.5, 0.5], [0, 0, 0.5, *[1] * 8, 0.5, *[0] * 7]))


def test_cauchy_weights(device, case):
    allowed = case.spread[:, 0, None, None] + case.spread[:, 1, None, None] * case.own_slope
    weights, expected = device.asarray(case.weights), case.weights / (1 + case.residual**2 / allowed)
    sums = alignment.cauchy_weights(weights, *case.compared, device.asarray(case.spread))
    check(device, weights, expected)
    check(device, sums, row_sums(case.weights, *(expected**2 / case.weights * x for x in (1, case.residual**2))))


def test_surprise_and_trust(device, case):
    good, out = device.asarray(case.trust), device.empty((2, COUNT, ROWS, COLS))
    noise.surprise(good, *case.compared, *case.noise, out)
    alone = case.trust * (case.residual**2 / case.variance).reshape(CHANNELS, COUNT, ROWS, COLS).mean(axis=0)
    check(device, out, [alone, np.minimum(alone, 16)])
    trust = device.empty(good.shape)
    sums = noise.judge(good, out[0], out[1], case.compared[2], trust)
    expected = case.trust * np.minimum(9 / alone, 1) * np.clip(3 / alone, 3 / 16, 1) ** 2
    slope = np.abs(case.predicted[1:, :COUNT]).sum(axis=0)
    check(device, trust, expected)
    check(device, sums, row_sums(case.trust * slope, expected * slope))


def test_risks(device, case):
    risks = device.empty((PLANES[0] + COUNT, ROWS, COLS))
    noise.find_risks(case.compared[0], case.compared[2], np.float32(-0.5), risks)
    slope = np.maximum(case.own_slope, np.tile(case.own_slope[:COUNT], (CHANNELS, 1, 1)))
    check(device, risks, np.concatenate([slope, np.maximum(case.predicted[0, :COUNT] + 0.5, 0)]))


def test_noise_moments_and_precisions(device, case):
    trust, tiled = device.asarray(case.trust), np.tile(case.trust, (CHANNELS, 1, 1))
    w, s, b = tiled * (case.spread[:, 0, None, None] / case.variance) ** 2, case.slope, case.brightness
    terms = [w * x for x in (1, s, b, s * s, s * b, b * b)] + [w * case.residual**2 * x for x in (1, s, b)]
    check(device, noise.noise_moments(*case.compared, *case.noise, trust), row_sums(*terms, tiled, tiled * b))
    out = device.empty(PLANES)
    check(device, noise.precisions(out, *case.noise, trust), row_sums(tiled / case.variance))
    check(device, out, tiled / case.variance)


def test_weighted_and_shared_residuals(device, rng, case):
    weights, prediction = device.asarray(case.weights), device.asarray(case.predicted[0])
    noise.weighted_residuals(prediction, *case.compared[:2], weights)
    check(device, prediction, case.weights * case.residual)
    pattern, out = rng.normal(size=(CHANNELS, ROWS, COLS)), device.empty((2, CHANNELS, ROWS, COLS))
    sums = noise.shared_residuals(device.asarray(pattern), *case.compared, weights, out)
    precision, pull = (
        (case.weights * case.gain * v).reshape(CHANNELS, COUNT, ROWS, COLS).sum(1) for v in (case.gain, case.residual)
    )
    check(device, out, [precision, pull + precision * pattern])
    check(device, sums, row_sums(precision, (pull + precision * pattern) ** 2 / precision))


def test_tables(device, rng):
    weights, shape = np.exp(rng.normal(0, 5, (2, 3, ROWS, COLS))), rng.uniform(0.5, 2, (2, 3))
    table, responses, density = (
        rng.normal(0, 0.3, (2, 5, prior.TERMS)),
        rng.normal(size=weights.shape),
        rng.random((2, ROWS, COLS)),
    )
    tables, level = tuple(map(device.asarray, (weights, shape, table))), np.einsum("ckij,ck->cij", weights, shape)

    def look_up(level):
        powers = np.clip(np.log(level) / prior.LOG_RANGE, -1, 1)[..., None] ** np.arange(prior.TERMS)[::-1]
        return np.exp(np.einsum("cijt,cet->ceij", powers, table))

    out, covered = device.asarray(responses), device.asarray(density)
    prior.amplitudes(covered, out, *tables)
    check(device, out, np.sqrt(responses**2 + 1 / (look_up(level)[:, :3] + weights)))
    check(
        device,
        prior.traces(covered, covered[:1], *tables),
        row_sums(*(density[0] * look_up(level)[:, e] for e in (3, 4))),
    )
    prior.pixel_variances(covered, *tables)
    check(device, covered, look_up(level / np.maximum(density, 1e-3))[:, 4] / np.maximum(density, 1e-3))


def test_student_weights(device, rng):
    amplitude, covered, (scale, floor) = rng.random(PLANES), rng.random((1, ROWS, COLS)), rng.random((2, 6))
    mix = rng.random((2, 3, 3))
    mixed = np.einsum("ckl,clhw->ckhw", mix, amplitude.reshape(2, 3, ROWS, COLS)).reshape(PLANES)
    out, energy = device.empty(PLANES), floor[:, None, None] + mixed**2
    sums = prior.student_weights(*map(device.asarray, (amplitude, mix.reshape(6, 3), covered, scale, floor)), out)
    check(device, out, scale[:, None, None] / energy)
    check(device, sums, row_sums(covered / energy, covered * np.sqrt(energy)))


def test_pulls(device, rng):
    image, residual, bounds = (
        rng.normal(size=PLANES),
        rng.normal(size=PLANES),
        np.sort(rng.normal(size=(2, *PLANES)), 0),
    )
    bounds[0, 0] = -np.inf
    pulls, total, way_back = device.empty(PLANES), device.asarray(residual), np.clip(image, *bounds) - image
    prior.pull_within(device.asarray(image), device.asarray(bounds), device.full((6,), 2), pulls, total)
    check(device, pulls, 2 * (way_back != 0))
    check(device, total, residual + 2 * way_back)
    prior.add_product(total, pulls, device.asarray(image))
    check(device, total, residual + 2 * (way_back != 0) * np.clip(image, *bounds))


def test_inverse_spectrum_and_channel_mixing(device, rng):
    data, precision, down, across = rng.random(PLANES), rng.random(6), rng.random((6, ROWS, 4)), rng.random((4, COLS))
    out = device.empty(PLANES)
    prior.inverse_spectrum(out, *map(device.asarray, (data, precision, down, across)))
    check(device, out, 1 / (precision[:, None, None] * data + down @ across))
    matrix, (before, after) = rng.normal(size=(6, 6)), rng.random((2, 6))
    colour.mix_channels(out, *map(device.asarray, (data, matrix, before, after)), np.float32(1))
    check(device, out, np.clip(np.tensordot(matrix, data - before[:, None, None], 1) + after[:, None, None], -1, 1))


@pytest.mark.parametrize("shape", [(2, 2), (5, 19), (3, 33)])
def test_spikes_are_brought_back_to_near_their_neighbours(device, rng, shape):
    frames = (rng.random((2, *shape)) + 50 * rng.choice([0, 1, -1], (2, *shape), p=[0.9, 0.05, 0.05])).astype(
        np.float32
    )
    frames[0, :2, :2] = [[99, 0], [0, 0]]
    ring = np.array([[[1, 1, 1], [1, 0, 1], [1, 1, 1]]])
    low, high = (f(frames, footprint=ring, mode="mirror") for f in (ndimage.minimum_filter, ndimage.maximum_filter))
    despike(out := device.empty(frames.shape), device.asarray(frames))
    np.testing.assert_allclose(to_host(out), frames.clip(4 * low - 3 * high - 2, 4 * high - 3 * low + 2), atol=1e-5)
    assert to_host(out)[0, 0, 0] == 2
