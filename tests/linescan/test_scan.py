from itertools import product

import numpy as np
import pytest
from scipy import ndimage

import mfsr
from mfsr import ImagingModel
from mfsr.data_gen.linescan import simulate_scan
from mfsr.data_gen.motion import sample_positions
from mfsr.data_gen.patterns import halftone
from mfsr.data_gen.scores import psnr
from mfsr.imaging.linescan import as_rig, prepare_scan
from mfsr.imaging.tiles import part_of, spans, stitched
from mfsr.kernels.device import device_of, to_host

RIG = as_rig("tilt-1.75")


def total_variation(frames, **geometry):
    return mfsr.reconstruct(frames, method="tv", noise=RIG.noise, **geometry).image


def score(simulated, **geometry):
    image = total_variation(simulated.frames, **geometry or {"rig": RIG})
    rows, cols = np.minimum(image.shape, simulated.truth.shape)
    return psnr(image[:rows, :cols], simulated.truth[:rows, :cols])


@pytest.mark.parametrize("after", [False, True])
def test_the_model_explains_a_simulated_scan(page, after):
    rig = RIG.replace(psf=[(0.8, 0.5), (0.6, 0.5), (0.5, 0.9)], noise=0, blur_after_sampling=after)
    simulated = simulate_scan(np.dstack([ndimage.gaussian_filter(page[:400, :320], 2)] * 3), rig)
    scan = prepare_scan(rig, np.moveaxis(simulated.frames, -1, 0))
    assert (scan.shape, scan.drift) == (simulated.truth.shape[:2], None)
    model = ImagingModel(scan.motion, scan.frames.shape[2:], scan.psf, scan.shape, blur_after_sampling=after)
    misfit = model.forward(np.moveaxis(simulated.truth, -1, 0)) - scan.frames
    assert misfit[:, 0, 36:-6, 6:-6].std() < 0.003


def test_one_interleaved_buffer_is_the_same_scan(page, device):
    frames = simulate_scan(page, speed=1.01).frames
    apart = prepare_scan(RIG, device.asarray(frames[None]))
    joined = prepare_scan(RIG, device.asarray(frames.swapaxes(0, 1).reshape(1, 1, -1, frames.shape[2])))
    assert device_of(joined.frames) is device
    np.testing.assert_array_equal(to_host(joined.frames)[0], frames)
    np.testing.assert_array_equal(joined.motion, apart.motion)


@pytest.mark.parametrize("speed", [0.98, 1.02])
def test_a_speed_error_costs_little(page, speed):
    simulated = simulate_scan(page, speed=speed)
    assert score(simulated) > score(simulated, motion=simulated.motion, shape=simulated.truth.shape, psf=RIG.psf) - 0.3
    nominal, shape = RIG.geometry(simulated.frames.shape[1:])
    assert score(simulated, motion=nominal, shape=shape, psf=RIG.psf) < score(simulated) - 3


def test_a_drifting_speed_is_followed(page):
    scene = np.vstack([page[:, :320], page[:, 320:]])
    steady, drifting = simulate_scan(scene), simulate_scan(scene, speed=lambda t: 1 + 0.02 * np.cos(t / 50))
    scan = prepare_scan(RIG, drifting.frames[None])
    assert "drifted" in scan.notes[0]
    image = total_variation(drifting.frames, rig=RIG)
    # Speeds fix lengths, but not how far the scan had come before it could be measured.
    rows = min(len(image), len(drifting.truth))
    moved = (ndimage.shift(image, (down, 0), order=5, mode="nearest") for down in np.arange(-1, 1, 0.1))
    assert max(psnr(each[:rows], drifting.truth[:rows]) for each in moved) > score(steady) - 0.5


def test_tiles_join_without_seams(device):
    motion, shape = RIG.geometry((200, 300))
    drift = 2 * np.sin(np.arange(200) / 199 * 2 * np.pi)
    rows = sample_positions(motion, (200, 300))[:, 0] + drift[:, None]  # a ramp that shows each sample's true row
    model = ImagingModel(motion, (200, 300), RIG.psf, shape)
    parts = []
    for down, across in product(*spans(model, 512, drift=drift)):
        tile = part_of(model, (down.window, across.window), drift)
        seen = to_host(tile.cut(device.asarray(rows)))
        top = np.median(seen - sample_positions(tile.model.motion, tile.model.frame_shape)[:, 0])
        parts.append((down, across, {"ramp": top + np.indices(tile.model.shape)[:1]}))
    image = np.concatenate([band["ramp"] for band in stitched(parts, shape[1])], axis=1)
    assert len(parts) > 4
    np.testing.assert_allclose(image, np.indices(shape)[:1], atol=0.1)
    np.testing.assert_allclose(np.diff(image, axis=1), 1, atol=0.01)


def test_a_small_error_of_tilt_is_taken_up(page):
    true = RIG.replace(tilt=2.2)
    scan = prepare_scan(RIG, simulate_scan(page, true).frames[None])
    across = (scan.motion[:, 1, 2] - scan.motion[0, 1, 2]) / 2
    np.testing.assert_allclose(across, true.placement()[:, 1, 2], atol=0.02)


@pytest.mark.parametrize("unit", [1e-20, 65535])
def test_any_range_of_values_gives_the_same_speed(page, unit):
    simulated = simulate_scan(page, speed=1.02)
    scan = prepare_scan(RIG, np.float32(unit) * simulated.frames[None])
    assert scan.motion[0, 0, 0] == pytest.approx(simulated.motion[0, 0, 0], rel=1e-3)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_blank_paper_keeps_the_nominal_offsets(rng, noise):
    gains, flicker = rng.normal(size=200), rng.normal(size=(300, 1))
    frames = 0.8 + noise * (rng.normal(size=(1, 4, 300, 200)) + 3 * gains + flicker)
    scan = prepare_scan(RIG, frames.astype(np.float32))
    np.testing.assert_array_equal(scan.motion, RIG.geometry((300, 200))[0])
    assert "kept" in scan.notes[0]


def test_periodic_print_is_no_contradiction(rng):
    for _ in range(4):
        simulated = simulate_scan(halftone(rng, 480))
        np.testing.assert_allclose(prepare_scan(RIG, simulated.frames[None]).motion, simulated.motion, atol=0.1)


@pytest.mark.parametrize(
    ("key", "message"), [("step", "other direction"), ("spacing", "reverse order"), ("tilt", "tilted the other way")]
)
def test_a_reversal_is_named_with_a_cure_that_works(page, key, message):
    true = RIG.replace(**{key: -getattr(RIG, key)})
    simulated = simulate_scan(page, true, speed=1.01)
    with pytest.raises(ValueError, match=f"{message}. If so, set its {key} to -"):
        prepare_scan(RIG, simulated.frames[None])
    np.testing.assert_allclose(prepare_scan(true, simulated.frames[None]).motion, simulated.motion, atol=0.15)


def test_another_rig_or_shuffled_lines_are_refused(page):
    frames = simulate_scan(page).frames[None]
    for rig, given in (("tilt-1.15", frames), (RIG, frames[:, [0, 2, 1, 3]])):
        with pytest.raises(ValueError, match="from line to line they move by"):
            prepare_scan(rig, given)


@pytest.mark.parametrize(
    ("shape", "message"), [((3, 80, 40), "has 4 lines"), ((1, 322, 40), "interleaved"), ((4, 20, 40), "share no area")]
)
def test_frames_of_the_wrong_shape_are_refused(shape, message):
    with pytest.raises(ValueError, match=message):
        prepare_scan(RIG, np.zeros((1, *shape), np.float32))
