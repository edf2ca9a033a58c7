import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mfsr.io import save_motion


def test_help_loads_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "mfsr", "--help"], capture_output=True, text=True)
    assert done.returncode == 0
    assert all(command in done.stdout for command in ("reconstruct", "register", "demo", "info"))
    imported = {line.rsplit("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "scipy", "numpy"}


def test_no_arguments_show_the_help(run):
    assert run("") == run("--help")
    assert "--frames A:B[:STEP]" in run("reconstruct -h")


def test_info(run):
    printed = run("info")
    assert f"numpy {np.__version__}" in printed
    assert ("No CUDA:" in printed) == ("CPU" in printed.split("Device:")[1].splitlines()[0])


def test_damaged_file_costs_one_line(frames):
    Path("frames.tif").write_bytes(Path("frames.tif").read_bytes()[:5000])
    command = [sys.executable, "-m", "mfsr", "reconstruct", "frames.tif", "-o", "out.png"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "mfsr: error: frames.tif: cannot be read: the file is cut short\n")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("reconstruct frames.tif", "--output"),
        ("reconstruct '[red]gone.tif' -o out.png", "[red]gone.tif"),
        ("reconstruct frames.tif -o frames.tif", "would replace an input"),
        ("reconstruct frames.tif -o mask.npy --mask mask.npy", "would replace an input"),
        ("reconstruct frames.tif -o out.tif --std out.tif", "two outputs"),
        ("reconstruct frames.tif -o gone/out.png", "no folder"),
        ("reconstruct frames.tif -o out.jpg", "cannot write"),
        ("reconstruct floats.npy -o out.png", "PNG holds only"),
        ("reconstruct frames.tif -o out.png --std std.png", "std.png: PNG holds only"),
        ("reconstruct frames.tif -o out.png --motion motion.json --scale 2", "for scale 3"),
        ("reconstruct frames.tif -o out.png --scale two", "--scale"),
        ("reconstruct frames.tif -o out.png --psf 1,2,3", "ROW,COL"),
        ("reconstruct frames.tif -o out.png --region 1,2", "TOP,LEFT,HEIGHT,WIDTH"),
        ("reconstruct frames.tif -o out.png --frames 5", "A:B"),
        ("reconstruct frames.tif -o out.png --frames ::0", "step"),
        ("reconstruct colour.npy -o out.tif", "--layout HWC"),
        ("register frames.tif -o frames.tif", "would replace an input"),
        ("register frames.tif --mask mask.npy", "mask.npy: the masks have shape"),
        ("demo -o frames.tif", "frames.tif"),
        ("sharpen", "sharpen"),
    ],
)
def test_mistake_is_found_before_the_work(frames, refusal, command, message):
    np.save("floats.npy", frames / 65535)
    np.save("colour.npy", np.zeros((9, 9, 3)))
    np.save("mask.npy", np.ones((9, 9)))
    save_motion("motion.json", np.ones((5, 2, 3)), 3)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in refusal(command)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
