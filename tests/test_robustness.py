"""`mfsr.reconstruct` on bursts with the faults of real ones."""

from functools import cache

import numpy as np
import pytest
from scipy import ndimage

import mfsr
from mfsr.data_gen.burst import observe, simulate_burst
from mfsr.data_gen.motion import sample_positions
from mfsr.data_gen.scenes import demo_scene

from .bursts import bicubic, burst, leaves, motion_error, score, textured

SHOT = burst(frames=12)


@cache
def clean():
    return mfsr.reconstruct(SHOT.frames, psf=0.5)


def spoilt(frames, cost, **options):
    """The result from `frames`, once it is known to have lost less than `cost` dB and to show no ghost."""
    result = mfsr.reconstruct(frames, psf=0.5, **options)
    assert score(result.image, SHOT) > score(clean().image, SHOT) - cost
    assert np.abs(ndimage.gaussian_filter(result.image - clean().image, 2))[8:-8, 8:-8].max() < 0.01
    return result


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("value", [1, 50])
def test_hot_pixels(rng, fixed, value):
    assert spoilt(np.where(rng.random(SHOT.frames.shape[fixed:]) < 0.005, value, SHOT.frames), 0.5).used.all()


def test_hot_pixels_do_not_make_a_dark_textured_scene_pass_for_a_soft_one(rng):
    shot = simulate_burst(0.4 * textured())
    hot = np.where(rng.random(shot.frames.shape) < 0.005, 0.7, shot.frames)
    spoilt_score, clean_score = (score(mfsr.reconstruct(f, psf=0.5).image, shot) for f in (hot, shot.frames))
    assert spoilt_score > clean_score - 0.2


def test_a_moving_object_and_a_cloud_in_the_first_frame():
    frames = SHOT.frames.copy()
    for k, frame in enumerate(frames):
        frame[5 + 4 * k : 10 + 4 * k, 40:45] = 0
    frames[0] += np.clip(3 - np.hypot(*np.indices(frames.shape[1:]) - 22) / 5, 0, 1) * (1 - frames[0])
    assert spoilt(frames, 0.5).reference == 0


def test_a_cloud_far_brighter_than_a_faint_scene():
    frames = SHOT.frames.copy()
    frames[0] += np.clip(3 - np.hypot(*np.indices(frames.shape[1:]) - 30) / 6, 0, 1) * (6 - frames[0])
    assert spoilt(frames, 0.5).reference == 0


def test_saturated_frames():
    frames = SHOT.frames.copy()
    frames[1::3] = np.minimum(1.4 * frames[1::3], 0.9)
    spoilt(frames, 0.7)


@pytest.mark.parametrize("value", [np.nan, np.inf, None])
def test_missing_pixels(rng, value):
    good = rng.random(SHOT.frames.shape) > 0.03
    good[:3, 20:40, 20:40] = False
    spoilt(np.where(good, SHOT.frames, value or 99), 0.5, mask=None if value else good)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (np.zeros_like, "blank"),
        (lambda frame: frame * np.nan, "empty"),
        (lambda frame: ndimage.gaussian_filter(frame, 2), "blurred"),
        (lambda frame: leaves(seed=1)[::4, ::4][: len(frame), : len(frame)] + frame[0, 0], "unmatched"),
    ],
)
def test_bad_frames_are_left_out_and_never_the_reference(spoil, reason):
    frames = SHOT.frames.copy()
    frames[[3, 8]] = [spoil(frame) for frame in frames[[3, 8]]]
    result = spoilt(frames, 1)
    assert result.left_out == {3: reason, 8: reason}
    assert np.flatnonzero(~result.used).tolist() == [3, 8]
    assert f"Left out, {reason}: 3, 8" in result.summary()
    assert spoilt(np.concatenate([frames[[3]], SHOT.frames]), 0.05).reference == 1


def test_a_bad_frame_is_left_out_even_with_the_motion_given():
    frames = SHOT.frames.copy()
    frames[5] = frames[5].T
    assert spoilt(frames, 0.7, motion=SHOT.motion).left_out == {5: "fits poorly"}


@pytest.mark.parametrize("spoil", [np.transpose, lambda frame: 1 - frame])
def test_a_bad_first_frame_does_not_set_the_brightness_with_the_motion_given(spoil):
    assert spoilt([spoil(SHOT.frames[0]), *SHOT.frames[1:]], 0.7, motion=SHOT.motion).left_out == {0: "fits poorly"}


def test_a_frame_that_looks_elsewhere_is_not_counted():
    motion = SHOT.motion.copy()
    motion[4, :, 2] += 1000
    assert list(spoilt(SHOT.frames, 0.5, motion=motion).left_out) == [4]


@pytest.mark.parametrize("spoil", [lambda frame: ndimage.uniform_filter1d(frame, 5), np.transpose])
def test_a_bad_frame_does_not_sway_the_psf(spoil):
    frames = SHOT.frames.copy()
    frames[4] = spoil(frames[4])
    found, clean_width = (mfsr.reconstruct(each, motion=SHOT.motion).psf for each in (frames, SHOT.frames))
    assert found == pytest.approx(clean_width, rel=0.04)


def test_frames_with_half_their_pixels_missing_still_register(rng):
    result = mfsr.reconstruct(SHOT.frames, psf=0.5, mask=rng.random(SHOT.frames.shape) > 0.45)
    assert result.used.all()
    assert motion_error(result.motion, SHOT) < 0.02


def test_a_dead_column():
    spoilt(np.where(np.arange(SHOT.frames.shape[2]) == 30, 0, SHOT.frames), 0.5)


@pytest.mark.parametrize("sky", [0, 0.1, 3])
def test_photon_noise_on_a_dark_background(rng, sky):
    shot = simulate_burst(200 * leaves() * (np.hypot(*np.indices((288, 288)) - 144) < 70), noise=0)
    frames = rng.poisson(shot.frames.clip(0) + sky) - sky
    assert score(mfsr.reconstruct(frames, psf=0.5).image, shot) > score(bicubic(frames[0]), shot) + 2


@pytest.mark.parametrize(("method", "gain"), [("vb", 3), ("auto", 2)])
def test_rounding_counts_as_noise(method, gain):
    shot = simulate_burst(ndimage.gaussian_filter(40 * leaves(), 8), noise=0)
    result = mfsr.reconstruct(shot.frames.round().astype(np.uint8), method=method, psf=0.5)
    assert result.noise >= 0.28
    assert score(result.image, shot) > score(bicubic(shot.frames[0].round()), shot) + gain


def test_print_gains_from_its_paper_and_keeps_a_speck_that_is_brighter_still():
    scene = 0.1 + 0.7 * demo_scene((384, 384))
    shot = simulate_burst(scene)
    plain, variation = (score(mfsr.reconstruct(shot.frames, method=m, psf=0.5).image, shot) for m in ("vb", "tv"))
    assert plain > variation + 0.5
    scene[188:196, 188:196] = 0.8
    scene[190:194, 190:194] = 1.6
    shot = simulate_burst(scene)
    assert mfsr.reconstruct(shot.frames, psf=0.5).image.max() > 0.8 + 0.5 * (shot.truth.max() - 0.8)


def test_fine_lines_beside_a_plain_background_keep_their_contrast():
    rows, cols = np.indices((288, 288))
    shot = simulate_burst(np.where(cols < 90, 1, 0.5 + 0.5 * np.sin((rows + 0.05 * cols) * 2 * np.pi / 6.6)))
    image = mfsr.reconstruct(shot.frames, motion=shot.motion, psf=0.5).image
    assert (image[10:-10, 44:-10].std(axis=0) > 0.95 * shot.truth[10:-10, 44:-10].std(axis=0)).all()


def test_repeated_frames_do_not_lower_the_noise():
    result = spoilt(SHOT.frames[[0, 0, 2, 3, 4, 4, 6, 7, 8, 8, 10, 11]], 1)
    assert result.left_out == dict.fromkeys([1, 5, 9], "repeated")
    assert result.noise == pytest.approx(SHOT.noise, rel=0.05)


@pytest.mark.parametrize("motion", [None, SHOT.motion], ids=["estimated", "given"])
def test_the_result_has_the_first_frames_brightness(rng, motion):
    frames = SHOT.frames.copy()
    frames[1:] = frames[1:] * rng.permutation(np.geomspace(0.5, 2, 11))[:, None, None] + rng.uniform(
        -0.2, 0.2, (11, 1, 1)
    )
    assert spoilt(frames, 0.25, motion=motion).used.all()


def test_tv_allows_for_brightness_and_outliers_too(rng):
    frames = SHOT.frames * np.r_[1, rng.uniform(0.6, 1.6, 11)][:, None, None]
    frames[rng.random(frames.shape) < 0.003] = 2
    spoilt_tv, clean_tv = (mfsr.reconstruct(f, method="tv", motion=SHOT.motion, psf=0.5) for f in (frames, SHOT.frames))
    assert score(spoilt_tv.image, SHOT) > score(clean_tv.image, SHOT) - 0.5


def test_a_pattern_on_the_sensor_is_neither_scene_nor_noise(rng):
    shot = burst(frames=12, max_shift=1.0, max_rotation=0)
    result = mfsr.reconstruct(shot.frames + rng.normal(0, 3 * shot.noise, shot.frames.shape[1:]), psf=0.5)
    assert motion_error(result.motion, shot) < 0.02
    assert result.noise < 1.5 * shot.noise


def test_frames_that_do_not_move_are_denoised_and_the_summary_says_so():
    shot = burst(max_shift=0, max_rotation=0, noise=0.03)
    result = mfsr.reconstruct(shot.frames, psf=0.5)
    assert score(result.image, shot) > score(bicubic(shot.frames.mean(axis=0)), shot) + 0.5
    assert "sub-pixel" in result.summary()
    assert "sub-pixel" not in clean().summary()


def test_parallax_falls_back_on_the_reference(rng):
    positions = sample_positions(SHOT.motion, SHOT.frames.shape[1:])
    positions[1:, :, 36:] += rng.uniform(-4, 4, (11, 2, 1, 1))
    result = mfsr.reconstruct(rng.normal(observe(leaves(), SHOT.truth.shape, positions, 1.0), SHOT.noise), psf=0.5)
    errors = [((image - SHOT.truth) ** 2) for image in (result.image, bicubic(SHOT.frames[0]))]
    assert errors[0][:60].mean() < 0.6 * errors[1][:60].mean()
    assert errors[0][80:].mean() < errors[1][80:].mean()
    assert "really contributed" in result.summary()
    assert "really contributed" not in clean().summary()


@pytest.mark.parametrize("sign", [1, -1])
def test_stars_keep_their_flux_and_centre_and_have_no_ring(rng, sign):
    scene = np.zeros((288, 288))
    scene[tuple(72 + 48 * np.indices((4, 4)) + rng.integers(-4, 4, (2, 4, 4)))] = 25
    shot = simulate_burst(ndimage.gaussian_filter(scene, 1), noise=1 / 255)
    image = sign * (mfsr.reconstruct(1 + sign * shot.frames, psf=0.5).image - 1)
    peaks = np.argwhere((shot.truth == ndimage.maximum_filter(shot.truth, 9)) & (shot.truth > 0.5))
    found, true = (np.array([array[r - 4 : r + 5, c - 4 : c + 5] for r, c in peaks]) for array in (image, shot.truth))
    moved = [np.subtract(*map(ndimage.center_of_mass, pair)) for pair in zip(found, true, strict=True)]
    assert np.sqrt(np.mean((found.sum(axis=(1, 2)) / true.sum(axis=(1, 2)) - 1) ** 2)) < 0.02
    assert np.sqrt(np.mean(np.square(moved).sum(axis=1))) < 0.05
    assert -image.min() < 0.03 * image.max()
    assert (ndimage.label(image > 0.5)[1]) == 16


def test_grey_lines_get_no_false_colour():
    shot = simulate_burst(np.dstack([leaves()] * 3))
    assert mfsr.reconstruct(shot.frames).image.std(axis=-1).mean() < 0.2 * shot.frames.std(axis=-1).mean()


@pytest.mark.parametrize("method", ["vb", "sar", "learned"])
def test_grey_frames_stored_as_colour_give_the_grey_result(method):
    """Their other colour axes hold only rounding, and get a prior whose terms all but cancel."""
    for seed in range(6):
        frames = burst(160, seed=seed, noise=0.05, psf=0.3 + 0.1 * seed).frames
        grey, colour = (mfsr.reconstruct(f, method=method, psf=0.5).image for f in (frames, np.stack([frames] * 3, -1)))
        assert np.std(colour - grey[..., None]) < 0.15 * 0.05
