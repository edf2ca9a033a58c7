import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageOps

from mfsr.io import open_frames, read_frames

from .helpers import assert_same, noise


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_at_full_depth_with_alpha(tmp_path, dtype, channels):
    stored = noise((6, 7, channels), dtype) | 1
    stored[2, 3, -1] = 0
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(stored))
    pixels, good = open_frames(tmp_path / "a.png").read()
    assert_same(pixels[0], stored[..., :3] if channels >= 3 else stored[..., 0])
    if channels in (2, 4):
        assert_same(good[0], stored[..., -1] > 0)
    else:
        assert good is None


def test_png_with_one_transparent_value(tmp_path):
    stored = noise((6, 7)) // 64
    Image.fromarray(stored).save(tmp_path / "a.png", transparency=2)
    pixels, good = open_frames(tmp_path / "a.png").read()
    assert_same(pixels[0], stored)
    assert_same(good[0], stored != 2)


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif"])
@pytest.mark.parametrize("grey", [False, True])
def test_palette_gives_its_colours(tmp_path, name, grey):
    indices, palette = noise((6, 7)), noise((256, 3), seed=1)
    if grey:
        palette[:] = palette[:, :1]
    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    image.save(tmp_path / name)
    assert_same(read_frames(tmp_path / name)[0], palette[indices, 0] if grey else palette[indices])


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_agrees_with_pillow(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(noise((6, 9, 3))).save(tmp_path / name, exif=exif)
    with Image.open(tmp_path / name) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    source = open_frames(tmp_path / name)
    assert source.shape == (1, *expected.shape)
    assert_same(source.read(window=(slice(1, 4), slice(2, None)))[0][0], expected[1:4, 2:])


@pytest.mark.parametrize(("magic", "shape"), [("P5", (6, 7)), ("P6", (6, 7, 3))])
def test_12_bit_netpbm_keeps_its_values(tmp_path, magic, shape):
    stored = noise(shape, np.uint16) >> 4
    (tmp_path / "a.pnm").write_bytes(f"{magic}\n# camera\n7 6\n4095\n".encode() + stored.astype(">u2").tobytes())
    assert_same(read_frames(tmp_path / "a.pnm")[0], stored)


def test_animated_png_is_not_taken_for_its_first_frame(tmp_path):
    first, second = map(Image.fromarray, noise((2, 6, 7)))
    first.save(tmp_path / "a.png", save_all=True, append_images=[second])
    with pytest.raises(ValueError, match=r"a\.png: animated"):
        read_frames(tmp_path / "a.png")


def test_huge_header_is_refused_at_once(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5\n900000 900000\n255\nabc")
    with pytest.raises(ValueError, match=r"a\.pgm: claims 900000x900000"):
        open_frames(tmp_path / "a.pgm")
