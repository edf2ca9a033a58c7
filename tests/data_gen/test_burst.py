import numpy as np
import pytest

from mfsr.data_gen.burst import APERTURE, simulate_burst
from mfsr.data_gen.motion import sample_positions, similarity_motion


def ramps(rows, cols):
    """A colour scene whose first two channels are its own coordinates, in output pixels."""
    return np.stack([*np.indices((rows, cols)) / 2, np.ones((rows, cols))], axis=-1)


@pytest.mark.parametrize("scale", [1, 2, 3, 4])
def test_every_frame_pixel_sees_what_the_motion_says(scale):
    burst = simulate_burst(ramps(201, 230), frames=4, scale=scale, noise=0, max_rotation=5)
    seen = np.moveaxis(burst.frames[..., :2] - burst.truth[0, 0, :2], -1, 1)
    np.testing.assert_allclose(seen, sample_positions(burst.motion, burst.frames.shape[1:3]), atol=1e-3)


@pytest.mark.parametrize("scale", [1, 2, 3])
def test_first_frame_is_aligned_by_area_with_the_truth(scale):
    burst = simulate_burst(ramps(160, 181), scale=scale, noise=0)
    rows, cols, _ = burst.frames[0].shape
    np.testing.assert_allclose(burst.motion[0], [[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2]])
    binned = burst.truth.reshape(rows, scale, cols, scale, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(burst.frames[0], binned, atol=1e-3)


def test_blur_is_the_aperture_for_the_truth_and_the_psf_on_top_for_a_frame():
    frequency = 2 * np.pi / 8  # radians per output pixel
    scene = np.tile(np.cos(frequency * np.arange(256) / 2), (256, 1))
    burst = simulate_burst(scene, psf=0.7, noise=0)
    truth, frame = np.sqrt(2) * burst.truth[0, :64].std(), np.sqrt(2) * burst.frames[0, 0, :32].std()
    assert truth == pytest.approx(np.exp(-((frequency * APERTURE) ** 2) / 2), rel=2e-3)
    assert frame / truth == pytest.approx(np.exp(-((frequency * 1.4) ** 2) / 2), rel=2e-3)


def test_noise_has_the_level_asked_for_and_follows_the_seed():
    scene = np.full((200, 200), 0.5)
    first, again, other = (simulate_burst(scene, noise=0.1, seed=seed) for seed in (1, 1, 2))
    assert first.frames.dtype == first.truth.dtype == np.float32
    assert first.frames.std() == pytest.approx(0.1, rel=0.03)
    np.testing.assert_array_equal(first.frames, again.frames)
    assert not np.allclose(first.motion, other.motion)


def test_given_motion_is_used_and_gets_its_margin():
    motion = similarity_motion((1, 1), 2, [[0, 0], [9, -4]])
    burst = simulate_burst(ramps(200, 200), motion=motion, noise=0)
    np.testing.assert_allclose(burst.frames[1] - burst.frames[0], np.broadcast_to([18, -8, 0], (26, 26, 3)), atol=1e-3)


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (32, {}, "too small"),
        (200, {"frame_shape": (50, 50)}, "past the edge"),
        (200, {"motion": np.eye(3)}, "motion must be"),
        (200, {"frames": 0}, "at least 1"),
    ],
)
def test_bad_input_is_refused(size, options, message):
    with pytest.raises(ValueError, match=message):
        simulate_burst(np.zeros((size, size)), **options)
