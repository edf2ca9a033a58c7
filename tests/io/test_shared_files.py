"""Files from other programs, against a second decoder where there is one."""

import numpy as np
import pytest
import scipy.io
import tifffile
from astropy.io import fits
from PIL import Image, ImageOps

from mfsr.io import open_frames, read_frames

from .helpers import assert_same


def test_pictures_agree_with_pillow(shared_data):
    paths = [path for kind in ("png", "bmp", "jpeg", "pnm") for path in (shared_data / "formats" / kind).iterdir()]
    for path in [*paths, shared_data / "formats/tiff/palette.tif", *shared_data.glob("real/probav_gt/*000.png")]:
        source = open_frames(path)
        pixels, good = source.read()
        assert (pixels.shape, pixels.dtype) == (source.shape, source.dtype), path
        assert (pixels.dtype == np.uint16) == ("16" in path.name or "LR" in path.name), path
        with Image.open(path) as image:
            if image.mode.startswith("I"):
                np.testing.assert_array_equal(pixels[0], image, err_msg=str(path))
                continue
            expected = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))
        top_byte = pixels[0] >> 8 * (pixels.itemsize - 1)
        assert (np.atleast_3d(top_byte) == expected[..., :3]).all(), path
        assert (expected[..., 3] > 0).all() if good is None else not expected[~good[0], 3].any(), path


def test_tiffs_agree_with_a_whole_file_read(shared_data):
    for path in [*shared_data.glob("formats/tiff/*"), *shared_data.glob("real/*/*.tif")]:
        if path.stem not in ("palette", "shapes_multi_size"):
            assert_same(read_frames(path).squeeze(), tifffile.imread(path))


def test_videos_agree_with_their_decoded_frames(shared_data):
    for folder in ("mdsp_disk", "mdsp_adyoron", "mdsp_adyoron_rotation"):
        assert_same(
            read_frames(shared_data / "real" / folder / "*.avi"), read_frames(shared_data / "real" / folder / "*.tif")
        )
    text = read_frames(shared_data / "real/mdsp_text")
    assert (text.shape, text.dtype) == ((30, 57, 49), np.float64)
    np.testing.assert_array_equal(read_frames(shared_data / "formats/video/text_uncompressed.avi"), text)
    assert read_frames(shared_data / "formats/video/realshort.mp4").shape == (36, 240, 320, 3)
    assert open_frames(shared_data / "real/moon_video").shape[:3] == (101, 960, 1280)


def test_fits_and_matlab(shared_data):
    folder = shared_data / "formats"
    for name, hdus in [("simple", [0]), ("arange_cube", [0]), ("multi", [1, 2, 3])]:
        path = folder / "fits" / f"{name}.fits"
        np.testing.assert_array_equal(read_frames(path).squeeze(), np.squeeze([fits.getdata(path, k) for k in hdus]))
    emily = folder / "mat/v5_emily_small.mat"
    assert_same(read_frames(emily), np.moveaxis(scipy.io.loadmat(emily)["Emily_small"], 2, 0))
    assert_same(
        read_frames(folder / "mat/test3dmatrix_7.4_GLNX86.mat"), np.arange(1.0, 25).reshape(4, 3, 2).swapaxes(1, 2)
    )


@pytest.mark.parametrize("name", ["mat/testhdf5_7.4_GLNX86.mat", "tiff/shapes_multi_size.tif"])
def test_file_without_usable_frames_is_named(shared_data, name):
    with pytest.raises(ValueError, match=name.split("/")[1]):
        read_frames(shared_data / "formats" / name)
