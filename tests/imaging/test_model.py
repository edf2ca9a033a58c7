from functools import partial

import numpy as np
import pytest
from scipy import ndimage
from scipy.sparse import linalg

from mfsr import ImagingModel, dot_test, kernels
from mfsr.data_gen.motion import random_motion, sample_positions
from mfsr.imaging.basis import Basis
from mfsr.imaging.psf import gaussian_psf
from mfsr.kernels.device import CPU

from ..kernels.helpers import assert_adjoint, assert_matches

LOPSIDED = np.arange(1.0, 13).reshape(3, 4) / 78
PER_CHANNEL = gaussian_psf([(0.3, 0.5), (0.6, 0.4), (0.5, 0.5)])
PSFS = {
    "none": (0, lambda image: image),
    "gaussian": ((0.6, 0.4), lambda image: ndimage.gaussian_filter(image, (1.2, 0.8))),
    "box": (np.ones((3, 5)), lambda image: ndimage.uniform_filter(image, (3, 5))),
    "lopsided": (LOPSIDED, lambda image: ndimage.convolve(image, LOPSIDED)),
}


@pytest.mark.parametrize("name", PSFS)
def test_forward_is_scipys_blur_and_spline(device, rng, name):
    (psf, blur), image, motion = PSFS[name], rng.random((12, 14)), random_motion(rng, 2, (6, 7), 2, 1, 5)
    expected = ndimage.map_coordinates(blur(image), sample_positions(motion, (6, 7)).swapaxes(0, 1), mode="reflect")
    assert_matches(ImagingModel(motion, (6, 7), psf).forward(device.asarray(image)), expected, device, np.float32, 50)


@pytest.mark.parametrize("psf", [0.5, LOPSIDED, PER_CHANNEL], ids=["gaussian", "lopsided", "per channel"])
@pytest.mark.parametrize("options", [{}, {"blur_after_sampling": True}, {"interpolation": "cubic", "boundary": "wrap"}])
def test_adjoint_and_normal_operator(rng, psf, options):
    model = ImagingModel(random_motion(rng, 2, (9, 20), 3, 2, 5), (9, 20), psf, **options)
    assert model.shape == (27, 60)
    assert_adjoint(model.forward, model.adjoint, (3, 27, 60), CPU, np.float64, rng)
    image, weights = rng.random((3, 27, 60)), rng.random((2, 9, 20))
    np.testing.assert_allclose(model.normal(image, weights), model.adjoint(weights * model.forward(image)))


@pytest.mark.parametrize("blur_after_sampling", [False, True])
def test_a_psf_for_each_channel_blurs_the_same_on_other_colour_axes(rng, blur_after_sampling):
    image = np.float32(rng.random((3, 1, 1)) * rng.random((16, 16)) + 0.2 * rng.random((3, 16, 16)))
    model = ImagingModel(
        random_motion(rng, 4, (8, 8), 2, 1, 1), (8, 8), PER_CHANNEL, blur_after_sampling=blur_after_sampling
    )
    frames = model.forward(image)
    basis = Basis(frames, np.ones((4, 8, 8), np.float32))
    turned = model.replace(psf=basis.psf(model.psf)).forward(basis.into(image))
    np.testing.assert_allclose(basis.back(turned), frames, atol=1e-5)


def test_wrong_shapes_are_named(rng):
    model = ImagingModel(random_motion(rng, 2, (4, 5), 2, 1, 1), (4, 5), PER_CHANNEL)
    with pytest.raises(ValueError, match=r"image must have shape \(..., 8, 10\)"):
        model.forward(np.ones((8, 11)))
    with pytest.raises(ValueError, match=r"frames must have shape \(..., 2, 4, 5\)"):
        model.adjoint(np.ones((3, 4, 5)))
    with pytest.raises(ValueError, match="psf is for 3 channels"):
        model.forward(np.ones((8, 10)))


@pytest.fixture
def small_problem(rng):
    """A colour model's operator, its dense matrix, some frames, and the damped least-squares image of them."""
    model = ImagingModel(random_motion(rng, 3, (4, 5), 2, 1, 5), (4, 5), PER_CHANNEL)
    dense = model.forward(np.eye(240).reshape(-1, 3, 8, 10)).reshape(240, -1).T
    frames = rng.random(len(dense))
    expected = np.linalg.solve(dense.T @ dense + 0.01 * np.eye(240), dense.T @ frames)
    return model.linear_operator((3,), np.float64), dense, frames, expected


def test_scipys_solvers_take_the_model(small_problem):
    operator, dense, frames, expected = small_problem
    np.testing.assert_allclose(operator.H @ np.eye(len(dense)), dense.T, atol=1e-12)
    np.testing.assert_allclose(linalg.lsqr(operator, frames, 0.1, 1e-10, 1e-10)[0], expected, atol=1e-6)
    normal = operator.H @ operator + 0.01 * linalg.aslinearoperator(np.eye(240))
    np.testing.assert_allclose(linalg.cg(normal, operator.H @ frames, rtol=1e-10)[0], expected, atol=1e-6)


def test_pylopss_solvers_take_the_model(small_problem):
    pylops = pytest.importorskip("pylops")
    operator, _, frames, expected = small_problem
    operator = pylops.aslinearoperator(operator)
    assert pylops.utils.dottest(operator)
    found = pylops.regularized_inversion(operator, frames, [pylops.Identity(240)], epsRs=[0.1], atol=1e-10, btol=1e-10)
    np.testing.assert_allclose(found[0], expected, atol=1e-6)
    np.testing.assert_allclose(pylops.cgls(operator, frames, niter=200, damp=0.1, tol=1e-20)[0], expected, atol=1e-6)


def test_a_motion_for_each_image_sets_the_operators_batch(rng):
    operator = ImagingModel(random_motion(rng, 6, (4, 5), 2, 1, 5).reshape(2, 3, 2, 3), (4, 5)).linear_operator()
    assert operator.shape == (2 * 3 * 20, 2 * 80)
    assert dot_test(operator.matvec, operator.rmatvec, 160) < 1e-12


def test_the_dot_test_finds_a_wrong_adjoint():
    forward = partial(kernels.convolve, psf=LOPSIDED)
    assert dot_test(forward, partial(kernels.convolve_adjoint, psf=LOPSIDED), (30, 40)) < 1e-12
    assert dot_test(forward, partial(kernels.convolve_adjoint, psf=LOPSIDED, boundary="wrap"), (30, 40)) > 1e-3
    assert dot_test(np.zeros_like, np.copy, 5) > 1e-3
    with pytest.raises(ValueError, match="adjoint must give the shape"):
        dot_test(np.ravel, np.copy, (3, 4))
