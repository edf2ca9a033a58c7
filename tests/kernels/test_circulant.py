import numpy as np
import pytest

from mfsr import kernels
from mfsr.kernels.device import CPU

from .helpers import assert_adjoint, assert_matches, each_dtype, large


@pytest.mark.parametrize(
    ("shape", "size"),
    [((2, 5, 6), (3, 2)), ((2, 3), (4, 5)), ((2, 5, 7), (42, 31)), large((90, 61), (5, 5)), large((90, 61), (45, 40))],
)
@each_dtype
def test_circulant_product_is_periodic_convolution_for_small_and_large_kernels(device, rng, shape, size, dtype):
    image, kernel = rng.standard_normal(shape), rng.standard_normal(size)
    on_device = device.asarray(kernel, dtype)

    def forward(x):
        return kernels.circulant_product(x, on_device)

    shifts = {(i, j): (i - size[0] // 2, j - size[1] // 2) for i, j in np.ndindex(size)}
    expected = sum(kernel[at] * np.roll(image, shift, (-2, -1)) for at, shift in shifts.items())
    assert_matches(forward(device.asarray(image, dtype)), expected, device, dtype)
    assert_adjoint(forward, lambda y: kernels.circulant_product_adjoint(y, on_device), shape, device, dtype, rng)


@pytest.mark.parametrize(
    ("shape", "axes"), [((1, 1), 2), ((2, 3, 4, 7), 3), large((2, 3, 3, 11), 3), large((3, 700, 600), 2)]
)
@pytest.mark.parametrize("is_complex", [False, True])
@each_dtype
def test_spectral_product(device, rng, shape, axes, is_complex, dtype):
    image, transfer = rng.standard_normal(shape), np.fft.rfft2(rng.standard_normal(shape[-axes:]))
    transfer = transfer if is_complex else transfer.real
    expected = np.fft.irfft2(np.fft.rfft2(image) * transfer, shape[-2:])
    image, transfer = device.asarray(image, dtype), device.asarray(transfer, transfer.dtype)
    assert_matches(kernels.spectral_product(image, transfer), expected, device, dtype)
    assert kernels.spectral_product(image, transfer, out=image) is image
    assert_matches(image, expected, device, dtype)


@pytest.mark.parametrize("seed", range(12))
@each_dtype
def test_the_cpus_own_transform_at_lengths_of_any_factors(seed, dtype):
    """A transfer that no real kernel has: its first and last columns then matter only in part, as in NumPy."""
    rng = np.random.default_rng(seed)
    rows, cols = (
        rng.choice([16, 17, 30, 33, 49, 64, 75, 96, 127, 131, 210]),
        [1, 2, 3, 15, 32, 62, 64, 77, 254, 262, 270, 625][seed],
    )
    image = rng.standard_normal((2, 3, rows, cols))
    transfer = 1e-12 * rng.standard_normal((3, rows, cols // 2 + 1, 2)).view(complex)[..., 0]
    for factor in (transfer, transfer[0].real):
        expected = np.fft.irfft2(np.fft.rfft2(image) * factor, (rows, cols))
        assert_matches(kernels.spectral_product(image.astype(dtype), factor), expected, CPU, dtype)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="transfer"):
        kernels.spectral_product(np.ones((4, 6)), np.ones((4, 6)))
    with pytest.raises(ValueError, match="kernel"):
        kernels.circulant_product(np.ones((4, 6)), np.ones(3))
