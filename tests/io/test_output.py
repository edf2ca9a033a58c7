import os
import subprocess
import sys

import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from PIL import Image, ImageCms

from mfsr.io import Metadata, check_outputs, open_frames, output_metadata, read_frames, stored_dtype, write_image

from .helpers import assert_same, noise

FLOAT_FORMATS = ["a.tif", "a.fits", "a.npy", "a.h5"]
FORMATS = ["a.PNG", *FLOAT_FORMATS]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(6, 7), (6, 7, 3)])
def test_depth_is_kept(tmp_path, name, dtype, shape):
    image = noise(shape, dtype)
    assert write_image(tmp_path / name, image.astype(np.float32) - 0.3, dtype) == 0
    assert_same(read_frames(tmp_path / name, "HWC"[: len(shape)] if name == "a.npy" else None)[0], image)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", FLOAT_FORMATS)
def test_tiny_negative_floats_come_through(tmp_path, name):
    image = noise((6, 7), np.float32) * 1e-20
    write_image(tmp_path / name, image)
    assert_same(read_frames(tmp_path / name)[0], image)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint32, np.int64])
def test_overshoot_is_saturated_and_counted(tmp_path, dtype):
    image = np.array([[-1e30, -0.4, 99.6, 1e30]], np.float32)
    assert write_image(tmp_path / "a.npy", image, dtype) == 2
    assert np.load(tmp_path / "a.npy").tolist() == [[np.iinfo(dtype).min, 0, 100, np.iinfo(dtype).max]]


def test_what_a_format_cannot_hold_is_refused(tmp_path):
    for dtype in (np.float32, np.int16):
        with pytest.raises(ValueError, match=r"a\.png: PNG holds only"):
            stored_dtype("a.png", dtype)
    with pytest.raises(ValueError, match=r"a\.jpg: cannot write"):
        stored_dtype("a.jpg", np.uint8)
    with pytest.raises(ValueError, match="NaN"):
        write_image(tmp_path / "a.png", np.full((2, 2), np.nan), np.uint8)


@pytest.mark.parametrize("name", ["b.png", "b.tif"])
def test_profile_and_resolution_go_from_jpeg_to_16_bit_colour(tmp_path, name):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(noise((6, 7, 3))).save(tmp_path / "a.jpg", icc_profile=profile, dpi=(300, 200))
    metadata = open_frames(tmp_path / "a.jpg").metadata().regridded(2)
    write_image(tmp_path / name, noise((12, 14, 3), np.uint16), metadata=metadata)
    with Image.open(tmp_path / name) as image:
        assert image.info["icc_profile"] == profile
        assert tuple(map(float, image.info["dpi"])) == pytest.approx((600, 400), rel=1e-4)
    write_image(tmp_path / name, noise((12, 14)), metadata=metadata)
    assert open_frames(tmp_path / name).metadata().profile is None


def test_png_gamma_is_kept(tmp_path):
    metadata = Metadata(png_colour=((b"gAMA", (45455).to_bytes(4)),))
    write_image(tmp_path / "a.png", noise((6, 7)), metadata=metadata)
    assert open_frames(tmp_path / "a.png").metadata().png_colour == metadata.png_colour
    assert_same(read_frames(tmp_path / "a.png")[0], noise((6, 7)))


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.fits", "a.h5"])
@pytest.mark.parametrize("shape", [(6, 7), (6, 7, 3)])
def test_pixel_size_is_scaled(tmp_path, name, shape):
    metadata = Metadata(pixel_size=(0.5, 0.064), length_unit="µm").regridded(4)
    write_image(tmp_path / name, noise(shape, np.uint16), metadata=metadata)
    source = open_frames(tmp_path / name)
    assert source.metadata().pixel_size_in("nm") == pytest.approx((125, 16))
    assert_same(source.read()[0][0], noise(shape, np.uint16))


@pytest.mark.parametrize(
    "cards",
    [
        {"CD1_1": -3e-4, "CD1_2": 1e-4, "CD2_1": 1e-4, "CD2_2": 3e-4},
        {"CDELT1": -3e-4, "CDELT2": 2e-4, "CROTA2": 20.0},
        {"PC1_1": -3e-4, "PC1_2": 1e-4, "PC2_1": 1e-4, "PC2_2": 3e-4},
        {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "CD1_1": -3e-4, "CD2_2": 3e-4}
        | {"A_ORDER": 3, "B_ORDER": 3, "A_2_0": 1e-3, "A_1_2": 1e-4, "B_1_1": -2e-3},
    ],
    ids=["CD", "CDELT", "PC", "SIP"],
)
def test_every_output_pixel_keeps_its_place_on_the_sky(tmp_path, cards):
    cards = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 30.0, "CRVAL2": 40.0} | cards
    header = fits.Header(cards | {"CRPIX1": 11.2, "CRPIX2": 7, "BUNIT": "Jy", "OBJECT": "M51"})
    fits.writeto(tmp_path / "in.fits", noise((20, 30), np.uint16), header, checksum=True)
    scale, top, left = 3, 4, 9
    metadata = output_metadata(open_frames(tmp_path / "in.fits"), scale, region=(top, left, 10, 15))
    image = noise((30, 45), np.float32)
    write_image(tmp_path / "out.fits", image, metadata=metadata)
    write_image(tmp_path / "out.h5", image, metadata=metadata)

    data, written = fits.getdata(tmp_path / "out.fits", header=True)
    rows, cols = np.indices(image.shape)
    expected = WCS(header).all_pix2world((cols + 0.5) / scale - 0.5 + left, (rows + 0.5) / scale - 0.5 + top, 0)
    np.testing.assert_allclose(WCS(written).all_pix2world(cols, rows, 0), expected, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(data, image)
    assert (written["BUNIT"], written["OBJECT"], "CHECKSUM" in written) == ("Jy", "M51", False)
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["image"].attrs["units"] == "Jy"


def test_header_is_that_of_the_frame_whose_grid_the_output_has(tmp_path):
    for k in range(2):
        fits.writeto(tmp_path / f"{k}.fits", noise((6, 7)), fits.Header({"FRAME": k}))
    source = open_frames(tmp_path)
    motion = np.array([[[2, 0, 3], [0, 2, 1]], [[2, 0, 0.5], [0, 2, 0.5]]])
    assert output_metadata(source, 2, reference=1).fits_header["FRAME"] == 1
    assert output_metadata(source, 2, motion=motion).fits_header["FRAME"] == 1
    assert output_metadata(source, 2, motion=motion + 0.1).fits_header is None


def test_unwritable_outputs_are_found_beforehand(tmp_path):
    given = tmp_path / "in.png"
    given.touch()
    os.link(given, tmp_path / "same.png")
    for outputs, message in [
        ([tmp_path / "same.png"], "would replace an input"),
        ([tmp_path / "a.png", tmp_path / "." / "a.png"], "two outputs"),
        ([tmp_path / "gone" / "a.png"], "no folder"),
        ([tmp_path], "not an ordinary file"),
    ]:
        with pytest.raises((ValueError, OSError), match=message):
            check_outputs(outputs, [given])


@pytest.mark.parametrize("name", FORMATS)
def test_full_disk_leaves_the_earlier_file_whole(tmp_path, name):
    resource = pytest.importorskip("resource")
    write_image(tmp_path / name, noise((6, 7)))
    image, limits = noise((2000, 2000)), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"{name}: cannot be written"):
            write_image(tmp_path / name, image)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert_same(read_frames(tmp_path / name)[0], noise((6, 7)))


def test_death_in_mid_write_leaves_the_earlier_file_whole(tmp_path):
    write_image(tmp_path / "a.png", noise((6, 7)))
    program = (
        "import os, pathlib, sys; from mfsr.io.atomic import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])) as draft: draft.write_text('half'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "a.png"]).returncode == 9
    assert_same(read_frames(tmp_path)[0], noise((6, 7)))


@pytest.mark.skipif(os.name != "posix", reason="POSIX links and modes")
def test_link_and_mode_survive_a_rewrite(tmp_path):
    (tmp_path / "real.png").touch(0o600)
    (tmp_path / "link.png").symlink_to("real.png")
    write_image(tmp_path / "link.png", noise((6, 7)))
    assert (tmp_path / "link.png").is_symlink()
    assert (tmp_path / "real.png").stat().st_mode & 0o777 == 0o600
