"""Whole processes, from start to exit."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

_MFSR = str(Path(sysconfig.get_path("scripts"), "mfsr"))


@pytest.mark.parametrize(
    ("label", "command", "warmup_rounds", "rounds"),
    [
        ("import mfsr", [sys.executable, "-c", "import mfsr"], 1, 7),
        ("mfsr --help", [_MFSR, "--help"], 1, 7),
        ("mfsr demo, first run", [_MFSR, "demo"], 0, 1),
        ("mfsr demo, later runs", [_MFSR, "demo"], 1, 3),
    ],
)
def test_process(
    benchmark: BenchmarkFixture,
    tmp_path_factory: pytest.TempPathFactory,
    label: str,
    command: list[str],
    warmup_rounds: int,
    rounds: int,
) -> None:
    """The cases share one compilation cache, which is empty until the demo first runs."""
    folder = tmp_path_factory.getbasetemp()
    options = {"cwd": folder, "env": os.environ | {"MFSR_CACHE_DIR": str(folder / "cache")}, "capture_output": True}
    process = benchmark.pedantic(subprocess.run, (command,), options, rounds=rounds, warmup_rounds=warmup_rounds)
    benchmark.extra_info["label"] = label
    assert process.returncode == 0, process.stderr.decode()
