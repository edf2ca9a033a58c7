"""The shipped models: what they achieve, what they adapt to, and what they refuse."""

from functools import cache

import numpy as np
import pytest
from scipy import ndimage

import mfsr
from mfsr import ImagingModel, LineScanRig, UnrolledNetwork
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.linescan import simulate_scan
from mfsr.data_gen.patterns import printed_scene
from mfsr.data_gen.scores import psnr, scored_region
from mfsr.imaging.motion import compose, shift, zoom
from mfsr.imaging.psf import gaussian_psf
from mfsr.io.levels import white_level
from mfsr.kernels.device import to_host
from mfsr.methods.learned import as_network, check_suits
from mfsr.methods.unrolled.base import SHIPPED

RIG = LineScanRig.preset("tilt-1.75")
MODELS = ["linescan-a", "linescan-b", "linescan-c"]


@cache
def scene(channels=1):
    return printed_scene(np.random.default_rng(1), "microtext", 480, channels).squeeze()


def solve(scan, frames=None, rig=RIG, **options):
    options = {"psf": rig.psf, "method": "learned"} | options
    frames = scan.frames if frames is None else frames
    return mfsr.reconstruct(frames, motion=scan.motion, shape=scan.truth.shape[:2], **options).image


def score(scan, border=8, **options):
    return psnr(solve(scan, **options), scan.truth, border=border)


@pytest.mark.parametrize("preset", ["tilt-1.75", "tilt-1.15"])
@pytest.mark.parametrize("model", MODELS)
def test_shipped_models_beat_vb_up_to_the_borders(model, preset):
    scan = simulate_scan(scene(3 if model == "linescan-c" else 1), preset)
    for border in (0, 8):
        assert score(scan, border, model=model) > score(scan, border, method="vb")


def test_shipped_models_have_the_papers_sizes_and_are_small():
    shapes = [UnrolledNetwork.load(name).parameters["filters"].shape for name in MODELS]
    assert shapes == [(10, 48, 1, 7, 7), (10, 48, 1, 7, 7), (10, 74, 3, 5, 5)]
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 2e6


def test_type_b_starts_as_type_a():
    scan, network = simulate_scan(scene(), RIG), UnrolledNetwork.load("linescan-a")
    np.testing.assert_allclose(solve(scan, model=network.with_data_term()), solve(scan, model=network), atol=1e-3)


@pytest.mark.parametrize(
    ("gain", "offset", "dtype"),
    [
        (255, 0, np.float32),
        (255, 0, np.uint8),
        (4095, 0, np.uint16),
        (2000, 30000, np.uint16),
        (1e-6, 0, np.float64),
        (1.6, 0, np.float32),
        (2, -1, np.float32),
    ],
)
def test_any_intensity_range(gain, offset, dtype):
    scan = simulate_scan(scene(), RIG)
    frames = gain * scan.frames + offset
    frames = frames.round().clip(0, np.iinfo(dtype).max) if np.dtype(dtype).kind == "u" else frames
    assert psnr((solve(scan, frames.astype(dtype)) - offset) / gain, scan.truth) > score(scan) - 1


@pytest.mark.parametrize(
    ("peak", "dtype", "white"),
    [(9, "u1", 255), (3000, "u2", 4095), (60000, "u2", 65535), (1.1, "f4", 1), (260, "f4", 255), (5, "f4", 10)],
)
def test_white_is_inferred(peak, dtype, white):
    assert white_level(np.array([0, np.nan, peak]), stored_as=dtype) == white


@pytest.mark.parametrize(
    "changes", [{"psf": (0.35, 0.3)}, {"psf": (0.8, 0.7)}, {"noise": 0.06}, {"noise": 0.001}, {"lines": 3}]
)
def test_other_rigs_are_adapted_to_but_left_to_vb_by_auto(changes):
    rig = RIG.replace(**changes)
    scan = simulate_scan(scene(), rig)
    assert score(scan, rig=rig, noise=rig.noise) > score(scan, rig=rig, method="average") + 2
    assert mfsr.reconstruct(scan.frames, rig=rig, noise=rig.noise).method == "vb"


def test_a_burst_of_many_frames():
    burst = simulate_burst(scene(), frames=20)
    assert score(burst, psf=burst.psf) > score(simulate_scan(scene(), RIG))


def test_a_grey_model_takes_each_colour_channel_with_its_own_psf():
    rig = RIG.replace(psf=[(0.7, 0.6), (0.6, 0.5), (0.5, 0.4)])
    scan = simulate_scan(scene(3), rig)
    options = {"model": "linescan-a", "noise": RIG.noise}
    blue = solve(scan, scan.frames[..., 2], psf=(0.5, 0.4), **options)
    assert psnr(solve(scan, rig=rig, **options)[..., 2], blue) > 50


def test_a_gaussian_given_as_a_kernel_and_missing_samples(rng):
    scan = simulate_scan(scene(), RIG)
    assert score(scan, psf=gaussian_psf((0.6, 0.5)).kernels(2)[0]) == pytest.approx(score(scan), abs=0.05)
    holed = np.where(rng.random(scan.frames.shape) < 0.03, np.nan, scan.frames)
    holed[1, :, 20] = np.nan
    assert score(scan, frames=holed) > score(scan) - 1


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"scale": 3}, "is for scale 2, not 3"),
        ({"psf": 1.5}, "suits a PSF from"),
        ({"psf": 0.1}, "suits a PSF from"),
        ({"psf": np.ones((5, 5))}, "far from a centred, upright Gaussian"),
        ({"motion": RIG.geometry((60, 60))[0][:2]}, "samples to an output pixel"),
        ({"motion": [zoom(2)] * 4}, "sample evenly"),
        ({"blur_after_sampling": True}, "blur_after_sampling"),
        ({"noise": 0.3}, "times the noise"),
        ({"model": "linescan-c"}, "is for colour"),
        ({"model": "linescan-d"}, "linescan-a, linescan-b, linescan-c or a model file"),
    ],
)
def test_what_a_model_was_not_made_for_is_refused_with_the_reason(changes, reason):
    options = {"motion": RIG.geometry((60, 60))[0], "psf": RIG.psf} | changes
    model, noise = options.pop("model", "linescan-b"), options.pop("noise", None)
    with pytest.raises(ValueError, match=reason):
        check_suits(as_network(model), ImagingModel(frame_shape=(60, 60), **options), 1, noise, 1.0)


def test_any_size_and_scale_on_any_device(device, rng):
    network = UnrolledNetwork(steps=1, filters=2, size=3, scale=3)
    imaging = ImagingModel(compose(zoom(3), shift([[0, 0], [0.4, 0.5]])), (1, 2), 0.2, (2, 5))
    frames, good = 100 * rng.random((1, 2, 1, 2), np.float32), np.float32([[[1, 0]], [[1, 1]]])
    image = to_host(network.solve(imaging, device.asarray(frames), device.asarray(good), 100))
    assert image.shape == (1, 2, 5)
    np.testing.assert_allclose(image, network.solve(imaging, frames, good, 100), atol=0.01)


@pytest.mark.parametrize("contrast", [0.1, 0.2, 0.6])
@pytest.mark.parametrize("defect", ["speck", "break"])
@pytest.mark.parametrize("model", MODELS)
def test_defects_stay_as_detectable_as_in_the_average(model, defect, contrast):
    """An inspector subtracts the mean image of good parts, and flags a place by its matched response."""
    paper = np.full((480, 480), 0.8, np.float32)
    if defect == "break":
        paper[:, np.arange(480) % 16 < 3] -= contrast
    flawed = paper.copy()
    for row, col in np.ndindex(14, 14):
        top, left = 32 * row + 16 + (row + col) % 4, 32 * col + 16
        flawed[top : top + 2, left : left + 2 + (defect == "break")] = 0.8 - contrast * (defect == "speck")
    tint = np.ones(3) if model == "linescan-c" else 1
    scans = [
        simulate_scan(np.multiply.outer(s, tint), RIG, seed=k) for k, s in enumerate([flawed, paper, paper, paper])
    ]
    change = np.atleast_3d(scans[0].truth - scans[1].truth).mean(axis=-1)
    places = (abs(change) == ndimage.maximum_filter(abs(change), 9)) & (abs(change) > 0.1 * contrast)

    places &= scored_region(places.shape)
    alike = ndimage.maximum_filter(places, (15, 1)) & scored_region(places.shape)

    def found(**options):
        """The share of defects that pass the threshold that 1 in 1000 good places passes."""
        images = [np.atleast_3d(solve(scan, noise=RIG.noise, **options)).mean(axis=-1) for scan in scans]
        bad, good = (np.sign(change.sum()) * (image - (images[2] + images[3]) / 2) for image in images[:2])
        return max(
            np.mean(
                ndimage.gaussian_filter(bad, s)[places] > np.quantile(ndimage.gaussian_filter(good, s)[alike], 0.999)
            )
            for s in (0, 1, 1.6)
        )

    assert found(model=model) >= found(method="average") - 0.03
