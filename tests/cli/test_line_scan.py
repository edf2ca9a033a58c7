import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mfsr.data_gen.linescan import simulate_scan
from mfsr.data_gen.scenes import demo_scene
from mfsr.data_gen.scores import psnr
from mfsr.imaging.linescan import as_rig
from mfsr.io import write_stack


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_from_a_data_sheet_to_a_calibrated_rig(run):
    assert "Tilt: 1.7899 degrees" in run("design-rig --lines 4 --spacing 8 -o design.toml --plot samples.png")
    assert "140 x 186 mm" in run("calibrate --target chart.png")
    true = as_rig("design.toml").replace(step=0.95, psf=(0.7, 0.45), noise=0.005)
    with Image.open("chart.png") as chart:
        assert chart.info["dpi"] == pytest.approx((600, 600), abs=0.01)
        frames = simulate_scan(np.asarray(chart.reduce(2))[:1100] / 255, true).frames
    write_stack("scan.tif", (4095 * frames.swapaxes(0, 1).reshape(1, -1, frames.shape[2])).round().astype(np.uint16))

    assert "Warning" not in run("calibrate scan.tif --rig design.toml -o rig.toml --plot mtf.svg")
    rig = as_rig("rig.toml")
    np.testing.assert_allclose(rig.lags(), true.lags(), atol=0.02)
    np.testing.assert_allclose(rig.psf.sigma, true.psf.sigma, rtol=0.03)
    assert rig.noise == pytest.approx(true.noise, rel=0.05)
    assert Path("samples.png").read_bytes().startswith(b"\x89PNG")
    assert "cycles per pixel" in Path("mtf.svg").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("design-rig --lines 1", "at least 2 lines"),
        ("design-rig --spacing 0", "at least 1 pixel apart"),
        ("design-rig -o new.toml --plot samples.doc", "samples.doc"),
        ("calibrate", "--target"),
        ("calibrate --target chart.jpg", "chart.jpg"),
        ("calibrate blank.npy -o new.toml", "needs --rig"),
        ("calibrate blank.npy --rig rig.toml -o rig.toml", "would replace an input"),
        ("calibrate blank.npy", "no clean edge"),
        ("reconstruct blank.npy -o out.tif --rig tilt-2", "tilt-1.75"),
        ("reconstruct blank.npy -o out.tif --rig rig.toml --save-motion rig.toml", "would replace an input"),
    ],
)
def test_a_mistake_costs_one_line_and_writes_nothing(refusal, command, message):
    np.save("blank.npy", np.ones((4, 64, 64)))
    as_rig("tilt-1.75").save("rig.toml")
    assert message in refusal(command)
    assert sorted(path.name for path in Path().iterdir()) == ["blank.npy", "rig.toml"]


def test_without_matplotlib_the_error_says_what_to_install(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in refusal("design-rig --plot samples.png")


def test_a_scan_is_reconstructed_from_its_lines_or_one_buffer(run, refusal):
    scan = simulate_scan(demo_scene((480, 320)), speed=1.02)
    np.save("lines.npy", scan.frames)
    np.save("buffer.npy", scan.frames.swapaxes(0, 1).reshape(-1, scan.frames.shape[2]))
    np.save("reversed.npy", scan.frames[::-1])
    for name in ("lines", "buffer"):
        assert "of the rig's speed" in run(f"reconstruct {name}.npy --rig tilt-1.75 --method tv -o {name}-out.npy")
    np.testing.assert_array_equal(np.load("lines-out.npy"), np.load("buffer-out.npy"))
    run("reconstruct lines.npy --rig tilt-1.75 --method average -o average.npy")
    sharp, average = (psnr(np.load(name)[:100], scan.truth[:100]) for name in ("lines-out.npy", "average.npy"))
    assert sharp > average + 3
    assert "reverse order" in refusal("reconstruct reversed.npy --rig tilt-1.75 -o out.npy")
