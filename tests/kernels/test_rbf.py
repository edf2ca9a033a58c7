import numpy as np
import pytest

from mfsr import kernels
from mfsr.kernels.device import to_host

from . import filter_reference as reference
from .helpers import assert_matches, each_dtype, large

LIMITS = (-2.0, 3.0)


@pytest.mark.parametrize(
    ("shape", "layout"),
    [((), (2,)), ((70,), (31,)), ((2, 3, 2, 5), (3, 7)), ((2, 1, 9), (2, 63)), large((2, 3, 131, 150), (3, 31))],
)
@each_dtype
def test_values_slopes_and_weight_gradient(device, rng, shape, layout, dtype):
    x, upstream = (2 * rng.standard_normal((2, *shape))).astype(dtype).astype(float)
    weights = rng.standard_normal(layout)
    values, slopes = reference.rbf(x, weights, LIMITS)
    terms = upstream[..., None] * reference.gaussians(x, layout[-1], LIMITS)[0]
    terms = np.moveaxis(terms, -4, -2) if len(layout) == 2 else terms
    x, upstream, weights = (device.asarray(array, dtype) for array in (x, upstream, weights))

    gradient = kernels.rbf_weight_gradient(x, upstream, weights, limits=LIMITS)
    assert_matches(gradient, terms.reshape(-1, *layout).sum(0), device, dtype)
    assert_matches(kernels.rbf_derivative(x, weights, limits=LIMITS), slopes, device, dtype, slack=10)
    assert kernels.rbf(x, weights, limits=LIMITS, out=x) is x
    assert_matches(x, values, device, dtype)


@pytest.mark.parametrize("count", [2, 5, 31, 32, 33, 74])
@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_the_table_is_within_its_bound_for_any_weights_up_to_one(count, dtype, bound):
    limits = (0, count - 1)
    x = np.arange(-20, count + 20, 1 / 128)
    each = np.broadcast_to(x, (count, 1, len(x))).astype(dtype)
    values, slopes = reference.gaussians(x, count, limits)
    assert np.abs(kernels.rbf(each, np.eye(count), limits=limits)[:, 0] - values.T).sum(0).max() < bound
    assert np.abs(kernels.rbf_derivative(each, np.eye(count), limits=limits)[:, 0] - slopes.T).sum(0).max() < 30 * bound


@pytest.mark.parametrize("count", [31, 63])
@each_dtype
def test_far_values_give_zero_and_nan_stays_nan(device, count, dtype):
    x = device.asarray([-np.inf, -1e30, 1e30, np.inf, np.nan], dtype)
    result = to_host(kernels.rbf(x, device.full((count,), 1)))
    np.testing.assert_allclose(result, [0, 0, 0, 0, np.nan], atol=1e-6)


def test_no_elements_give_a_zero_gradient(device):
    x = device.empty((0, 2, 3, 3))
    assert_matches(kernels.rbf_weight_gradient(x, x, device.full((2, 5), 1)), np.zeros((2, 5)), device, np.float32)


@pytest.mark.parametrize("limits", [(1, 1), (1, 0), (0, np.inf), (np.nan, 1), 1, (0, 1, 2), "ab", None])
def test_bad_limits_are_named(limits):
    with pytest.raises(ValueError, match="limits"):
        kernels.rbf(np.ones(3), np.ones(5), limits=limits)


@pytest.mark.parametrize("layout", [(), (1,), (0, 5), (3, 5), (2, 2, 5)])
def test_bad_weights_are_named(layout):
    with pytest.raises(ValueError, match="weights"):
        kernels.rbf(np.ones((2, 4, 4)), np.ones(layout))


def test_upstream_must_match():
    with pytest.raises(ValueError, match="upstream"):
        kernels.rbf_weight_gradient(np.ones(4), np.ones(5), np.ones(3))
