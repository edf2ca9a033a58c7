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


def variation(settings: Settings) -> Iterator[Section]:
    rows = _time("test_variation.py", settings)
    peer = rows["PyProximal, their_operator"]["median s"]
    yield Section(
        "TV's speed, to within 0.1% of the least objective",
        "8 frames of the demo's scene, x2. PyProximal runs on PyLops's operator, and on ours.",
        rows,
        [Figure("TV's speed over PyLops with PyProximal", peer / rows["mfsr"]["median s"], "x", at_least=10)],
    )


def unrolled(settings: Settings) -> Iterator[Section]:
    rows = _time("test_unrolled.py", settings)
    kernel, peak = (rows[name]["GFLOP"] / rows[name]["median s"] for name in ("regulariser kernel", "FMA peak"))
    whole = rows["reconstruction, mfsr"]

    def best_peer(task: str, column: str) -> float:
        """The least of PyTorch's versions, over ours. NaN without PyTorch."""
        peers = [row[column] for name, row in rows.items() if name.startswith(f"{task}, PyTorch")]
        return min(peers, default=float("nan")) / rows[f"{task}, mfsr"][column]

    yield Section(
        "The type A network on the CPU",
        "A scan of 0.23 output megapixels; training on 4 patches of 80x80. GFLOP counts filters alone.",
        rows,
        [
            Figure("type A, per output megapixel", whole["median s"] / whole["megapixels"], "s", at_most=0.5),
            Figure("type A's speed over the best PyTorch", best_peer("reconstruction", "median s"), "x", at_least=8),
            Figure("FMA peak", peak, "GFLOP/s"),
            Figure("regulariser kernel's share of the FMA peak", 100 * kernel / peak, "%", at_least=65),
            Figure("training step's speed over the best PyTorch", best_peer("training", "median s"), "x", at_least=5),
            Figure("PyTorch's memory over the training step's", best_peer("training", "MB"), "x", at_least=2),
        ],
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
