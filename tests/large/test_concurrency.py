"""Whole reconstructions side by side, and from an installation that cannot be written to."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mfsr
from mfsr.kernels import threads

from ..bursts import burst
from ..conftest import ROOT

BLUR = (
    "import numpy as np; from mfsr import kernels; from mfsr.kernels import jit\n"
    "with jit.announce_compilation(lambda: print('compiling')): print(kernels.gaussian_blur(np.eye(9), 1)[0, 0])"
)


def in_tiles(path):
    return mfsr.reconstruct(path, psf=0.5, memory=0.0005, device="cpu").image


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_processes_get_what_one_call_does(tmp_path, monkeypatch):
    monkeypatch.setattr(threads, "THREADS", 2)
    monkeypatch.setattr(threads, "_jobs", None)
    paths = [tmp_path / f"{seed}.npy" for seed in range(3)]
    for seed, path in enumerate(paths):
        np.save(path, burst(384, frames=3, seed=seed).frames)
    expected = list(map(in_tiles, paths))
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(in_tiles, paths)), expected)
    for start in ("fork", "spawn"):
        with multiprocessing.get_context(start).Pool(2) as pool:
            np.testing.assert_allclose(pool.map_async(in_tiles, paths).get(120), expected, atol=1e-4)


def test_two_first_runs_from_a_read_only_install_fill_one_cache(tmp_path):
    install = tmp_path / "site"
    shutil.copytree(ROOT / "mfsr", install / "mfsr", ignore=shutil.ignore_patterns("__pycache__"))
    folders = [path for path in install.rglob("*") if path.is_dir()]
    # A file in the place of each __pycache__ keeps out even the superuser.
    for folder in folders:
        (folder / "__pycache__").touch()
    home = tmp_path / "home"
    environment = os.environ | {"MFSR_CACHE_DIR": str(tmp_path / "cache"), "XDG_CACHE_HOME": str(home)}
    home.touch()
    installed = set(install.rglob("*"))

    def run(_):
        command = [sys.executable, "-c", BLUR]
        return subprocess.run(command, cwd=install, env=environment, capture_output=True, check=True).stdout.split()

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(run, range(2))
    assert run(2) == first[-1:] == second[-1:]
    assert set(install.rglob("*")) == installed
