"""The shipped burst model, through `mfsr.reconstruct`."""

import numpy as np
import pytest
from scipy import ndimage

import mfsr
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.linescan import simulate_scan
from mfsr.methods.unrolled.base import SHIPPED

from ..bursts import burst, leaves, score, textured

CELLS = [(2, 8, 2, 0.5), (2, 2, 0.5, 0.3), (2, 32, 15, 0.9), (3, 12, 5, 0.4), (4, 4, 2, 0.7), (4, 32, 0.5, 0.3)]


def shot_of(scene, scale, frames, noise, psf):
    return simulate_burst(scene, scale=scale, frames=frames, noise=noise / 255, psf=psf)


@pytest.mark.parametrize("cell", CELLS)
def test_on_grain_it_keeps_up_with_vb_and_fits_the_frames_as_closely(cell):
    shot = shot_of(textured(), *cell)
    ours, vb = (mfsr.reconstruct(shot.frames, cell[0], method, psf=shot.psf) for method in ("auto", "vb"))
    assert (ours.method, vb.method) == ("learned", "vb")
    assert score(ours.image, shot) > score(vb.image, shot) - 0.1
    camera = mfsr.ImagingModel(shot.motion, shot.frames.shape[1:], shot.psf)
    misfit, vb_misfit, truth_misfit = (
        (camera.forward(image) - shot.frames)[:, 6:-6, 6:-6].std() for image in (ours.image, vb.image, shot.truth)
    )
    assert misfit < 1.15 * max(truth_misfit, vb_misfit)


def test_on_edges_it_beats_vb():
    leads = []
    for cell in CELLS:
        shot = shot_of(leaves(), *cell)
        ours, vb = (score(mfsr.reconstruct(shot.frames, cell[0], m, psf=shot.psf).image, shot) for m in ("auto", "vb"))
        leads.append(ours - vb)
    assert min(leads) > -0.1
    assert np.mean(leads) > 0.5


@pytest.mark.parametrize("share", [0.5, 1])
def test_flat_areas_stay_flat(share):
    scene, ratios = leaves().copy(), []
    scene[:, : int(share * scene.shape[1])] = 0.5
    for cell in CELLS:
        shot = shot_of(scene, *cell)
        ours, vb = (mfsr.reconstruct(shot.frames, None, m, shot.motion, shot.psf).image for m in ("learned", "vb"))
        flat = np.s_[8:-8, 8 : int(share * ours.shape[1]) - 16]
        assert ours[flat].std() < (1.1 if share < 1 else 0.2) * shot.noise
        assert ours[flat].mean() == pytest.approx(0.5, abs=0.1 * shot.noise)
        ratios.append(ours[flat].std() / max(vb[flat].std(), 0.1 * shot.noise))
    assert np.median(ratios) < 0.6
    assert max(ratios) < 2


def test_noise_alone_does_not_grow_into_texture(rng):
    motion = burst().motion
    image = mfsr.reconstruct(rng.standard_normal((8, 64, 64)), motion=motion, psf=0.5, method="learned").image
    assert (image - ndimage.gaussian_filter(image, 2)).std() < 0.05


@pytest.mark.parametrize(("gain", "offset"), [(65535, 0), (1e-6, 0), (255, -1000)])
def test_units_and_black_level_do_not_matter(gain, offset):
    frames = burst(160).frames
    plain, moved = (mfsr.reconstruct(each, psf=0.5).image for each in (frames, gain * frames + offset))
    assert np.std((moved - offset) / gain - plain) < 1e-4


@pytest.mark.parametrize("colour", [False, True])
def test_error_bars_hold_and_do_not_change_the_image(colour):
    shot = simulate_burst(textured(colour))
    result = mfsr.reconstruct(shot.frames, psf=0.5, uncertainty=True)
    np.testing.assert_array_equal(result.image, mfsr.reconstruct(shot.frames, psf=0.5).image)
    assert 0.9 < np.mean(np.abs(result.image - shot.truth) < 1.96 * result.std) < 0.995


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"scale": 5}, "scale"),
        ({"scale": 1}, "scale"),
        ({"frame_range": slice(1)}, "2 frames"),
        ({"psf": 1.5}, "PSF"),
        ({"psf": np.eye(5)}, "Gaussian"),
    ],
)
def test_beyond_its_training_auto_is_vb_and_says_why(options, reason):
    frames, options = burst(128).frames, {"psf": 0.5} | options
    result = mfsr.reconstruct(frames, **options)
    assert "Method vb" in result.summary()
    assert reason in result.notes[-1]
    with pytest.raises(ValueError, match=reason):
        mfsr.reconstruct(frames, method="learned", **options)


@pytest.mark.parametrize(("brightness", "method"), [(8, "learned"), (300, "vb")])
def test_auto_takes_the_better_method_for_stars(rng, brightness, method):
    scene = np.zeros((288, 288))
    scene[tuple(rng.integers(40, 250, (2, 16)))] = brightness
    shot = simulate_burst(ndimage.gaussian_filter(scene, 1), noise=1 / 255, psf=0.6)
    results = {name: mfsr.reconstruct(shot.frames, method=name, psf=0.6) for name in ("auto", "learned", "vb")}
    assert results["auto"].method == method == max(("learned", "vb"), key=lambda name: score(results[name].image, shot))
    np.testing.assert_array_equal(results["auto"].image, results[method].image)
    assert ("points of light" in results["auto"].summary()) == (method == "vb")


@pytest.mark.parametrize("level", [0, 1e-3, 200])
def test_blank_frames_and_tiles_stay_blank(level):
    frames = np.full((6, 128, 128), level, np.float32)
    assert np.abs(mfsr.reconstruct(frames[:, :40, :40], psf=0.5).image - level).max() <= 1e-6 * level
    frames[:, :, :40] += 1e-3 * burst(640, frames=6).frames[:, :128, :40]
    image = mfsr.reconstruct(frames, psf=0.5, motion=burst(640, frames=6).motion, memory=0.002).image
    assert np.abs(image[:, 200:] - level).max() <= 1e-6 * level


def test_a_stream_needs_no_white():
    scan = simulate_scan(leaves(384))
    bands = mfsr.reconstruct_stream([scan.frames], "tilt-1.75", model="burst")
    whole = mfsr.reconstruct(scan.frames, rig="tilt-1.75", model="burst")
    assert np.std(np.concatenate(list(bands)) - whole.image) < whole.noise


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (lambda n: {"parameters": n.parameters | {"mix": n.parameters["mix"][..., :5]}}, "mix must have shape"),
        (lambda n: {"parameters": n.parameters | {"damping": n.parameters["damping"][:, 1:]}}, "damping must have"),
        (lambda n: {"limits": {}}, "own.h5"),
        (lambda n: {"domain": mfsr.UnrolledNetwork().domain}, "own.h5"),
    ],
)
def test_a_model_whose_parts_disagree_is_refused(tmp_path, changes, reason):
    network = mfsr.BurstNetwork(steps=1)
    network.replace(**changes(network)).save(tmp_path / "own.h5")
    with pytest.raises((OSError, ValueError), match=reason):
        mfsr.BurstNetwork.load(tmp_path / "own.h5")


@pytest.mark.parametrize(
    ("count", "options", "name"),
    [
        (8, {"psf": 0.5}, "burst-x2"),
        (8, {}, "burst"),
        (3, {"psf": 0.5}, "burst"),
        (8, {"psf": 0.9}, "burst"),
        (8, {"psf": 0.5, "scale": 3}, "burst"),
    ],
)
def test_the_fine_tuned_model_serves_only_what_it_was_tuned_for(count, options, name):
    assert mfsr.reconstruct(burst(160).frames[:count], **options).notes[-1] == f"Model {name}"


def test_the_weights_are_small():
    assert sum(path.stat().st_size for path in SHIPPED.glob("burst*.h5")) < 3e6
