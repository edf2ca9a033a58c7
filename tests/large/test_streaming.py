import tracemalloc
from itertools import islice, repeat

import numpy as np
import pytest
from scipy import ndimage

import mfsr
from mfsr.data_gen.linescan import simulate_scan
from mfsr.data_gen.scores import psnr

from ..bursts import leaves
from .conftest import RIG


def camera(frames, size):
    """Chunks in one buffer, as a frame grabber gives them."""
    buffer = np.empty_like(frames[:, :size])
    for top in range(0, frames.shape[1], size):
        chunk = frames[:, top : top + size]
        buffer[:, : chunk.shape[1]] = chunk
        yield buffer[:, : chunk.shape[1]]


def streamed(frames, size=50, rig=RIG, **options):
    return np.concatenate(list(mfsr.reconstruct_stream(camera(frames, size), rig, **options)))


@pytest.mark.parametrize(("size", "rows"), [(1, 128), (37, 33), (1000, 200), (64, 4096)])
def test_any_chunks_and_bands_give_the_whole_scan(scan, small_tiles, size, rows):
    whole = mfsr.reconstruct(scan, rig=RIG, noise=2)
    assert whole.method == "learned"
    np.testing.assert_allclose(streamed(scan, size, rows=rows, noise=2), whole.image, atol=255 * 2e-5)


def test_a_scan_may_end_anywhere_in_a_band(scan):
    options = {"method": "average", "noise": 2}
    for end in range(110, 132, 3):
        whole = mfsr.reconstruct(scan[:, :end, :60], rig=RIG, **options).image
        np.testing.assert_allclose(streamed(scan[:, :end, :60], rows=32, **options)[8:-8], whole[8:-8], atol=0.5)


def best_match(image, truth):
    """The PSNR of a short stretch, where it fits best: a stream's rows need not lie on the truth's."""
    starts = np.arange(len(truth) - len(image) + 1)
    top = max(starts, key=lambda top: psnr(image, truth[top : top + len(image)]))
    moved = (ndimage.shift(truth, (by, 0, 0)[: truth.ndim], mode="nearest") for by in np.arange(-0.5, 0.6, 0.125))
    return max(psnr(image, each[top : top + len(image)]) for each in moved)


def test_the_other_direction_in_colour():
    rig = mfsr.LineScanRig.preset(RIG)
    rig = rig.replace(step=-rig.step)
    frames = simulate_scan(np.tile(leaves(384, colour=True), (2, 1, 1)), rig).frames
    whole, image = mfsr.reconstruct(frames, method="vb", rig=rig).image, streamed(frames, rig=rig, method="vb", rows=96)
    assert image.shape == whole.shape
    assert best_match(image[::-1][8:-8], whole) > 40


def test_a_change_of_speed_is_followed():
    shot = simulate_scan(np.tile(leaves(384), (6, 1)), speed=lambda t: np.interp(t, [100, 300], [0.97, 1.03]))
    image, whole = streamed(shot.frames, rows=160, data_range=1), mfsr.reconstruct(shot.frames, rig=RIG).image
    assert abs(len(image) - len(shot.truth)) <= 3
    assert best_match(image[-100:-20], shot.truth) > best_match(whole[-100:-20], shot.truth) - 0.5


def test_an_endless_scan_takes_constant_memory(rng):
    chunk = rng.integers(0, 255, (4, 64, 100), np.uint8)
    bands = mfsr.reconstruct_stream(repeat(chunk), RIG, method="average", noise=2, rows=128)
    next(bands)
    tracemalloc.start()
    sizes = [tracemalloc.get_traced_memory()[0] for _ in islice(bands, 100)]
    tracemalloc.stop()
    assert max(sizes[50:]) < max(sizes[:50]) + 5 * chunk.nbytes


def test_no_read_outs_give_no_rows():
    assert list(mfsr.reconstruct_stream([], RIG)) == []


@pytest.mark.parametrize(
    ("chunks", "options", "message"),
    [
        (lambda scan: [scan[:3]], {}, r"each be \(4, read-outs"),
        (lambda scan: [scan[:, :9], scan[:, 9:, 1:]], {}, "at read-out 9 a line changes"),
        (lambda scan: [scan[:, :9]], {}, "share no area"),
        (lambda scan: [scan[::-1]], {}, "reverse order"),
        (lambda scan: [scan.astype(np.uint16)], {}, "data_range must be given"),
        (lambda scan: [scan], {"rows": 4}, "rows must be"),
    ],
)
def test_bad_streams_are_refused(scan, chunks, options, message):
    with pytest.raises(ValueError, match=message):
        list(mfsr.reconstruct_stream(chunks(scan), RIG, **options))
