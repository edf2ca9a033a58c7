"""The stages of `python -m bench.gpu`, and the jobs in each."""

import os
import re
import shutil
import sys
from pathlib import Path

from .jobs import ROOT, Job

# Each stage's share of the time.
STAGES = {"machine": 15, "tests": 120, "sanitizer": 70, "speed": 190, "sweep": 70, "code": 60}
USUAL = ["machine", "tests", "sanitizer", "speed", "sweep"]

_TARGETS = ("bandwidth", "warp", "vb", "learned", "alg2", "large", "network", "training")
_BLOCKS = ("4x32", "8x32", "16x32", "4x64")


def jobs_of(stage: str, device: str, quick: bool) -> list[Job]:
    def measure(what: str, *options: str) -> list[str]:
        return [sys.executable, "-m", "bench.gpu.measure", what, f"--device={device}", *["--quick"] * quick, *options]

    def pytest(file: str, small: bool) -> list[str]:
        chosen = ["-m", "device and not large" if small else "device", "-k", device]
        return [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *chosen, file]

    def sweep(block: str, alone: bool) -> Job:
        # Block shapes are compiled in, and are no part of a cached kernel's name.
        cache = (("MFSR_CACHE_DIR", str(Path(os.environ["MFSR_CACHE_DIR"], block))),) if device == "cuda" else ()
        command = measure("kernels" if alone else "compile", f"--block={block}")
        return Job(f"sweep/{block}/{'time' if alone else 'compile'}", command, alone, cache)

    match stage:
        case "machine":
            return [Job(stage, measure(stage))]
        case "tests":
            return [
                Job(file.removesuffix(".py"), pytest(file, quick), may_be_empty=quick)
                for file in _device_tests("tests")
            ]
        case "sanitizer":
            return [
                Job(f"sanitizer/{tool}/{Path(file).stem}", _sanitized(tool, pytest(file, True), device))
                for file in _device_tests("tests/kernels")
                for tool in ("memcheck", "racecheck")
            ]
        case "speed":
            return [Job(f"speed/{target}", measure(target), alone=True) for target in _TARGETS]
        case "sweep":
            blocks = [sweep(block, alone) for alone in (False, True) for block in _BLOCKS]
            return [*blocks, Job("sweep/tiles", measure("tiles"), alone=True)]
        case _:
            return [Job(stage, [sys.executable, "-m", "bench.gpu.machine_code"])]


def _device_tests(folder: str) -> list[str]:
    """The files that have a test which takes `device`."""
    paths = sorted((ROOT / folder).rglob("test_*.py"))
    return [
        path.relative_to(ROOT).as_posix()
        for path in paths
        if re.search(r"def test\w*\([^)]*\bdevice\b", path.read_text())
    ]


def _sanitized(tool: str, pytest: list[str], device: str) -> list[str]:
    program = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    # The libraries probe the driver with calls that are meant to fail.
    options = [f"--tool={tool}", "--error-exitcode=9", "--report-api-errors=no", "--print-limit=10"]
    return [program, *options, *pytest, "-p", "bench.gpu.exact_memory"] if device == "cuda" else pytest
