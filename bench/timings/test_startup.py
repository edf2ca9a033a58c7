"""Whole processes, from start to exit."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import tifffile

from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.dataset import generate_dataset
from mfsr.data_gen.scenes import demo_scene
from mfsr.data_gen.target import calibration_target

from .cases import Case, Measure, each

_PROGRAMS = {"mfsr": str(Path(sysconfig.get_path("scripts"), "mfsr")), "python": sys.executable}
_FIRST_RUN = ", first run"
_QUICK = {
    "import mfsr": "python -c __import__('mfsr')",
    "mfsr --help": "mfsr --help",
    "mfsr reconstruct": "mfsr reconstruct frames.tif -o sharp.png",
}
_COMMANDS = _QUICK | {
    "mfsr reconstruct" + _FIRST_RUN: _QUICK["mfsr reconstruct"],
    "mfsr demo": "mfsr demo",
    "mfsr demo" + _FIRST_RUN: "mfsr demo",
    "mfsr batch": "mfsr batch frames.tif -o {new}",
    "mfsr register": "mfsr register frames.tif",
    "mfsr design-rig": "mfsr design-rig",
    "mfsr calibrate": "mfsr calibrate chart.tif",
    "mfsr info": "mfsr info",
    "mfsr.data_gen, 32 samples": "python -m mfsr.data_gen -o {new}.h5 --samples 32 --size 48",
    "mfsr.train, 4 steps": "python -m mfsr.train data.h5 -o {new}.h5 --iterations 4 --batch 4",
    "mfsr.evaluate, 2 samples": "python -m mfsr.evaluate data.h5 -o {new} --method linescan-a",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The inputs: among them a burst of 8 frames of 128x128."""
    folder = tmp_path_factory.mktemp("commands")
    burst = simulate_burst(demo_scene((560, 560)), frame_shape=(128, 128))
    chart = simulate_burst(calibration_target(256), frames=1).frames[0]
    for name, pixels in (("frames", burst.frames), ("chart", chart)):
        tifffile.imwrite(folder / f"{name}.tif", np.uint16(60000 * pixels.clip(0, 1)), photometric="minisblack")
    generate_dataset(folder / "data.h5", samples=8, size=48, splits=(2, 1, 1))
    return folder


@each(Case(task, slow=task not in _QUICK) for task in _COMMANDS)
def test_command(case: Case, folder: Path, tmp_path: Path, measure: Measure) -> None:
    first, outputs = case.task.endswith(_FIRST_RUN), (tmp_path / str(number) for number in range(1000))
    environment = os.environ | ({"MFSR_CACHE_DIR": str(tmp_path)} if first else {})

    def run() -> str:
        new = next(outputs)
        program, *arguments = (word.format(new=new) for word in _COMMANDS[case.task].split())
        process = subprocess.run(
            [_PROGRAMS[program], *arguments], cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
        assert process.returncode == 0, process.stderr
        return process.stderr

    assert ("compil" in measure(run, once=first).lower()) == first
