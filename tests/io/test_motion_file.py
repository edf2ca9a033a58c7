from pathlib import Path

import numpy as np
import pytest

from mfsr.io import load_motion, save_motion

from .helpers import assert_same, noise

SAMPLE = Path(__file__).parents[1] / "samples" / "motion-v1.json"
MATRICES = np.array(
    [[[2, 0, 0.5], [0, 2, 0.5]], [[2, 0, 1.25], [0, 2, -0.75]], [[1.9997, -0.0349, 0.125], [0.0349, 1.9997, 3.5]]]
)


def test_round_trip_is_exact(tmp_path):
    motion = noise((4, 2, 3), np.float64)
    save_motion(tmp_path / "m.json", motion, np.int64(3))
    loaded, scale = load_motion(tmp_path / "m.json")
    assert_same(loaded, motion)
    assert scale == 3


def test_the_format_has_not_changed(tmp_path):
    save_motion(tmp_path / "m.json", MATRICES, 2)
    assert (tmp_path / "m.json").read_text() == SAMPLE.read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_windows_editors_save_it(tmp_path, encoding):
    (tmp_path / "m.json").write_text(SAMPLE.read_text().replace("\n", "\n\n"), encoding, newline="\r\n")
    motion, scale = load_motion(tmp_path / "m.json")
    assert_same(motion, MATRICES)
    assert scale == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"scale"', '"scael"', "unknown key 'scael'"),
        ('"scale": 2,', "", "'scale' is missing"),
        ('"scale": 2,', '"scale": 2, "scale": 3,', "'scale' is given twice"),
        ('"scale": 2', '"scale": 2.5', "scale must be a whole number"),
        ('"version": 1', '"version": 2, "new": 0', "version is 2"),
        ('"affine"', '"homography"', "kind is 'homography'"),
        ("1.25", "1,25", r"matrices\[1\]"),
        ("1.25", '"1.25"', r"matrices\[1\]"),
        ("3.5", "NaN", r"matrices\[2\]"),
        ("1.25", "1.2.5", "line 8"),
    ],
)
def test_mistake_is_named(tmp_path, old, new, message):
    (tmp_path / "m.json").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(ValueError, match=rf"m\.json: .*{message}"):
        load_motion(tmp_path / "m.json")
