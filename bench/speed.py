"""Run the pytest-benchmark files in ``timings/`` and set their medians beside the targets."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .report import Figure, Rows, Section
from .settings import Settings

_TIMINGS = Path(__file__).parent / "timings"
_PROCESS_TARGETS = {"import mfsr": 0.5, "mfsr --help": 0.5, "mfsr demo, first run": 60, "mfsr demo, later runs": 8}


def solver(settings: Settings) -> Iterator[Section]:
    rows = _time("test_solver.py", settings)
    speed_up = rows["plain NumPy ALG1"]["median s"] / rows["vb"]["median s"]
    yield Section(
        "Solver speed: 8 frames of 128x128, x2, motion and PSF given",
        "The Cameraman protocol at 30 dB, or the same on the demo's scene where that image is absent.",
        rows,
        [Figure("vb's speed over the plain NumPy ALG1", speed_up, "x", at_least=20)],
    )


def startup(settings: Settings) -> Iterator[Section]:
    rows = _time("test_startup.py", settings)
    figures = [Figure(name, rows[name]["median s"], "s", at_most=most) for name, most in _PROCESS_TARGETS.items()]
    yield Section("Whole-process times", "The first run starts from an empty compilation cache.", figures=figures)


def kernels(settings: Settings) -> Iterator[Section]:
    rows: Rows = {}
    for name, row in _time("test_kernels.py", settings).items():
        case, library = name.rsplit(", ", 1)
        rows.setdefault(case, {})[library] = 1000 * row["median s"]
    yield Section(
        "Kernels on the CPU: median milliseconds",
        "float32. The warps are cubic, between an image and 8 frames of half its size; the blur has 21 taps.",
        rows,
    )


def _time(file: str, settings: Settings) -> Rows:
    """Each benchmark's median and extra figures, under the label that it gave itself."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "timings.json")
        options = [f"--data={settings.data}", f"--benchmark-json={output}", "--quiet", "--tb=short"]
        pytest = subprocess.run(
            [sys.executable, "-m", "pytest", _TIMINGS / file, *options], capture_output=True, text=True, check=False
        )
        if pytest.returncode:
            raise RuntimeError(f"{file} failed:\n{pytest.stdout}{pytest.stderr}")
        records = json.loads(output.read_text())["benchmarks"]
    return {r["extra_info"].pop("label"): {"median s": r["stats"]["median"], **r["extra_info"]} for r in records}
