import numpy as np
import pytest

from mfsr.data_gen.motion import similarity_motion
from mfsr.data_gen.scores import overlap, psnr, ssim


def test_overlap_loses_the_strips_that_a_shifted_frame_misses():
    expected = np.zeros((20, 24), dtype=bool)
    expected[2:, :-6] = True
    motion = similarity_motion((10, 12), 2, [[0, 0], [1, -3]])
    np.testing.assert_array_equal(overlap(motion, (10, 12), (20, 24)), expected)
    assert overlap(motion[:1], (10, 12), (20, 24)).all()


@pytest.mark.parametrize("shape", [(40, 40), (40, 40, 3)])
def test_psnr_scores_only_the_inside_of_the_valid_region(shape):
    valid = np.ones((40, 40), dtype=bool)
    valid[:, :5] = False
    image = np.full(shape, 100.0)
    image[8:-8, 13:-8] = 0.1
    assert psnr(image, np.zeros(shape), valid) == pytest.approx(20)
    assert psnr(image, np.zeros(shape), valid, data_range=10) == pytest.approx(40)
    assert psnr(image, np.zeros(shape), valid, border=7) < 0


def test_psnr_of_the_truth_is_infinite():
    assert psnr(np.ones((20, 20)), np.ones((20, 20))) == np.inf


def test_psnr_refuses_what_it_cannot_score():
    with pytest.raises(ValueError, match="one shape"):
        psnr(np.zeros((20, 20)), np.zeros((20, 21)))
    with pytest.raises(ValueError, match="no valid pixel"):
        psnr(np.zeros((16, 16)), np.zeros((16, 16)))


def test_ssim_ignores_what_is_not_valid():
    truth = np.random.default_rng(0).random((48, 48, 3))
    valid = np.indices((48, 48))[0] >= 16
    assert ssim(truth * valid[..., None], truth, valid) == pytest.approx(1)
    assert ssim(truth * valid[..., None], truth, np.ones_like(valid)) < 0.9
