import pickle

import numpy as np
import pytest
import tifffile

from mfsr.io import open_frames, read_frames, read_mask

from .helpers import assert_same, noise


@pytest.mark.parametrize(
    ("stored", "layout", "shape"),
    [
        ((6, 7), None, (1, 6, 7)),
        ((3, 6, 7), None, (3, 6, 7)),
        ((2, 6, 7, 3), None, (2, 6, 7, 3)),
        ((2, 6, 7, 1), None, (2, 6, 7)),
        ((6, 7, 3), "HWC", (1, 6, 7, 3)),
        ((6, 7, 3), "phw", (6, 7, 3)),
    ],
)
def test_array_shapes(stored, layout, shape):
    array = noise(stored)
    source = open_frames(array, layout)
    pixels, good = source.read()
    assert (source.shape, source.dtype, good) == (shape, np.uint8, None)
    assert_same(pixels, array.reshape(shape))
    assert not np.shares_memory(pixels, array)


def test_layout_reorders_axes_and_picks_planes():
    array = noise((6, 7, 3, 12))
    assert_same(read_frames(array, "HWCP"), np.moveaxis(array, 3, 0))
    assert_same(read_frames(array, "W,H,2,11"), array[None, :, :, 2, 11].swapaxes(1, 2))


def test_each_item_of_a_list_is_one_frame():
    frames = noise((4, 6, 7, 3), np.uint16)
    assert_same(read_frames(list(frames)), frames)
    assert_same(read_frames(frame[..., 0] for frame in frames), frames[..., 0])


def test_byte_order_becomes_native():
    frames = noise((2, 6, 7), np.uint16)
    assert_same(read_frames(frames.astype(">u2")), frames)


@pytest.mark.parametrize("wanted", [slice(1, None, 2), slice(None, None, -1), [4, 0, 4, -1], np.array([3, 2])])
def test_some_frames_of_one_window_across_files(tmp_path, wanted):
    frames = noise((7, 20, 30))
    tifffile.imwrite(tmp_path / "a.tif", frames[:2], compression="lzw")
    tifffile.imwrite(tmp_path / "b.tif", frames[2:])
    source = pickle.loads(pickle.dumps(open_frames(tmp_path)))
    assert open_frames(source) is source
    assert_same(source.read(wanted, (slice(3, 9), slice(10, None)))[0], frames[wanted, 3:9, 10:])


def test_only_what_is_asked_for_is_read():
    class Huge:
        ndim, shape, dtype = 3, (1000, 50_000, 50_000), np.dtype("u1")

        def __getitem__(self, index):
            return np.broadcast_to(np.uint8(7), self.shape)[index]

    assert_same(open_frames(Huge()).read([999], (slice(2), slice(3)))[0], np.full((1, 2, 3), 7, np.uint8))


def test_cupy_frames_stay_on_the_gpu():
    cupy = pytest.importorskip("cupy")
    if not cupy.is_available():
        pytest.skip("no GPU")
    frames = noise((4, 6, 7))
    for given in (cupy.asarray(frames), list(cupy.asarray(frames))):
        assert_same(open_frames(given).read([2, 0])[0].get(), frames[[2, 0]])


def test_torch_tensor():
    torch = pytest.importorskip("torch")
    frames = noise((2, 6, 7), np.float32)
    assert_same(read_frames(torch.from_numpy(frames)), frames)


def test_masked_array_gives_good():
    frames = np.ma.masked_greater(noise((2, 6, 7)), 200)
    pixels, good = open_frames(frames).read()
    assert_same(pixels, frames.data)
    assert_same(good, ~frames.mask)


@pytest.mark.parametrize(
    ("frames", "layout", "message"),
    [
        (np.zeros((6, 7, 3)), None, 'layout="HWC".*layout="PHW"'),
        (np.zeros((6, 7, 4)), None, "layout="),
        (np.zeros((2, 6, 7, 5)), None, "5 channels"),
        (np.zeros(5), None, "2 to 4 axes"),
        (np.zeros((0, 6, 7)), None, "no pixels"),
        ([], None, "empty"),
        (None, None, "must be an array"),
        ([np.zeros((6, 7)), "a.png"], None, "must be an array"),
        (np.zeros((6, 7), complex), None, "complex128"),
        (np.zeros((6, 7), object), None, "object"),
        ([np.zeros((6, 7)), np.zeros((6, 8))], None, r"frames\[1\] has shape \(6, 8\)"),
        ([np.zeros((6, 7), "u1"), np.zeros((6, 7), "u2")], None, "same depth"),
        (np.zeros((2, 6, 7)), "HW", "names 2 axes"),
        (np.zeros((2, 6, 7)), "TYX", "must name H"),
        (np.zeros((2, 6, 7)), "2HW", "picks a plane"),
    ],
)
def test_bad_frames(frames, layout, message):
    with pytest.raises(ValueError, match=message):
        open_frames(frames, layout)


@pytest.mark.parametrize("wanted", [slice(5, 9), [], [2]])
def test_bad_selection(wanted):
    with pytest.raises(ValueError, match="2 frames"):
        open_frames(noise((2, 6, 7))).read(wanted)


def test_one_mask_for_each_frame_or_one_for_all():
    masks = noise((2, 6, 7)) // 128
    assert_same(read_mask(masks, (2, 6, 7, 3)), masks > 0)
    assert_same(read_mask(masks[0], (2, 6, 7)), masks[[0, 0]] > 0)
    with pytest.raises(ValueError, match="one mask for each frame"):
        read_mask(masks, (3, 6, 7))
