import re
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

import mfsr
from mfsr.data_gen.scores import psnr
from mfsr.io import load_motion, read_frames, save_motion, write_image, write_stack


def test_no_options(burst, frames, run):
    printed = run("reconstruct frames.tif -o '[bold]é out.png'")
    (image,) = read_frames("[bold]é out.png")
    assert image.dtype == np.uint16
    assert psnr(image / 65535, burst.truth) > 38  # interpolating one frame gives 35
    assert "5 grey frames" in printed
    assert "Wrote [bold]é out.png" in printed
    assert "Saturated" not in printed


def test_options_reach_the_library(frames, run):
    run(
        "reconstruct frames.tif -o out.tif --dtype float32 --scale 3 --method vb --psf 0.5,0.6 --noise 300 "
        "--reference 2 --region 4,6,32,36 --frames :4 --device cpu --std std.npy"
    )
    expected = mfsr.reconstruct(
        frames,
        3,
        method="vb",
        psf=(0.5, 0.6),
        noise=300,
        reference=2,
        region=(4, 6, 32, 36),
        frame_range=slice(4),
        device="cpu",
        uncertainty=True,
    )
    assert expected.image.shape == (96, 108)
    np.testing.assert_allclose(read_frames("out.tif")[0], expected.image, atol=1)
    np.testing.assert_allclose(np.load("std.npy"), expected.std, rtol=1e-3)


def test_sharpest(frames, run):
    run("reconstruct frames.tif -o out.npy --dtype float32 --method average --sharpest 0.6")
    np.testing.assert_allclose(
        np.load("out.npy"), mfsr.reconstruct(frames, method="average", sharpest=0.6).image, atol=1
    )


def test_saved_motion_can_be_given_back_with_its_scale(frames, run):
    run("reconstruct frames.tif -o first.npy --method average --scale 3 --save-motion motion.json")
    run("reconstruct frames.tif -o second.npy --method average --motion motion.json")
    assert load_motion("motion.json")[1] == 3
    np.testing.assert_allclose(np.load("second.npy"), np.load("first.npy"), rtol=1e-3)


def test_masks_as_a_shell_expands_them(burst, frames, run):
    spoiled, masks = frames.copy(), np.full(frames.shape, 255, np.uint8)
    spoiled[3, 15:25, 15:25], masks[3, 15:25, 15:25] = 65535, 0
    write_stack("spoiled.tif", spoiled)
    for k, mask in enumerate(masks):
        write_image(f"m{k}.png", mask)
    printed = run("reconstruct spoiled.tif --mask m0.png m1.png m2.png m3.png m4.png -o out.png")
    assert "5 grey frames" in printed
    assert psnr(read_frames("out.png")[0] / 65535, burst.truth) > 38  # interpolating one frame gives 35


def test_saturation_is_counted(burst, frames, run):
    write_stack("hard.tif", np.where(frames > 32768, 255, 0).astype(np.uint8))
    save_motion("motion.json", burst.motion, 2)
    options = "hard.tif --motion motion.json --psf 0.6 --noise 5"
    printed = run(f"reconstruct {options} -o out.png")
    run(f"reconstruct {options} -o out.npy --dtype float32")
    exact = np.load("out.npy").round()
    assert int(re.search(r"Saturated (\d+) ", printed)[1]) == np.count_nonzero((exact < 0) | (exact > 255))
    np.testing.assert_array_equal(read_frames("out.png")[0], exact.clip(0, 255))


def test_fits_keeps_the_reference_frames_coordinates(frames, run):
    for k, frame in enumerate(frames):
        fits.writeto(f"f{k}.fits", frame, fits.Header({"CRPIX1": 10.5 + k, "CRPIX2": 20.5, "CDELT1": 1.0}))
    run("reconstruct 'f*.fits' -o out.fits --method average --frames 1: --reference 2 --region 4,6,32,36")
    header = fits.getheader("out.fits")
    assert (header["CRPIX1"], header["CRPIX2"], header["CDELT1"]) == (12.5, 32.5, 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [("--scale 0", "scale"), ("--method magic", "magic"), ("--device tpu", "tpu"), ("--reference 9", "reference")],
)
def test_the_librarys_refusal_is_one_line(frames, refusal, options, message):
    assert message in refusal(f"reconstruct frames.tif -o out.png {options}")
    assert not Path("out.png").exists()
