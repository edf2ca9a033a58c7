"""The CUDA path with no GPU: the device tests again in the simulator, and every kernel compiled for an H100."""

import json
import re
from importlib.util import find_spec

import pytest

from .conftest import ROOT

pytestmark = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs numba-cuda")


def test_every_kernel_runs_in_the_simulator_and_compiles_cleanly_for_sm_90(python, tmp_path):
    launches = tmp_path / "launches.pickle"
    options = ["-q", "-x", "-p", "tests.record_launches", "-p", "no:cacheprovider", "-m", "device and not large"]
    python("-m", "pytest", *options, NUMBA_ENABLE_CUDASIM=1, LAUNCHES=launches)
    reports = json.loads(python("-m", "tests.compile_for_gpu", launches, NUMBA_ENABLE_CUDASIM=0))

    source = "".join(path.read_text() for path in (ROOT / "kernels").rglob("*.py"))
    written = set(re.findall(r"@(?:cuda_kernel|pointwise\(.*\))\s+def (\w+)", source))
    assert written - {name for report in reports for name in report["parts"]} == set()
    faults = {r["name"]: r for r in reports if r["float64"] or r["stack_bytes"] or r["spill_bytes"]}
    assert faults == {}
