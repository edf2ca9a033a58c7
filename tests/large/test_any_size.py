"""Frames that do not fit the budget, and results that go straight to a file."""

import tracemalloc

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import mfsr
from mfsr.io import write_image
from mfsr.kernels.device import CPU

from ..bursts import burst, motion_error, score
from .conftest import RIG, TINY


def in_hdf5(path, frames, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("frames", data=frames, **options)
    return path


def test_a_burst_read_in_windows_is_as_good_as_one_held_whole(shot):
    frames = shot.frames * np.linspace(1, 1.2, len(shot.frames), dtype=np.float32)[:, None, None]
    whole, windowed = (mfsr.reconstruct(frames, memory=memory, device="cpu") for memory in (2, TINY))
    assert score(whole.image, shot) != score(windowed.image, shot) > score(whole.image, shot) - 0.05
    assert motion_error(windowed.motion, shot) < 0.05
    assert (windowed.psf, windowed.noise) == pytest.approx((whole.psf, whole.noise), rel=0.05)
    assert (windowed.valid == whole.valid).mean() > 0.999


def test_the_psf_is_read_from_the_same_place_whether_or_not_frames_are_held(shot):
    frames = np.concatenate([ndimage.gaussian_filter(shot.frames, (0, 0.7, 0.7)), shot.frames[:, :, ::-1]], axis=2)
    options = {"method": "average", "noise": 0.01, "motion": np.tile(shot.motion[0], (len(frames), 1, 1))}
    held, windowed = (mfsr.reconstruct(frames, memory=memory, **options).psf for memory in (2, 4 * TINY))
    assert windowed == pytest.approx(held, abs=0.005)


def test_frames_are_screened_though_they_are_not_held(shot):
    frames = shot.frames.copy()
    frames[2], frames[3], frames[5] = ndimage.gaussian_filter(frames[2], 2.5), frames[1], np.nan
    result = mfsr.reconstruct(frames, method="average", psf=0.5, memory=TINY)
    assert result.left_out == {2: "blurred", 3: "repeated", 5: "empty"}


@pytest.mark.parametrize("model", ["linescan-a", "linescan-b", "linescan-c"])
@pytest.mark.parametrize("noise", [0.5, 2])
def test_a_network_in_tiles_equals_the_whole_to_rounding(scan, monkeypatch, model, noise):
    frames = np.stack([scan, scan // 2, 255 - scan], axis=-1)[:, :150] if model.endswith("c") else scan
    monkeypatch.setattr(CPU, "tile_side", 4096)
    whole, tiled = (
        mfsr.reconstruct(frames, rig=RIG, model=model, noise=noise, memory=memory, device="cpu") for memory in (2, TINY)
    )
    assert 0 < np.abs(tiled.image - whole.image).max() < 255 * 2e-5


@pytest.mark.parametrize("suffix", [".h5", ".npy", ".tif", ".png", ".fits"])
def test_a_file_holds_what_memory_would(tmp_path, suffix):
    colour = burst(448, colour=True, frames=3)
    frames = (300 * colour.frames).clip(0, 255).astype(np.uint8)
    options = {"method": "average", "motion": colour.motion, "psf": 0.5, "noise": 2, "memory": TINY}
    report = mfsr.reconstruct_to_file(frames, tmp_path / f"bands{suffix}", **options)
    image = mfsr.reconstruct(frames, **options).image
    assert (report.shape, report.saturated) == (image.shape, write_image(tmp_path / f"whole{suffix}", image, np.uint8))
    (written,) = mfsr.read_frames(tmp_path / f"bands{suffix}", "HWC" if suffix == ".npy" else None)
    np.testing.assert_array_equal(written, image.round().clip(0, 255))


def test_masks_alpha_regions_and_ranges_hold_for_pictures_that_are_copied(tmp_path, shot, rng):
    frames = (255 * shot.frames).clip(0, 255).astype(np.uint8)
    opaque, mask = rng.random(frames.shape) > 0.1, rng.random(frames.shape[1:]) > 0.1
    for k, frame in enumerate(np.where(opaque & mask, frames, 0)):
        Image.fromarray(np.dstack([frame, np.uint8(255) * opaque[k]])).save(tmp_path / f"f{k}.png")
    write_image(tmp_path / "mask.png", mask.astype(np.uint8))
    options = {"method": "average", "motion": shot.motion, "psf": 0.5, "noise": 2, "memory": TINY}
    options |= {"region": (3, 5, 120, 110), "frame_range": slice(None, 0, -1)}
    copied = mfsr.reconstruct(tmp_path / "f*.png", mask=mfsr.io.open_frames(tmp_path / "mask.png"), **options)
    np.testing.assert_array_equal(copied.image, mfsr.reconstruct(frames, mask=opaque & mask, **options).image)


def test_interleaved_lines_are_read_in_windows(tmp_path, scan):
    path = in_hdf5(tmp_path / "scan.h5", scan.swapaxes(0, 1).reshape(-1, scan.shape[2]), compression="gzip")
    stored, apart = (mfsr.reconstruct(frames, method="average", rig=RIG, memory=TINY) for frames in (path, scan))
    np.testing.assert_array_equal(stored.image, apart.image)


def test_tiles_agree_between_devices(device, monkeypatch, rng):
    monkeypatch.setattr(type(device), "tile_side", 9)
    frames, still = rng.random((2, 3, 18), np.float32), np.tile(np.eye(2, 3), (2, 1, 1))
    options = {"method": "average", "motion": still, "psf": 0.3, "noise": 0.1, "mask": frames > 0.05, "memory": 1e-6}
    here, there = (mfsr.reconstruct(frames, **options, device=where.name) for where in (CPU, device))
    np.testing.assert_allclose(there.image, here.image, atol=0.02)


def test_working_memory_does_not_grow_with_the_scan(tmp_path, rng):
    def peak(read_outs):
        path = in_hdf5(tmp_path / "scan.h5", rng.integers(0, 255, (4, read_outs, 400), np.uint8))
        tracemalloc.start()
        mfsr.reconstruct_to_file(path, tmp_path / "out.npy", method="average", rig=RIG, noise=2, memory=0.02)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(100)  # loads the kernels
    assert peak(4000) < 0.02e9  # as float32, the frames are 0.026 GB and so is the result


def test_a_failure_half_way_leaves_the_earlier_file(tmp_path, scan):
    path, output = in_hdf5(tmp_path / "scan.h5", scan), tmp_path / "out.h5"
    output.write_text("earlier")

    def unplug(stage, fraction):
        if fraction > 0.3:
            path.unlink(missing_ok=True)

    with pytest.raises(OSError, match=r"^\S*scan\.h5: cannot be read"):
        mfsr.reconstruct_to_file(path, output, method="average", rig=RIG, memory=TINY / 2, progress=unplug)
    assert (list(tmp_path.iterdir()), output.read_text()) == ([output], "earlier")


def test_an_output_never_replaces_an_input(tmp_path, scan):
    path = in_hdf5(tmp_path / "scan.h5", scan)
    with pytest.raises(ValueError, match="would replace an input"):
        mfsr.reconstruct_to_file(path, tmp_path / "out.h5", std=path)


@pytest.mark.parametrize("method", ["vb", "average"])
def test_frames_with_no_usable_pixel_are_refused(method):
    for options in ({}, {"rig": RIG}):
        with pytest.raises(ValueError, match="no usable pixel"):
            mfsr.reconstruct(np.full((4, 150, 150), np.nan), method=method, memory=TINY, **options)


@pytest.mark.parametrize(
    ("shape", "options", "output", "message"),
    [
        ((10_001, 8, 8), {}, None, "10001 frames, and the limit is 10000"),
        ((2, 8, 200_000), {}, None, "400000 columns, and the limit is"),
        ((2, 2**27, 8), {"scale": 4}, "out.h5", "536870912 rows"),
        ((2, 60_000, 60_000), {}, "out.h5", "a frame must have between 1 and 2,147,483,647 pixels"),
        ((2, 2**15, 2**15), {"scale": 8}, None, "GB, but memory is"),
        ((2, 2**15, 2**15), {"scale": 8}, "out.fits", "GB, but memory is"),
        ((2, 8, 8), {"shape": (2**28, 2**18), "motion": np.tile(np.eye(2, 3), (2, 1, 1))}, "out.h5", "GB free"),
        ((2, 8, 8), {"memory": 0}, None, "memory, in GB, must be"),
        ((2, 8, 8), {"cluster": "somewhere"}, None, "cluster must be"),
    ],
)
def test_what_is_too_large_is_refused_from_the_header(tmp_path, monkeypatch, shape, options, output, message):
    path = in_hdf5(tmp_path / "claims.h5", None, shape=shape, dtype="f4", chunks=(1, 8, 4))
    monkeypatch.delattr(mfsr.io.FrameSource, "decode")
    with pytest.raises((ValueError, OSError), match=message):
        mfsr.reconstruct_to_file(path, tmp_path / output, **options) if output else mfsr.reconstruct(path, **options)


def test_read_frames_refuses_more_than_memory(tmp_path):
    path = in_hdf5(tmp_path / "claims.h5", None, shape=(9000, 60_000, 60_000), dtype="f4", chunks=(1, 8, 4))
    with pytest.raises(ValueError, match=r"claims\.h5: the frames would take"):
        mfsr.read_frames(path)
