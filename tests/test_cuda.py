"""The CUDA path with no GPU: in the simulator, with arrays as strict as CuPy's, and compiled for an H100."""

import json
import re
from importlib.util import find_spec

import pytest

from .conftest import ROOT

pytestmark = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs numba-cuda")

PYTEST = ["-m", "pytest", "-q", "-x", "--tb=short", "-p", "no:cacheprovider"]

NEIGHBOURS = """
import numpy as np
from mfsr.kernels.gpu import CUDA, cuda, cuda_kernel, launch

@cuda_kernel
def pass_on(tiles, out):
    held, x = cuda.shared.array(4, np.float32), cuda.threadIdx.x
    held[x] = cuda.blockIdx.x + 1
    {barrier}
    out[cuda.blockIdx.x, x] = held[max(x - 1, 0)]

out = CUDA.empty((2, 4))
launch(pass_on, (2, 1, 4), out, block=(1, 4))
print(CUDA.to_host(out).tolist() == [[1] * 4, [2] * 4])
"""


def test_every_kernel_runs_in_the_simulator_and_compiles_cleanly_for_sm_90(python, tmp_path):
    launches = tmp_path / "launches.pickle"
    recording = ["-p", "tests.record_launches", "-m", "device and not large", "--ignore=tests/bench"]
    python(*PYTEST, *recording, NUMBA_ENABLE_CUDASIM=1, LAUNCHES=launches)
    reports = json.loads(python("-m", "tests.compile_for_gpu", launches, NUMBA_ENABLE_CUDASIM=0))

    source = "".join(path.read_text() for path in (ROOT / "kernels").rglob("*.py"))
    written = set(re.findall(r"@(?:cuda_kernel|pointwise\(.*\))\s+def (\w+)", source))
    assert written - {name for report in reports for name in report["parts"]} == set()
    tuned = [report for report in reports if "float64" not in report["name"]]
    assert [report for report in tuned if report["float64"] or report["STACK"] or report["LOCAL"]] == []


def test_whole_reconstructions_ask_nothing_of_arrays_that_cupy_lacks(python):
    files = ["tests/test_devices.py", "tests/test_gpu_arrays.py", "tests/test_reconstruct.py"]
    python(*PYTEST, "-p", "tests.strict_cpu", "-m", "device", "-k", "cuda", *files)


@pytest.mark.parametrize("barrier", ["cuda.syncthreads()", ""])
def test_the_simulator_shows_a_missing_barrier(python, barrier):
    assert python("-c", NEIGHBOURS.format(barrier=barrier), NUMBA_ENABLE_CUDASIM=1).strip() == str(bool(barrier))


def test_the_gpu_command_runs_what_it_is_asked_and_goes_on_after_a_failure(python, tmp_path):
    report = tmp_path / "report.md"
    parts = ["tests/kernels/test_pointwise", "speed/bandwidth"]
    command = ["-m", "bench.gpu", "--quick", f"--report={report}"]
    python(*command, *parts, "tests/test_gpu_arrays", NUMBA_ENABLE_CUDASIM=1)
    assert re.search(r"no quick test.*\d+ passed.*rbf, % of copy bandwidth", report.read_text(), re.DOTALL)
    with pytest.raises(AssertionError, match="2 of 2 jobs failed"):
        python(*command, *parts, "--seconds=0")
