"""Motion means the same to OpenCV and scikit-image."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import transform

import mfsr
from mfsr.data_gen.motion import random_motion
from mfsr.imaging.motion import corners, zoom

SHAPE = (40, 56)
INSIDE = np.s_[..., 8:-8, 8:-8]


@pytest.fixture
def cv2():
    return pytest.importorskip("cv2")


@pytest.fixture
def scene(rng):
    """A smooth image, its motion at scale 2, and its frames."""
    image = ndimage.gaussian_filter(rng.standard_normal((80, 112)), 4).astype(np.float32) * 4
    motion = random_motion(rng, 3, SHAPE, 2, 1.5, 2) + rng.uniform(-0.02, 0.02, (3, 2, 3))
    motion[0] = zoom(2)
    return image, motion, mfsr.kernels.warp(image, motion, SHAPE, "linear")


def test_scikit_images_warp(scene):
    image, motion, frames = scene
    theirs = [transform.warp(image, matrix, output_shape=SHAPE, order=1) for matrix in mfsr.motion_to_xy(motion)]
    np.testing.assert_allclose(np.array(theirs)[INSIDE], frames[INSIDE], atol=1e-5)


@pytest.mark.parametrize("inverse", [False, True])
def test_opencvs_warp(scene, cv2, inverse):
    image, motion, frames = scene
    flags = cv2.INTER_LINEAR | (0 if inverse else cv2.WARP_INVERSE_MAP)
    theirs = [
        cv2.warpAffine(image, m[:2], SHAPE[::-1], flags=flags) for m in mfsr.motion_to_xy(motion, inverse=inverse)
    ]
    np.testing.assert_allclose(np.array(theirs)[INSIDE], frames[INSIDE], atol=3e-3)  # OpenCV 4 rounds to 1/32 pixel


def test_opencvs_registration(scene, cv2):
    _, motion, frames = scene
    mask = np.pad(np.ones((32, 48), np.uint8), 4)
    until = cv2.TERM_CRITERIA_COUNT, 50, 0
    found = [
        cv2.findTransformECC(frames[0], frame, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, until, mask, 1)[1]
        for frame in frames
    ]
    assert np.abs(corners(mfsr.motion_from_xy(found, 2, inverse=True) - motion, SHAPE)).max() < 0.15


def test_scikit_images_estimate_from_points(scene, rng):
    motion, points = scene[1], rng.uniform(0, 40, (6, 2))
    on_reference = (points @ motion[..., :2].swapaxes(1, 2) + motion[:, None, :, 2] - 0.5) / 2
    found = [transform.estimate_transform("affine", points[:, ::-1], seen[:, ::-1]) for seen in on_reference]
    np.testing.assert_allclose(mfsr.motion_from_xy(found, 2), motion, atol=1e-9)
    np.testing.assert_allclose(mfsr.motion_to_xy(motion[1], 2), found[1].params, atol=1e-9)


def test_what_is_not_affine_is_refused():
    for matrices, message in (
        ([[1, 0, 0], [0, 1, 0], [1e-4, 0, 1]], "homography"),
        (np.eye(2), "shape"),
        (np.zeros((2, 3)), "singular"),
    ):
        with pytest.raises(ValueError, match=message):
            mfsr.motion_from_xy(matrices)
    with pytest.raises(ValueError, match="scale"):
        mfsr.motion_to_xy(zoom(2), 0)
