import numpy as np
import pytest

from mfsr.io import open_frames, read_frames

from .helpers import assert_same, noise, write_video


@pytest.mark.parametrize(
    ("shape", "dtype", "given_as", "stored_as"),
    [
        ((5, 16, 24), np.uint8, "gray", "gray"),
        ((5, 16, 24), np.uint16, "gray16le", "gray16le"),
        ((5, 16, 24, 3), np.uint8, "rgb24", "bgr0"),
        ((5, 16, 24, 3), np.uint16, "rgb48le", "gbrp16le"),
    ],
)
def test_lossless_video(tmp_path, shape, dtype, given_as, stored_as):
    frames = noise(shape, dtype)
    write_video(tmp_path / "a.mkv", frames, given_as, stored_as)
    source = open_frames(tmp_path / "a.mkv")
    assert source.shape == shape
    assert_same(source.read()[0], frames)
    assert_same(source.read([3, 1, 3], (slice(2, 5), slice(4)))[0], frames[[3, 1, 3], 2:5, :4])


def test_video_is_grey_only_if_every_frame_is(tmp_path):
    frames = noise((4, 16, 24, 1)).repeat(3, axis=3)
    write_video(tmp_path / "grey.avi", frames, "rgb24", "bgr0")
    assert_same(read_frames(tmp_path / "grey.avi"), frames[..., 0])
    frames[-1, 0, 0] = 1, 2, 3
    write_video(tmp_path / "colour.avi", frames, "rgb24", "bgr0")
    assert_same(read_frames(tmp_path / "colour.avi"), frames)


@pytest.mark.parametrize(("color_range", "expected"), [(1, 16), (2, 30)])
def test_limited_and_full_range(tmp_path, color_range, expected):
    planes = np.full((2, 3, 16, 24), 128, np.uint8)
    planes[:, 0] = 30
    write_video(tmp_path / "a.mkv", planes, "yuv444p", "yuv444p", color_range=color_range)
    assert_same(read_frames(tmp_path / "a.mkv"), np.full((2, 16, 24), expected, np.uint8))


def test_phone_video_is_turned_upright(tmp_path):
    frames = noise((2, 16, 24))
    write_video(tmp_path / "a.mov", frames, "gray", "gray", codec="png", rotation=-90)
    assert_same(read_frames(tmp_path / "a.mov"), np.rot90(frames, -1, axes=(1, 2)))
