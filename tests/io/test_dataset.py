import shutil

import h5py
import numpy as np
import pytest

from mfsr.io.dataset import Dataset, write_dataset
from mfsr.io.levels import white_level

from ..conftest import ROOT

SAMPLE = ROOT / "tests" / "samples" / "dataset-v1.h5"
MOTION = [[[2, 0, 0.5], [0, 2, 0.5]], [[2, 0, 1.5], [0, 2, 1]]]
GOOD = {"frames": np.ones((2, 3, 4)), "truth": np.ones((6, 8)), "motion": MOTION, "psf": 0.5, "noise": 0.01}


def test_the_frozen_file_is_read():
    with Dataset(SAMPLE) as dataset:
        assert dataset.sizes == {"train": 1, "validation": 0, "test": 0}
        assert (dataset.channels, dataset.frame_count, dataset.frame_shape, dataset.shape) == (1, 2, (3, 4), (6, 8))
        assert (dataset.scale, dataset.blur_after_sampling, dataset.attributes["seed"]) == (2, False, 7)
        assert "tilt = 3.5" in dataset.rigs["bench camera"]
        batch = dataset.read("train")
        with pytest.raises(ValueError, match="no test samples"):
            dataset.read("test")
    np.testing.assert_allclose(255 * batch.frames, np.arange(24).reshape(1, 1, 2, 3, 4), rtol=1e-6)
    np.testing.assert_allclose(255 * batch.truth, np.arange(48).reshape(1, 1, 6, 8), rtol=1e-6)
    assert (batch.motion.tolist(), batch.psf.tolist()) == ([MOTION], [[[0.6, 0.5]]])
    assert (batch.noise[0], batch.source[0], batch.rig[0]) == (pytest.approx(0.01), "note é", "bench camera")


def test_measured_colour_samples_come_back_in_the_order_asked(tmp_path, rng):
    frames, truths = rng.integers(4096, size=(5, 2, 3, 4, 3)), rng.integers(4096, size=(5, 6, 8, 3))
    with write_dataset(tmp_path / "own.h5", data_range=4095) as writer:
        for number in range(5):
            writer.add(frames[number], truths[number], MOTION, (0.6, 0.5), 8, source=str(number))
    with Dataset(tmp_path / "own.h5") as dataset:
        batch, shuffled = dataset.read("train", [3, 0, 3]), list(dataset.batches("train", 2, rng))
    np.testing.assert_allclose(4095 * batch.frames, np.moveaxis(frames[[3, 0, 3]], -1, 1), rtol=1e-6)
    np.testing.assert_allclose(4095 * batch.truth, np.moveaxis(truths[[3, 0, 3]], -1, 1), rtol=1e-6)
    order = "".join(source for batch in shuffled for source in batch.source)
    assert [len(batch) for batch in shuffled] == [2, 2, 1]
    assert order != "".join(sorted(order)) == "01234"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"frames": np.ones((2, 3, 5))}, "first sample's"),
        ({"frames": np.ones((2, 3, 4, 3))}, "frames and truth"),
        ({"truth": np.full((6, 8), np.nan)}, "truth holds NaN"),
        ({"truth": np.full((6, 8), 255)}, "data_range"),
        ({"motion": MOTION[:1]}, "a matrix for each frame"),
        ({"motion": np.divide(MOTION, 2)}, "2 times as fine"),
        ({"psf": np.ones((5, 5))}, "psf must be"),
        ({"noise": -1}, "noise must be"),
        ({"split": "val"}, "split must be"),
        ({"split": "test", "source": "a"}, "leak"),
    ],
)
def test_a_bad_sample_is_refused_and_the_earlier_file_survives(tmp_path, changes, message):
    path = shutil.copyfile(SAMPLE, tmp_path / "own.h5")
    with pytest.raises(ValueError, match=message), write_dataset(path) as writer:
        writer.add(**GOOD, source="a")
        writer.add(**GOOD | changes)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [SAMPLE.read_bytes()]


@pytest.mark.parametrize(("key", "message"), [("format", "not an mfsr dataset"), ("version", "version is 2")])
def test_another_format_or_version_is_refused(tmp_path, key, message):
    with h5py.File(shutil.copyfile(SAMPLE, tmp_path / "other.h5"), "r+") as file:
        file.attrs[key] = 2
    with pytest.raises(ValueError, match=f"other.h5: {message}"):
        Dataset(tmp_path / "other.h5")


@pytest.mark.parametrize(
    ("brightest", "white"),
    [(np.uint8(1), 255), (np.uint16(1900), 4095), (np.uint16(65535), 65535), (1.03, 1), (90.0, 255), (261.0, 255)],
)
def test_white_is_inferred_from_the_values(brightest, white):
    assert white_level(np.array([brightest])) == white
