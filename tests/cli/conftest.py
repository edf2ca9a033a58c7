import shlex

import numpy as np
import pytest
from scipy import ndimage

from mfsr.cli import main
from mfsr.data_gen.burst import simulate_burst
from mfsr.io import write_stack


@pytest.fixture(scope="session")
def burst():
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(224, 240)), 3)
    return simulate_burst(0.5 + 0.4 * texture / np.abs(texture).max(), frames=5, noise=1 / 255)


@pytest.fixture
def frames(burst, tmp_path, monkeypatch):
    """The burst in 16 bits, and as frames.tif in a working folder of the test's own."""
    monkeypatch.chdir(tmp_path)
    frames = (burst.frames * 65535).round().astype(np.uint16)
    write_stack("frames.tif", frames)
    return frames


@pytest.fixture
def run(capsys):
    """Run a command that must succeed, and give what it printed."""

    def run(command):
        status = main(shlex.split(command))
        printed = capsys.readouterr()
        assert status == 0, printed.err
        assert "\x1b" not in printed.out + printed.err
        return printed.out

    return run


@pytest.fixture
def refusal(capsys):
    """Run a command that must fail with one line, and give that line."""

    def refusal(command):
        status = main(shlex.split(command))
        printed = capsys.readouterr()
        assert status != 0
        assert printed.out == ""
        (line,) = printed.err.splitlines()
        return line

    return refusal
