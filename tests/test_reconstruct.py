"""`mfsr.reconstruct` on well-behaved bursts: accuracy, geometry, units and bad arguments."""

import numpy as np
import pytest
from scipy import ndimage

import mfsr
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.motion import random_motion, sample_positions
from mfsr.data_gen.scenes import demo_scene
from mfsr.kernels.device import CPU, device_of, to_host

from .bursts import bicubic, burst, leaves, motion_error, score, textured


@pytest.mark.parametrize("colour", [False, True])
def test_a_burst_with_no_options(colour):
    shot = burst(colour=colour)
    result = mfsr.reconstruct(shot.frames)
    assert (result.image.shape, result.image.dtype, result.std) == (shot.truth.shape, np.float32, None)
    assert score(result.image, shot) > score(bicubic(shot.frames[0]), shot) + 3
    assert result.noise == pytest.approx(shot.noise, rel=0.05)
    assert result.psf == pytest.approx(shot.psf, rel=0.25)
    assert motion_error(result.motion, shot) < 0.01
    assert result.used.all()
    assert result.valid.all()


@pytest.mark.parametrize("psf", [0.3, 0.7, 1.0])
@pytest.mark.parametrize(("method", "cost"), [("vb", 1), ("auto", 1.5)])
def test_an_estimated_psf_costs_about_a_decibel_on_print(psf, method, cost):
    shot = simulate_burst(demo_scene((576, 640)), psf=psf)
    given, estimated = (score(mfsr.reconstruct(shot.frames, 2, method, psf=value).image, shot) for value in (psf, None))
    assert estimated > given - cost


@pytest.mark.parametrize(("count", "scale"), [(1, 1), (1, 2), (2, 2), (4, 4), (8, 1), (8, 3), (12, 8), (40, 2)])
def test_any_count_and_scale_beats_bicubic_and_finds_the_noise(count, scale):
    shot = burst(640 if scale > 3 else 288, frames=count, scale=scale)
    result = mfsr.reconstruct(shot.frames, scale, psf=shot.psf)
    assert score(result.image, shot) > score(bicubic(shot.frames[0], scale), shot) + 0.5
    assert result.noise == pytest.approx(shot.noise, rel=0.25 if count >= scale**2 / 4 and count > 1 else 2)


def test_methods_rank_as_they_should():
    shot = burst()
    scores = {
        m: score(mfsr.reconstruct(shot.frames, method=m, psf=0.5).image, shot) for m in ("average", "sar", "tv", "vb")
    }
    assert scores["average"] + 3 < scores["sar"] < min(scores["tv"], scores["vb"])


def test_a_scene_with_no_edges_is_not_taken_for_a_wide_psf(rng):
    shot = simulate_burst(ndimage.gaussian_filter(rng.normal(0, 5, (256, 256)), 6))
    assert score(mfsr.reconstruct(shot.frames).image, shot) > score(bicubic(shot.frames[0]), shot) + 3


def test_a_soft_scene_is_not_left_noisy():
    shot = simulate_burst(ndimage.gaussian_filter(leaves(), 3))
    assert (mfsr.reconstruct(shot.frames, psf=0.5).image - shot.truth).std() < shot.noise


def test_average_is_the_normalised_adjoint():
    shot = burst()
    model = mfsr.ImagingModel(shot.motion, shot.frames.shape[1:], shot.psf)
    expected = model.adjoint(shot.frames) / model.adjoint(np.ones_like(shot.frames))
    result = mfsr.reconstruct(shot.frames, method="average", motion=shot.motion, psf=shot.psf)
    np.testing.assert_allclose(result.image[14:-14, 14:-14], expected[14:-14, 14:-14], atol=1e-5)


@pytest.mark.parametrize("method", ["vb", "average", "tv"])
@pytest.mark.parametrize("scale", [1, 2, 5])
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 1, 9), (2, 2, 2), (5, 17, 23), (4, 9, 8, 3)])
@pytest.mark.parametrize("level", [0, 1234.5])
def test_a_flat_image_comes_back_flat(method, scale, shape, level):
    frames = [np.full(shape[1:], level)] * shape[0]
    result = mfsr.reconstruct(frames, scale, method=method, uncertainty=True)
    np.testing.assert_allclose(
        result.image, np.full((scale * shape[1], scale * shape[2], *shape[3:]), level), rtol=1e-6
    )
    assert np.isfinite(result.std).all()
    assert result.used.all()


@pytest.mark.parametrize("scale", [1, 2, 3])
@pytest.mark.parametrize(("method", "offset", "corner"), [("vb", 0.005, 2.5), ("auto", 0.03, 3)])
def test_a_ramp_shows_no_offset_rim_or_wrap_around(rng, scale, method, offset, corner):
    def ramp(rows, cols):
        return (rows + 2 * cols) / scale

    motion = random_motion(rng, 8, (24, 30), scale, 2, 1)
    frames = ramp(*sample_positions(motion, (24, 30)).swapaxes(0, 1))
    error = mfsr.reconstruct(frames, None, method, motion, 0.5).image - ramp(*np.indices((24 * scale, 30 * scale)))
    assert abs(error.mean()) < offset  # half an output pixel would be 1.5 / scale
    assert np.abs(error).max() < corner  # the ramp rises by 84, and the corners lie beyond all samples
    assert np.abs(error[2 * scale : -2 * scale, 2 * scale : -2 * scale]).max() < 0.25


def test_the_rim_is_nearly_as_good_as_the_middle():
    shot = burst()
    squares = (mfsr.reconstruct(shot.frames, psf=shot.psf).image - shot.truth) ** 2
    rim = np.pad(np.zeros(np.subtract(squares.shape, 4), bool), 2, constant_values=True)
    assert squares[rim].mean() < 2 * squares[~rim].mean()


@pytest.mark.parametrize(("factor", "offset"), [(1e-25, 0), (1e25, 0), (65535, 0), (100, -5000), (-1, 0)])
def test_results_are_in_the_frames_own_units(factor, offset):
    shot = burst(192)
    plain = mfsr.reconstruct(shot.frames, psf=0.5, uncertainty=True)
    scaled = mfsr.reconstruct(shot.frames.astype(float) * factor + offset, psf=0.5, uncertainty=True)
    np.testing.assert_allclose((scaled.image - offset) / factor, plain.image, atol=2e-3)
    np.testing.assert_allclose(scaled.std / abs(factor), plain.std, rtol=0.05)
    assert scaled.noise / abs(factor) == pytest.approx(plain.noise, rel=0.01)


@pytest.mark.parametrize("method", ["vb", "tv"])
@pytest.mark.parametrize(
    ("colour", "options"), [(False, {}), (False, {"frames": 3}), (False, {"noise": 0.03}), (True, {})]
)
def test_the_error_bars_are_calibrated(method, colour, options):
    shot = simulate_burst(textured(colour), **options)
    result = mfsr.reconstruct(shot.frames, method=method, psf=shot.psf, uncertainty=True)
    errors = np.abs(result.image - shot.truth) / result.std
    slope = ndimage.gaussian_gradient_magnitude(shot.truth, 1, axes=(0, 1))
    assert 0.55 < np.quantile(errors, 0.95) / 1.96 < 1.1  # the factor by which the 95% interval is off
    assert (errors[slope > np.quantile(slope, 0.9)] < 1.96).mean() > 0.85


def test_the_error_bars_allow_for_an_estimated_psf():
    shot = burst(192)
    found = mfsr.reconstruct(shot.frames, uncertainty=True)
    given = mfsr.reconstruct(shot.frames, psf=found.psf, model="burst", uncertainty=True)
    doubt = given.image - ndimage.gaussian_filter(given.image, 0.7**0.5 * 2 * found.psf)
    np.testing.assert_allclose(found.std, np.hypot(given.std, doubt), rtol=1e-3)
    assert (np.abs(found.image - shot.truth) < 1.96 * found.std).mean() > 0.92


def test_given_values_are_kept_and_the_input_is_untouched():
    shot = burst(192)
    frames = shot.frames.copy()
    result = mfsr.reconstruct(frames, motion=shot.motion, psf=(0.5, 0.6), noise=0.01)
    np.testing.assert_array_equal(result.motion, shot.motion)
    np.testing.assert_array_equal(frames, shot.frames)
    assert (result.psf, result.noise) == ((0.5, 0.6), 0.01)
    np.testing.assert_array_equal(
        mfsr.reconstruct(frames, motion=shot.motion, psf=(0.5, 0.6), noise=0.01).image, result.image
    )


def test_a_larger_shape_says_where_the_frames_end():
    shot = burst(192, max_shift=0.2, max_rotation=0)
    size = len(shot.truth)
    result = mfsr.reconstruct(shot.frames, motion=shot.motion, psf=0.5, shape=(size, size + 30), uncertainty=True)
    assert result.valid[:, :size].all()
    assert not result.valid[:, size + 2 :].any()
    assert score(result.image[:, :size], shot) > score(bicubic(shot.frames[0]), shot) + 2
    assert result.std[:, -10:].min() > np.median(result.std[:, :size])


def test_region_range_reference_and_sharpest():
    shot = burst(max_shift=1)
    frames = shot.frames.copy()
    frames[5] = ndimage.gaussian_filter(frames[5], 0.6)
    result = mfsr.reconstruct(
        frames, psf=0.5, region=(10, 5, 40, 50), frame_range=slice(0, 7), reference=0, sharpest=0.85
    )
    assert result.left_out == {5: "not among the sharpest", 7: "outside the range"}
    errors = [
        (image - shot.truth[20:100, 10:110]).std() for image in (result.image, bicubic(frames[0])[20:100, 10:110])
    ]
    assert errors[0] < 0.6 * errors[1]
    later = mfsr.reconstruct(frames, psf=0.5, frame_range=slice(2, None), reference=4)
    assert later.reference == 4
    np.testing.assert_allclose(later.motion[4], [[2, 0, 0.5], [0, 2, 0.5]], atol=1e-12)


@pytest.mark.parametrize("method", ["vb", "tv"])
def test_tiles_leave_no_seams(monkeypatch, method):
    shot = burst(512)
    whole = mfsr.reconstruct(shot.frames, method=method, psf=0.5, uncertainty=True, device="cpu")
    monkeypatch.setattr(CPU, "tile_side", 110)
    tiled = mfsr.reconstruct(shot.frames, method=method, psf=0.5, uncertainty=True, device="cpu")
    assert 0 < abs(score(tiled.image, shot) - score(whole.image, shot)) < 0.05
    assert np.abs(tiled.image - whole.image).mean(axis=0).max() < shot.noise
    assert np.median(tiled.std / whole.std) == pytest.approx(1, abs=0.02)


def test_a_whole_solve_stays_on_its_device_and_agrees_with_the_cpu(device):
    shot = simulate_burst(leaves(64)[:48, :52], frames=3, scale=2, max_shift=0.5, frame_shape=(5, 6))
    frames = np.where(np.arange(6) == 3, shot.frames, 0.5)  # a line on a plain background
    solver = mfsr.VBSolver(mfsr.ImagingModel(shot.motion, (5, 6), 0.3), refine=("shifted",), rounds=2)
    here, there = (solver.solve(where.asarray(frames), uncertainty=True) for where in (CPU, device))
    assert device_of(there.image, there.std) is device
    np.testing.assert_allclose(to_host(there.image), here.image, atol=1e-3)
    np.testing.assert_allclose(to_host(there.std), here.std, rtol=0.02)


@pytest.mark.large
def test_reconstruct_agrees_between_devices(device):
    shot = simulate_burst(leaves(80), frames=2, scale=1, max_shift=0.7, max_rotation=0, frame_shape=(11, 12))
    frames = np.where(np.eye(11, 12, 9), np.nan, shot.frames)
    here, there = (mfsr.reconstruct(frames, 1, "average", noise=0.01, device=where.name) for where in (CPU, device))
    assert there.device == device.description
    np.testing.assert_allclose(there.motion, here.motion, atol=1e-3)
    np.testing.assert_allclose(there.image, here.image, atol=1e-3)


STILL = np.tile([[2, 0, 0.5], [0, 2, 0.5]], (2, 1, 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"scale": scale}, "scale must be a whole number from 1 to 8") for scale in (0, -2, 1.5, 1000, "2", True)),
        ({"frames": [np.ones((8, 9)), np.ones((9, 8))]}, "same shape"),
        ({"frames": np.full((2, 8, 9), np.nan)}, "no usable pixel"),
        ({"motion": np.zeros((2, 2, 3))}, "singular"),
        ({"motion": STILL[:1]}, r"motion must have shape \(2, 2, 3\)"),
        ({"motion": STILL, "scale": 3}, "motion is for scale 2"),
        ({"motion": STILL + np.array([0, 0, 500])}, "outside the output"),
        ({"motion": STILL, "shape": (0, 4)}, "shape must have"),
        ({"shape": (16, 18)}, "shape needs motion"),
        *(({"psf": psf}, "psf") for psf in (-1, np.nan, 500, "wide", (1, 2, 3), np.zeros((3, 3)))),
        *(({"noise": noise}, "noise must be") for noise in (-1, np.inf, "low")),
        ({"method": "magic"}, "method must be one of"),
        ({"device": "tpu"}, "device must be"),
        ({"mask": np.ones((2, 9, 8))}, "mask must have shape"),
        ({"mask": np.zeros((2, 8, 9))}, "no usable pixel"),
        ({"reference": 2}, "reference must be"),
        ({"region": (0, 0, 9, 9)}, "does not lie within"),
        ({"sharpest": 0}, "sharpest must be"),
        ({"frame_range": 3}, "frame_range must be a slice"),
        ({"rig": "tilt-1.75", "motion": STILL}, "motion cannot be used with rig"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        mfsr.reconstruct(**{"frames": np.ones((2, 8, 9))} | options)


@pytest.mark.parametrize(("method", "model"), [("vb", None), ("tv", None), ("learned", None), ("auto", "linescan-a")])
def test_each_solver_reports_rising_progress_and_prints_nothing(method, model, capsys):
    heard = []
    mfsr.reconstruct(burst(160).frames, 2, method, psf=0.5, model=model, progress=lambda *said: heard.append(said))
    fractions = [fraction for stage, fraction in heard if stage == "solving"]
    assert len(fractions) > 1
    assert 0 < fractions[0] < fractions[-1] <= 1
    assert fractions == sorted(fractions)
    assert capsys.readouterr() == ("", "")
