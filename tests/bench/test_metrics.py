import numpy as np
import pytest
from scipy import ndimage

from mfsr.data_gen.burst import simulate_burst

metrics = pytest.importorskip("bench.metrics", exc_type=ModuleNotFoundError)


def test_motion_error_is_a_distance_in_frame_pixels():
    burst = simulate_burst(np.zeros((96, 96)))
    assert metrics.motion_error(burst.motion + np.array([[0, 0, 0.6], [0, 0, 0.8]]), burst) == pytest.approx(0.5)


def test_the_best_blur_is_found():
    image = np.random.default_rng(0).random((40, 40, 3))
    assert metrics.psnr_after_best_blur(image, ndimage.gaussian_filter(image, (0.83, 0.83, 0))) > 90


def test_the_best_shift_and_offset_are_found_on_clear_pixels():
    rng = np.random.default_rng(0)
    truth, clear = rng.random((64, 64)), rng.random((64, 64)) > 0.1
    image = np.roll(truth, (3, -2), (0, 1)) + rng.normal(5, 0.01, truth.shape)
    assert metrics.psnr_after_best_shift(image, truth * clear, clear, 1.0) == pytest.approx(40, abs=0.3)
