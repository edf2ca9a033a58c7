import numpy as np
import pytest
from scipy import ndimage

import mfsr
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.motion import similarity_motion

from ..bursts import burst, leaves, motion_error


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options", [{}, {"psf": 0.3}, {"scale": 3}, {"max_shift": 14, "max_rotation": 10, "frame_shape": (70, 75)}]
)
def test_motion_is_found_to_a_fiftieth_of_a_pixel(seed, options):
    shot = burst(512, seed=seed, **options)
    assert motion_error(mfsr.register(shot.frames, options.get("scale", 2)), shot) < 0.02


def test_large_frames_with_large_shifts():
    scene = ndimage.zoom(leaves(512), 6, order=1)
    shot = simulate_burst(scene, frames=3, max_shift=90, max_rotation=8, frame_shape=(451, 470))
    assert motion_error(mfsr.register(shot.frames), shot) < 0.02


def test_the_data_choose_the_kind_of_motion(rng):
    shifted, turned = burst(max_rotation=0), burst(max_rotation=2)
    np.testing.assert_allclose(mfsr.register(shifted.frames)[..., :2], shifted.motion[..., :2], atol=1e-12)
    np.testing.assert_allclose(np.linalg.svd(mfsr.register(turned.frames)[..., :2])[1], 2, atol=1e-9)
    motion = turned.motion.copy()
    motion[1:, :, :2] += rng.uniform(-0.04, 0.04, (7, 2, 2))
    sheared = burst(motion=motion, frame_shape=(56, 56))
    assert motion_error(mfsr.register(sheared.frames), sheared) < 0.02


def test_a_long_zoom_and_drift_is_followed():
    time = np.linspace(0, 1, 30)
    motion = similarity_motion((60, 60), 2, np.outer(time, (10, 25)), 20 * time, 1.3**-time)
    shot = burst(512, motion=motion, frame_shape=(60, 60))
    assert motion_error(mfsr.register(shot.frames), shot) < 0.03


def test_missing_pixels_and_gains_do_not_move_the_estimate(rng):
    shot = burst()
    frames = shot.frames * rng.uniform(0.5, 2, (8, 1, 1)) + rng.uniform(-1, 1, (8, 1, 1))
    frames[rng.random(frames.shape) < 0.05] = np.nan
    frames[:, 20:35, 10:30] = np.inf
    assert motion_error(mfsr.register(frames), shot) < 0.03


@pytest.mark.parametrize("noise", [0, 0.1])
def test_featureless_frames_stay_where_they_are(rng, noise):
    result = mfsr.reconstruct(rng.normal(3, noise, (6, 40, 50)))
    np.testing.assert_allclose(result.motion, np.tile([[2, 0, 0.5], [0, 2, 0.5]], (6, 1, 1)), atol=1e-9)
    assert result.used.all()


def test_the_reference_has_the_standard_matrix():
    shot = burst()
    motion = mfsr.register(shot.frames, reference=3)
    np.testing.assert_allclose(motion[3], [[2, 0, 0.5], [0, 2, 0.5]], atol=1e-12)
    square = [np.concatenate([m, np.tile([0, 0, 1], (8, 1, 1))], axis=1) for m in (motion, shot.motion)]
    assert motion_error((square[1][3] @ np.linalg.inv(square[0][3]) @ square[0])[:, :2], shot) < 0.02
