import numpy as np
import pytest

from mfsr import dot_test
from mfsr.kernels.device import device_of, to_host

each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
each_boundary = pytest.mark.parametrize("boundary", ["reflect", "wrap"])


def large(*values):
    """Parameters that the simulator is too slow for."""
    return pytest.param(*values, marks=pytest.mark.large)


def assert_matches(result, expected, device, dtype, slack=1):
    """`result` is on `device`, of `dtype`, and equal to `expected` to that type's rounding."""
    assert device_of(result) is device
    assert result.dtype == dtype
    assert result.shape == np.shape(expected)
    tolerance = slack * (1e-5 if dtype == np.float32 else 1e-11) * max(np.abs(expected).max(), 1e-30)
    np.testing.assert_allclose(to_host(result), expected, rtol=0, atol=tolerance)


def assert_adjoint(forward, adjoint, shape, device, dtype, rng):
    error = dot_test(forward, adjoint, shape, dtype=dtype, device=device.name, seed=rng)
    assert error < (2e-5 if dtype == np.float32 else 1e-12)
