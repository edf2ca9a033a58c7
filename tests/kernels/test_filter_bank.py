import numpy as np
import pytest
from scipy import ndimage

from mfsr import kernels

from . import filter_reference as reference
from .helpers import assert_adjoint, assert_matches, each_boundary, each_dtype, large


@pytest.mark.parametrize(
    ("shape", "bank"),
    [
        ((2, 5, 6), (2, 3, 3)),
        ((1, 2), (2, 5, 7)),
        ((2, 9, 3), (3, 2, 1, 3)),
        large((2, 37, 801), (8, 3, 3)),
        large((70, 45), (13, 5, 11)),
        large((2, 3, 35, 131), (9, 3, 5, 5)),
        large((3, 40), (1, 9, 75)),
    ],
)
@each_boundary
@each_dtype
def test_filter_bank_and_its_adjoint(device, rng, shape, bank, boundary, dtype):
    image, filters = rng.standard_normal(shape), rng.standard_normal(bank)
    on_device = device.asarray(filters, dtype)

    def forward(x):
        return kernels.filter_bank(x, on_device, boundary=boundary)

    def adjoint(y):
        return kernels.filter_bank_adjoint(y, on_device, boundary=boundary)

    assert_matches(forward(device.asarray(image, dtype)), reference.bank(image, filters, boundary), device, dtype)
    assert_adjoint(forward, adjoint, shape, device, dtype, rng)


@pytest.mark.parametrize(
    ("shape", "size"),
    [((6, 7), (3, 3)), ((2, 5, 3), (2, 4)), ((3, 4), (1, 1)), large((2, 67, 1100), (31, 31)), large((45, 33), (8, 5))],
)
@each_boundary
@each_dtype
def test_convolve_matches_scipy_and_has_an_exact_adjoint(device, rng, shape, size, boundary, dtype):
    image, psf = rng.standard_normal(shape), rng.standard_normal(size)
    on_device = device.asarray(psf, dtype)

    def forward(x):
        return kernels.convolve(x, on_device, boundary=boundary)

    expected = ndimage.convolve(image, psf, mode=boundary, axes=(-2, -1))
    assert_matches(forward(device.asarray(image, dtype)), expected, device, dtype)
    assert_adjoint(
        forward, lambda y: kernels.convolve_adjoint(y, on_device, boundary=boundary), shape, device, dtype, rng
    )


@pytest.mark.parametrize(
    ("shape", "bank"),
    [
        ((2, 5, 9), (5, 3, 3)),
        ((1, 2), (2, 3, 3)),
        ((3, 2), (2, 11, 11)),
        large((2, 150, 801), (8, 3, 3)),
        large((70, 45), (13, 5, 11)),
        large((33, 64), (3, 7, 9)),
        large((2, 3, 35, 131), (9, 3, 5, 5)),
    ],
)
@each_boundary
@each_dtype
def test_normal_operator(device, rng, shape, bank, boundary, dtype):
    image, filters = rng.standard_normal(shape), rng.standard_normal(bank)
    responses = reference.bank(image, filters, boundary)
    weights = rng.random(responses.shape)
    result = kernels.filter_bank_normal(
        *(device.asarray(a, dtype) for a in (image, filters, weights)), boundary=boundary
    )
    assert_matches(result, reference.bank_adjoint(weights * responses, filters, boundary), device, dtype)


def test_normal_operator_shares_weights_over_the_batch_and_adds_to_out(device, rng):
    image, start = rng.standard_normal((2, 2, 3, 5))
    filters, weights = rng.standard_normal((2, 3, 3)), rng.random((2, 3, 5))
    out = device.asarray(start)
    assert kernels.filter_bank_normal(*map(device.asarray, (image, filters, weights)), out=out, add=True) is out
    expected = start + reference.bank_adjoint(weights * reference.bank(image, filters), filters)
    assert_matches(out, expected, device, np.float32)


def test_normal_operator_keeps_faint_pixels_exact_beside_a_bright_one(rng):
    """A solver's images and weights span many decades, so no rounding error may leak beyond the filters' reach."""
    image, filters, weights = (rng.random(shape, np.float32) for shape in ((16, 9), (8, 3, 3), (8, 16, 9)))
    faint = kernels.filter_bank_normal(image, filters, weights)
    image[1, 4] = 1e8
    np.testing.assert_array_equal(kernels.filter_bank_normal(image, filters, weights)[4:], faint[4:])


def test_an_empty_batch_gives_an_empty_result(device):
    image, filters = device.empty((0, 4, 5)), device.full((2, 3, 3), 1)
    responses = kernels.filter_bank(image, filters)
    assert responses.shape == (0, 2, 4, 5)
    assert kernels.filter_bank_adjoint(responses, filters).shape == image.shape
    assert kernels.filter_bank_normal(image, filters, responses).shape == image.shape


IMAGE, FILTERS, WEIGHTS = np.ones((6, 7)), np.ones((2, 3, 3)), np.ones((2, 6, 7))


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: kernels.filter_bank(IMAGE, np.ones((3, 3))), "filters"),
        (lambda: kernels.filter_bank(IMAGE, np.ones((2, 3, 4))), "odd"),
        (lambda: kernels.filter_bank(IMAGE, np.ones((0, 3, 3))), "filters"),
        (lambda: kernels.filter_bank(WEIGHTS, np.ones((2, 3, 3, 3))), "channel"),
        (lambda: kernels.filter_bank(IMAGE, FILTERS, boundary="zero"), "boundary"),
        (lambda: kernels.filter_bank(IMAGE, FILTERS, out=IMAGE), "out"),
        (lambda: kernels.filter_bank_adjoint(IMAGE, FILTERS), "responses"),
        (lambda: kernels.convolve(IMAGE, np.ones(3)), "psf"),
        (lambda: kernels.convolve_adjoint(IMAGE, np.ones((3, 3)), out=IMAGE), "overlaps"),
        (lambda: kernels.filter_bank_normal(IMAGE, FILTERS, IMAGE), "weights"),
        (lambda: kernels.filter_bank_normal(IMAGE, FILTERS, WEIGHTS, add=True), "out"),
    ],
)
def test_bad_input_is_named(call, named):
    with pytest.raises(ValueError, match=named):
        call()
