import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import config

from mfsr.kernels.device import select_device, why_no_cuda

ROOT = Path(__file__).parents[1]


def pytest_generate_tests(metafunc):
    """A test that takes `device` runs on the CPU and on any GPU; under the simulator, on the simulator alone."""
    if "device" in metafunc.fixturenames:
        names = ["cuda"] if config.ENABLE_CUDASIM else ["cpu"] if why_no_cuda() else ["cpu", "cuda"]
        metafunc.parametrize("device", [pytest.param(select_device(n), id=n, marks=pytest.mark.device) for n in names])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the evaluation data in ../shared/data")
    return folder


@pytest.fixture
def python(monkeypatch):
    """Runs Python in a process of its own, with extra environment variables, and returns what it printed."""

    def run(*args, **environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        done = subprocess.run([sys.executable, *args], cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-6000:]
        return done.stdout

    return run
