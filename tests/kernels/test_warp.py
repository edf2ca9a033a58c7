from functools import partial

import numpy as np
import pytest

from mfsr import kernels
from mfsr.kernels.device import CPU

from . import reference
from .helpers import assert_adjoint, assert_matches, each_boundary, each_dtype, large

each_interpolation = pytest.mark.parametrize("interpolation", ["linear", "cubic", "bspline", "lanczos3"])
each_size = pytest.mark.parametrize(
    ("shape", "frame_shape"),
    [((9, 11), (3, 5)), ((1, 2), (2, 1)), large((2, 67, 45), (23, 37)), large((301, 283), (150, 131))],
)


def random_motion(rng, count=3):
    """Scales, turns, shears and flips, with shifts that leave the image on all sides."""
    linear = np.eye(2) * rng.choice([-1, 0.7, 1, 2], (count, 1, 1)) + rng.uniform(-0.25, 0.25, (count, 2, 2))
    return np.concatenate([linear, rng.uniform(-9, 9, (count, 2, 1))], axis=-1)


@each_size
@each_interpolation
@each_boundary
@each_dtype
def test_warp_matches_reference_and_has_an_exact_adjoint(
    device, rng, shape, frame_shape, interpolation, boundary, dtype
):
    image, motion = rng.standard_normal(shape), random_motion(rng)

    def forward(x):
        return kernels.warp(x, motion, frame_shape, interpolation, boundary=boundary)

    def adjoint(y):
        return kernels.warp_adjoint(y, motion, shape[-2:], interpolation, boundary=boundary)

    expected = reference.warp(image, motion, frame_shape, interpolation, boundary)
    assert_matches(forward(device.asarray(image, dtype)), expected, device, dtype)
    assert_adjoint(forward, adjoint, shape, device, dtype, rng)


@pytest.mark.parametrize("step", [1, 2, 3, 4, 5])
@each_interpolation
@each_dtype
def test_samples_that_march_in_whole_steps(rng, step, interpolation, dtype):
    """The CPU has a path of its own for these. Some fall exactly on pixels, and some leave the image."""
    frame_shape, shape = (9, 283), (9 * step + 12, 283 * step + 3)
    slopes = rng.choice([0, 1e-9, 0.003, 0.03, 0.1], (12, 2, 2)) * rng.uniform(-1, 1, (12, 2, 2))
    shifts = rng.integers(-2, 8, (12, 2, 1)) + rng.choice([0, 0.5, 1 - 1e-7, rng.random()], (12, 2, 1))
    image, motion = rng.standard_normal(shape), np.concatenate([step * np.eye(2) + slopes, shifts], axis=-1)
    forward = partial(kernels.warp, motion=motion, frame_shape=frame_shape, interpolation=interpolation)
    adjoint = partial(kernels.warp_adjoint, motion=motion, image_shape=shape, interpolation=interpolation)
    expected = reference.warp(image, motion, frame_shape, interpolation)
    assert_matches(forward(image.astype(dtype)), expected, CPU, dtype)
    assert_adjoint(forward, adjoint, shape, CPU, dtype, rng)
    if interpolation == "bspline":
        marching = kernels.warp_with_gradient(image.astype(dtype), motion, frame_shape)
        across = kernels.warp_with_gradient(image, motion[..., [1, 0, 2]], frame_shape[::-1])
        assert_matches(marching, across.swapaxes(-1, -2), CPU, dtype, slack=3)


@each_interpolation
def test_adjoint_is_the_transposed_matrix(device, rng, interpolation):
    motion, frames = random_motion(rng, 2), rng.standard_normal((2, 4, 5))
    matrix = reference.matrix_of(lambda x: reference.warp(x, motion, (4, 5), interpolation), (10, 13))
    result = kernels.warp_adjoint(device.asarray(frames), motion, (10, 13), interpolation)
    assert_matches(result, (matrix.T @ frames.ravel()).reshape(10, 13), device, np.float32)


@each_size
@each_dtype
def test_gradient_matches_finite_differences(device, rng, shape, frame_shape, dtype):
    image, motion = rng.standard_normal(shape), random_motion(rng)
    steps = np.zeros((2, 2, 3))
    steps[[0, 1], [0, 1], 2] = 1e-7

    def warped(motion):
        return reference.warp(image, motion, frame_shape, "bspline")

    result = kernels.warp_with_gradient(device.asarray(image, dtype), motion, frame_shape)
    expected = np.stack([warped(motion), *((warped(motion + s) - warped(motion - s)) / 2e-7 for s in steps)])
    assert_matches(result, expected, device, dtype, slack=3 if dtype == np.float32 else 1e5)


def test_one_matrix_or_a_motion_for_each_image(device, rng):
    images, motion = rng.standard_normal((2, 7, 9)), random_motion(rng, 4).reshape(2, 2, 2, 3)
    expected = np.stack([reference.warp(image, own, (3, 4)) for image, own in zip(images, motion, strict=True)])
    assert_matches(kernels.warp(device.asarray(images), motion, (3, 4)), expected, device, np.float32)
    assert_matches(kernels.warp(device.asarray(images[0]), motion[0, 0], (3, 4)), expected[0, 0], device, np.float32)
    for m in (motion, motion[0, 0]):
        forward, adjoint = lambda x, m=m: kernels.warp(x, m, (3, 4)), lambda y, m=m: kernels.warp_adjoint(y, m, (7, 9))
        assert_adjoint(forward, adjoint, images.shape, device, np.float32, rng)


@pytest.mark.large
def test_positions_stay_exact_down_a_long_scan(device, rng):
    image, motion = rng.standard_normal((60_000, 12)), np.array([[[1.9991, 0.061, 0.3], [0, 1.999, 2.2]]])
    expected = reference.warp(image, motion, (30_000, 4))
    assert_matches(kernels.warp(device.asarray(image), motion, (30_000, 4)), expected, device, np.float32)
    forward, adjoint = (
        lambda x: kernels.warp(x, motion, (30_000, 4)),
        lambda y: kernels.warp_adjoint(y, motion, image.shape),
    )
    assert_adjoint(forward, adjoint, image.shape, device, np.float32, rng)


@each_interpolation
def test_a_nan_spoils_only_the_samples_that_touch_it(interpolation):
    image = np.ones((40, 40), np.float32)
    image[0, 0] = image[20, 20] = np.nan
    motion = np.array([[1, 0, 0.5], [0, 1, 0.5]])
    taps = {"linear": 2, "cubic": 4, "bspline": 4, "lanczos3": 6}[interpolation]
    assert np.isnan(kernels.warp(image, motion, (40, 40), interpolation)).sum() == taps**2 + (taps // 2) ** 2
    assert (
        np.isnan(kernels.warp_adjoint(image, motion, (40, 40), interpolation)).sum() == taps**2 + (taps // 2 + 1) ** 2
    )


@pytest.mark.parametrize(
    ("motion", "message"),
    [
        (np.zeros((1, 2, 3)), "frame 0 is singular"),
        ([[[1, 0, 0], [0, 1, 0]], [[1, 2, 0], [2, 4, 0]]], "frame 1 is singular"),
        ([[[1, 0, np.nan], [0, 1, 0]]], "NaN"),
        (np.eye(3), r"shape \(P, 2, 3\)"),
        ([[[1, 0, 1e12], [0, 1, 0]]], "the limit is"),
        ("left", "array of numbers"),
    ],
)
def test_bad_motion_is_named(motion, message):
    with pytest.raises(ValueError, match=message):
        kernels.warp(np.ones((4, 4)), motion, (2, 2))


def test_adjoint_needs_a_frame_for_each_matrix(rng):
    with pytest.raises(ValueError, match="motion is for 3 frames"):
        kernels.warp_adjoint(np.ones((2, 4, 4)), random_motion(rng), (8, 8))
