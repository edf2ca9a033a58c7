import math

import numpy as np
import pytest

import mfsr
from mfsr.data_gen.scores import overlap
from mfsr.imaging.linescan import PRESETS, LineScanRig, as_rig
from mfsr.imaging.motion import zoom

from ..conftest import ROOT

SAMPLE = ROOT / "tests" / "samples" / "rig-v1.toml"
RIG = as_rig("tilt-1.75")


def test_a_pixel_sees_what_the_formula_says():
    t, j, line, a = 11, 300, 3, math.radians(1.75)
    expected = t * RIG.step + j * math.sin(a) + line * 8 * math.cos(a), j * math.cos(a) - line * 8 * math.sin(a)
    np.testing.assert_allclose(RIG.placement()[line] @ (t, j, 1), expected)


@pytest.mark.parametrize("name", PRESETS)
def test_presets_lag_by_half_a_read_out_and_a_quarter_pixel(name):
    rig = mfsr.LineScanRig.preset(name)
    np.testing.assert_allclose(rig.lags()[1], (rig.spacing + 0.5, -0.25), atol=0.01)


@pytest.mark.parametrize("changes", [{}, {"step": -0.9}, {"tilt": -3}, {"spacing": -8}, {"lines": 9, "scale": 3}])
def test_the_output_is_the_largest_area_that_all_lines_cover(changes):
    motion, shape = RIG.replace(**changes).geometry((150, 200))
    assert overlap(motion, (150, 200), shape).all()
    for larger in ((shape[0] + 2, shape[1]), (shape[0], shape[1] + 2)):
        assert not overlap(motion, (150, 200), larger).all()


def test_one_upright_line_is_a_plain_enlargement():
    motion, shape = LineScanRig(lines=1, spacing=0, tilt=0, step=1).geometry((5, 7), 3)
    np.testing.assert_allclose(motion[0], zoom(3))
    assert shape == (15, 21)


def test_a_scan_too_short_for_its_shear_is_refused():
    with pytest.raises(ValueError, match="more than 102 read-outs"):
        RIG.geometry((60, 2320))


def test_the_frozen_file_loads_and_is_written_back_unchanged(tmp_path):
    rig = as_rig(SAMPLE)
    assert (rig.name, rig.lines, rig.spacing, rig.tilt, rig.step, rig.noise) == ("bench camera", 2, 8, 3.5, 0.94, 0.01)
    assert rig.psf.sigma == ((0.7, 0.6), (0.6, 0.5), (0.65, 0.55))
    assert rig.offsets == ((0, 0), (0.05, -0.02))
    rig.save(tmp_path / "rig.toml")
    assert (tmp_path / "rig.toml").read_text() == SAMPLE.read_text()


def test_saving_is_exact(tmp_path):
    rig = RIG.replace(name='caméra "2" \\', blur_after_sampling=True)
    rig.save(tmp_path / "rig.toml")
    assert as_rig(str(tmp_path / "rig.toml")) == rig


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_from_windows_editors_load(tmp_path, encoding):
    text = "\n# 3.5°\n" + SAMPLE.read_text()
    (tmp_path / "rig.toml").write_bytes(
        text.replace("= ", "= " if encoding == "cp1252" else "=\xa0").replace("\n", " \r\n\r").encode(encoding)
    )
    assert as_rig(tmp_path / "rig.toml") == as_rig(SAMPLE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tilt =", "angle =", "unknown key 'angle'"),
        ("tilt = 3.5", "", "'tilt' is missing"),
        ("tilt = 3.5", "tilt = 3,5", "tilt = 3,5"),
        ("tilt = 3.5", "tilt = 3.5\ntilt = 2", "tilt = 2"),
        ("tilt = 3.5", 'tilt = "3.5"', "tilt must be a number"),
        ("tilt = 3.5", "tilt = nan", "tilt must be a number"),
        ("step = 0.94", "step = 0", "step must be"),
        ("lines = 2", "lines = 2.5", "lines must be a whole number"),
        ("lines = 2", "lines = 3", "offsets must be"),
        ("noise = 0.01", "noise = 2", "noise must be"),
        ("[0.7, 0.6], ", "", "psf must be"),
        ("[0.7, 0.6]", "[-0.7, 0.6]", "psf must be"),
        ("= false", '= "no"', "blur_after_sampling must be"),
        ("version = 1", "version = 2\nlens = 3", "version is 2"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, old, new, message):
    (tmp_path / "rig.toml").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"rig.toml: .*{message}"):
        as_rig(tmp_path / "rig.toml")


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(ValueError, match=r"tilt-1\.15.*tilt-2"):
        as_rig("tilt-2")
