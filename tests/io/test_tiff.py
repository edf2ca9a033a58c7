from unittest.mock import Mock

import numpy as np
import pytest
import tifffile

from mfsr.io import open_frames, read_frames

from .helpers import assert_same, noise


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32, np.float64])
@pytest.mark.parametrize(
    "options",
    [{}, {"metadata": None}, {"byteorder": ">"}, {"compression": "lzw"}, {"tile": (16, 16)}, {"bigtiff": True}],
    ids=str,
)
def test_three_grey_pages_are_three_frames(path, dtype, options):
    frames = noise((3, 20, 35), dtype)
    tifffile.imwrite(path, frames, photometric="minisblack", **options)
    assert_same(read_frames(path), frames)


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_planar_colour(path, compression):
    planes = noise((2, 3, 6, 7), np.uint16)
    tifffile.imwrite(path, planes, photometric="rgb", planarconfig="separate", compression=compression)
    assert_same(read_frames(path), np.moveaxis(planes, 1, 3))


def test_packed_12_bits(path):
    frames = noise((2, 6, 8), np.uint16) >> 4
    tifffile.imwrite(path, frames, bitspersample=12)
    assert_same(read_frames(path), frames)


def test_white_is_zero(path):
    frames = noise((2, 6, 7))
    tifffile.imwrite(path, frames, photometric="miniswhite")
    assert_same(read_frames(path), 255 - frames)


def test_alpha(path):
    stored = noise((2, 6, 7, 4)) // 64
    tifffile.imwrite(path, stored, photometric="rgb", extrasamples=["unassalpha"])
    pixels, good = open_frames(path).read()
    assert_same(pixels, stored[..., :3])
    assert_same(good, stored[..., 3] > 0)


def test_pages_appended_one_by_one_with_a_thumbnail(path):
    frames = noise((3, 6, 8))
    with tifffile.TiffWriter(path) as file:
        for frame in frames:
            file.write(frame)
        file.write(frames[0, :2, :2], subfiletype=1)
    assert_same(read_frames(path), frames)


def test_file_of_many_series_is_parsed_once_a_read(path, monkeypatch):
    frames = noise((20, 6, 8))
    for frame in frames:
        tifffile.imwrite(path, frame, append=True)
    source, opened = open_frames(path), Mock(wraps=tifffile.TiffFile)
    monkeypatch.setattr(tifffile, "TiffFile", opened)
    assert_same(source.read()[0], frames)
    assert opened.call_count == 1


def test_pages_of_different_sizes_need_a_choice(path):
    with tifffile.TiffWriter(path) as file:
        file.write(noise((8, 12)), metadata=None)
        file.write(noise((4, 6)), metadata=None)
    with pytest.raises(ValueError, match=r"separate images.*a\.tif::0"):
        read_frames(path)
    assert_same(read_frames(f"{path}::1")[0], noise((4, 6)))


def test_plain_imagej_stack_is_frames(path):
    frames = noise((5, 6, 7))
    tifffile.imwrite(path, frames, description="ImageJ=1.53c\nimages=5\nslices=5\n", metadata=None)
    assert_same(read_frames(path), frames)


def test_imagej_file_with_one_directory_for_all_frames(path):
    frames = noise((5, 6, 7))
    tifffile.imwrite(path, frames, imagej=True, truncate=True, metadata={"axes": "TYX"})
    assert_same(read_frames(path), frames)


def test_imagej_lookup_table_leaves_the_values_alone(path):
    frames = noise((2, 6, 7))
    tifffile.imwrite(path, frames, imagej=True, colormap=noise((3, 256), np.uint16), metadata={"axes": "TYX"})
    assert_same(read_frames(path), frames)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
class TestLabelledAxes:
    def write(self, path, kind, axes, shape):
        stored = noise(shape, np.uint16)
        tifffile.imwrite(path, stored, photometric="minisblack", metadata={"axes": axes}, **{kind: True})
        return stored

    def test_three_channels_are_colour(self, path, kind):
        stored = self.write(path, kind, "TCYX", (2, 3, 6, 7))
        assert_same(read_frames(path), np.moveaxis(stored, 1, 3))

    @pytest.mark.parametrize(
        ("axes", "shape", "layout", "index"),
        [
            ("ZYX", (5, 6, 7), "P,H,W", np.s_[:]),
            ("CYX", (2, 6, 7), "P,H,W", np.s_[:]),
            ("TCYX", (5, 2, 6, 7), "P,0,H,W", np.s_[:, 0]),
            ("TZCYX", (5, 2, 4, 6, 7), "P,0,0,H,W", np.s_[:, 0, 0]),
        ],
    )
    def test_channels_and_slices_are_frames_only_on_request(self, path, kind, axes, shape, layout, index):
        stored = self.write(path, kind, axes, shape)
        with pytest.raises(ValueError, match=f"axes {axes}.*--layout {layout}"):
            read_frames(path)
        assert_same(read_frames(path, layout), stored[index])

    def test_pixel_size(self, path, kind):
        metadata = {"axes": "TYX", "unit": "um", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}
        tifffile.imwrite(path, noise((2, 6, 7)), resolution=(4, 2), metadata=metadata, **{kind: True})
        assert open_frames(path).metadata().pixel_size_in("um") == pytest.approx((0.5, 0.25))


@pytest.mark.parametrize(
    ("shape", "photometric", "message"), [((6, 8), "cfa", "Bayer"), ((6, 8, 4), "separated", "SEPARATED")]
)
def test_other_colour_spaces_are_refused(path, shape, photometric, message):
    tifffile.imwrite(path, noise(shape), photometric=photometric)
    with pytest.raises(ValueError, match=rf"a\.tif: .*{message}"):
        read_frames(path)
