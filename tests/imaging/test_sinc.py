import numpy as np
import pytest

from mfsr import ImagingModel, VBSolver
from mfsr.data_gen.motion import sample_positions, similarity_motion
from mfsr.imaging.pairwise import register_pairwise

from ..kernels.helpers import assert_adjoint, assert_matches, each_dtype, large


def sinc_model(motion, frame_shape, psf=0.0, **options):
    return ImagingModel(motion, frame_shape, psf, interpolation="sinc", boundary="wrap", **options)


def direct_sum(image, motion, frame_shape):
    """Each sample as a sum over all pixels, weighted by the periodic sinc of their distance."""

    def sincs(places, size):
        angles = np.pi * (places[..., None] - np.arange(size) + 1e-13) / size
        return np.sin(size * angles) / (size * (np.sin if size % 2 else np.tan)(angles))

    down, across = map(sincs, sample_positions(motion, frame_shape).swapaxes(0, 1), image.shape)
    return (down @ image * across).sum(axis=-1)


def blobs(rng, shape, spread, width):
    centres = (np.array(shape) - 1) / 2 + rng.uniform(-spread, spread, (60, 2))
    squares = ((np.indices(shape) - centres[..., None, None]) ** 2).sum(axis=1)
    return np.tensordot(rng.standard_normal(len(centres)), np.exp(-squares / (2 * width**2)), axes=1)


def corner_error(found, motion, frame_shape):
    return np.abs(sample_positions(found - motion, frame_shape)).max()


@each_dtype
@pytest.mark.parametrize(("scale", "shape"), [(2, (6, 8)), (1, (3, 5)), large(3, (9, 13))])
def test_a_shift_is_the_direct_sum(device, dtype, scale, shape, rng):
    image, motion = rng.standard_normal(shape), similarity_motion((3, 4), scale, [[0.3, -1.2], [7.6, 0.5]])
    frames = sinc_model(motion, (3, 4), shape=shape).sample(device.asarray(image, dtype))
    assert_matches(frames, direct_sum(image, motion, (3, 4)), device, dtype)


@pytest.mark.parametrize("scale", [1, 2])
def test_three_shears_are_the_direct_sum_for_a_smooth_object(scale, rng):
    image, frame_shape = blobs(rng, (64, 72), 6, 2.5), (64 // scale, 72 // scale)
    motion = similarity_motion(frame_shape, scale, [[0, 0], [0.4, -1.3], [-1.1, 0.2]], [0, 3, -25])
    frames = sinc_model(motion, frame_shape).sample(image)
    np.testing.assert_allclose(frames, direct_sum(image, motion, frame_shape), atol=1e-6)


@each_dtype
@pytest.mark.parametrize(("degrees", "shape"), [(10, (6, 9)), large(0, (2, 7, 8)), large(-4, (3, 2, 6, 8))])
def test_the_adjoint_is_exact(device, dtype, degrees, shape, rng):
    model = sinc_model(similarity_motion((3, 4), 2, [[0.3, -1.2], [0.6, 0.5]], [0, degrees]), (3, 4), shape=shape[-2:])
    assert_adjoint(model.sample, model.spread, shape, device, dtype, rng)


def test_each_image_of_a_batch_can_have_its_own_motion(rng):
    images, out = rng.standard_normal((2, 6, 8)), np.empty((2, 1, 3, 4))
    motion = similarity_motion((3, 4), 2, [[0.3, -1.2], [0.6, 0.5]], [0, 5])[:, None]
    assert sinc_model(motion, (3, 4)).forward(images, out=out) is out
    for image, own, frames in zip(images, motion, out, strict=True):
        np.testing.assert_allclose(frames, sinc_model(own, (3, 4)).forward(image), atol=1e-12)


@pytest.mark.parametrize("linear", [[[2.1, 0], [0, 2.1]], [[2, 0.1], [0, 2]], [[-2, 0], [0, 2]], [[0, -2], [2, 0]]])
def test_other_motion_is_refused(linear):
    motion = similarity_motion((20, 20), 2, np.zeros((3, 2)))
    motion[1, :, :2] = linear
    with pytest.raises(ValueError, match=r"rigid motion at a whole scale.*frame 1"):
        sinc_model(motion, (20, 20))


def test_mirrored_borders_and_oversized_frames_are_refused():
    motion = similarity_motion((20, 20), 2, np.zeros((1, 2)))
    with pytest.raises(ValueError, match="boundary must be 'wrap'"):
        ImagingModel(motion, (20, 20), interpolation="sinc")
    with pytest.raises(ValueError, match="no larger than the image"):
        sinc_model(motion, (20, 20), shape=(40, 30))


def test_the_solver_refines_the_motion_of_a_sinc_model(rng):
    truth, shape = blobs(rng, (48, 48), 16, 1.5), (24, 24)
    shifts, degrees = rng.uniform(-1, 1, (6, 2)), rng.uniform(-2, 2, 6)
    motion = similarity_motion(shape, 2, shifts, degrees)
    frames = sinc_model(motion, shape, 0.5).forward(truth) + rng.normal(0, 0.01, (6, *shape))
    moved = np.arange(6) > 0
    rough = similarity_motion(shape, 2, shifts + moved[:, None] * rng.normal(0, 0.1, (6, 2)), degrees + 0.3 * moved)
    estimate = VBSolver(sinc_model(rough, shape, 0.5), refine=("translation", "rigid")).solve(frames)
    assert corner_error(estimate.motion, motion, shape) < 0.2 * corner_error(rough, motion, shape)
    exact = VBSolver(sinc_model(motion, shape, 0.5)).solve(frames)
    assert np.std(estimate.image - truth) < 1.1 * np.std(exact.image - truth) < 0.2 * truth.std()


@pytest.mark.large
def test_eq_16_finds_the_motion_of_frames_cut_from_a_larger_scene(device, rng):
    shifts = np.array([[0, 0], [1.3, -0.6], [-0.4, 1.8]])
    motion = similarity_motion((40, 48), 2, shifts, [0, 1.5, -0.7])
    in_scene = motion + np.array([[0, 0, 20], [0, 0, 12]])
    frames = direct_sum(blobs(rng, (120, 120), 55, 5), in_scene, (40, 48))
    found = register_pairwise(device.asarray(frames))
    np.testing.assert_allclose(found[0], motion[0], atol=1e-12)
    assert corner_error(found, motion, (40, 48)) < 0.05


def test_eq_16_leaves_flat_frames_still_and_refuses_what_it_cannot_compare():
    np.testing.assert_allclose(register_pairwise(np.ones((2, 8, 8)), 1), [np.eye(2, 3)] * 2, atol=1e-9)
    for frames in (np.ones((8, 8)), np.full((2, 8, 8), np.nan)):
        with pytest.raises(ValueError, match="frames must be finite and have shape"):
            register_pairwise(frames)
