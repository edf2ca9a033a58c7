import numpy as np
import pytest
from scipy import ndimage

from mfsr import kernels

from .helpers import assert_adjoint, assert_matches, each_boundary, each_dtype, large


@pytest.mark.parametrize(
    ("shape", "sigma"),
    [
        ((5, 19), (0.6, 1.1)),
        ((2, 3, 2), 2.6),
        ((1, 1), 1),
        ((3, 5), (0, 4.5)),
        large((2, 131, 77), (2.5, 0.7)),
        large((45, 4150), 3.1),
        large((9, 1030), (1, 40)),
    ],
)
@each_boundary
@each_dtype
def test_blur_matches_scipy_and_has_an_exact_adjoint(device, rng, shape, sigma, boundary, dtype):
    image = rng.standard_normal(shape)

    def forward(x):
        return kernels.gaussian_blur(x, sigma, boundary=boundary)

    expected = ndimage.gaussian_filter(image, sigma, mode=boundary, axes=(-2, -1))
    assert_matches(forward(device.asarray(image, dtype)), expected, device, dtype)
    assert_adjoint(
        forward, lambda y: kernels.gaussian_blur_adjoint(y, sigma, boundary=boundary), shape, device, dtype, rng
    )


@pytest.mark.parametrize("radius", [None, 10])
def test_each_channel_has_its_own_sigma(device, rng, radius):
    image, sigmas = rng.standard_normal((2, 3, 4, 7)), [(0.5, 1.5), (1.2, 0.3), (2, 2)]
    channels = [ndimage.gaussian_filter(image[:, c], s, radius=radius, axes=(1, 2)) for c, s in enumerate(sigmas)]
    result = kernels.gaussian_blur(device.asarray(image), sigmas, radius=radius)
    assert_matches(result, np.stack(channels, axis=1), device, np.float32)


@pytest.mark.parametrize("sigma", [-1, np.nan, np.inf, 1e6, (1, 2, 3), "wide", [(1, 1), (2, 2)], None])
def test_bad_sigma_is_named(sigma):
    with pytest.raises(ValueError, match="sigma"):
        kernels.gaussian_blur(np.ones((3, 8, 8)), sigma)
