import numpy as np
import pytest

from mfsr import kernels
from mfsr.kernels.arithmetic import exp, log
from mfsr.kernels.pointwise import pointwise

from .helpers import assert_adjoint, assert_matches, each_dtype, large

each_shape = pytest.mark.parametrize("shape", [(1,), (3, 21), (2, 3, 5), large((3, 517, 1031)), large((512, 512))])


@each_shape
@each_dtype
def test_diagonal_product(device, rng, shape, dtype):
    x, diagonal = rng.standard_normal((2, *shape)), rng.standard_normal(shape)
    on_device = device.asarray(diagonal, dtype)

    def forward(x):
        return kernels.diagonal_product(x, on_device)

    assert_matches(forward(device.asarray(x, dtype)), x * diagonal, device, dtype)
    assert_adjoint(forward, forward, x.shape, device, dtype, rng)
    in_place = device.asarray(x.copy(), dtype)
    assert kernels.diagonal_product(in_place, on_device, out=in_place) is in_place
    assert_matches(in_place, x * diagonal, device, dtype)


@each_shape
@each_dtype
def test_conjugate_gradient_updates(device, rng, shape, dtype):
    host = rng.random((4, *shape))
    x, residual, direction, product = (device.asarray(array.copy(), dtype) for array in host)
    top, bottom = kernels.dot(residual, residual), kernels.dot(direction, product)
    assert_matches(bottom, np.vdot(host[2], host[3]), device, dtype)

    ratio = np.vdot(host[1], host[1]) / np.vdot(host[2], host[3])
    left = host[1] - ratio * host[3]
    assert_matches(kernels.cg_advance(x, residual, direction, product, top, bottom), np.vdot(left, left), device, dtype)
    kernels.cg_turn(direction, residual, top, bottom)
    for result, expected in ((x, host[0] + ratio * host[2]), (residual, left), (direction, left + ratio * host[2])):
        assert_matches(result, expected, device, dtype)


@pytest.mark.parametrize("name", ["top", "bottom"])
@pytest.mark.parametrize("bad", [None, "1", 1j, [1, 2], np.ones(0, np.float32)])
def test_a_bad_scalar_is_named(device, name, bad):
    direction, residual = device.full((2, 3), 1), device.full((2, 3), 2)
    with pytest.raises(ValueError, match=f"^{name} must"):
        kernels.cg_turn(direction, residual, **{"top": 1, "bottom": 2.0, name: bad})
    kernels.cg_turn(direction, residual, 1, 2.0)
    assert_matches(direction, np.full((2, 3), 2.5), device, np.float32)


def test_a_converged_solve_stands_still(device):
    x, residual, direction, product = (device.full((2, 3), value) for value in (5, 0, 0, 0))
    zero = kernels.dot(residual, residual)
    kernels.cg_advance(x, residual, direction, product, zero, zero)
    assert_matches(x, np.full((2, 3), 5), device, np.float32)


@pointwise()
def _exp_and_log(plane, row, col, x, out):
    out[0, row, col] = exp(x[0, row, col])
    out[1, row, col] = log(x[1, row, col])
    return ()


def test_float32_exp_and_log_on_lanes():
    x = np.float32([[np.linspace(-87, 88, 5001)], [np.geomspace(1e-37, 1e38, 5001)]])
    out = np.empty_like(x)
    _exp_and_log(x, out)
    np.testing.assert_allclose(out, [np.exp(x[0].astype(float)), np.log(x[1].astype(float))], rtol=2.5e-7)
