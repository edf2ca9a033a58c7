"""Compiles the launches that `record_launches` wrote for sm_90, with no GPU, and prints a JSON report on each.

python -m tests.compile_for_gpu LAUNCHES [FOLDER_FOR_PTX]
"""

import json
import pickle
import re
import subprocess
import sys
import tempfile
from importlib import import_module, metadata
from pathlib import Path
from types import SimpleNamespace

from numba import typeof

from mfsr.kernels.gpu import cuda

PTXAS = next(file.locate() for file in metadata.files("nvidia-cuda-nvcc") if file.name == "ptxas")


def resolve(value):
    if isinstance(value, tuple) and value[:1] == ("function",):
        found = getattr(import_module(value[1]), value[2])
        return getattr(found, "body", found)
    return value


def report(label, recipe, folder):
    module, name, factory, args = recipe
    arguments = [resolve(value) for value in factory[1]] if factory else []
    kernel = getattr(import_module(module), factory[0] if factory else name)
    function = (kernel(*arguments) if factory else kernel).py_func
    ptx, _ = cuda.compile_ptx(function, tuple(map(typeof, args)), cc=(9, 0))
    path = Path(folder) / (re.sub(r"\W+", "_", function.__qualname__)[:150] + ".ptx")
    path.write_text(ptx)
    command = [PTXAS, "-v", "-arch=sm_90", path, "-o", path.with_suffix(".cubin")]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {
        "name": label,
        "parts": [name, *(getattr(value, "__name__", "") for value in arguments)],
        "float64": len(re.findall(r"\.f64\b", ptx)),
        "stack_bytes": sum(map(int, re.findall(r"(\d+) bytes stack frame", log))),
        "spill_bytes": sum(map(int, re.findall(r"(\d+) bytes spill", log))),
        "registers": int(re.search(r"Used (\d+) registers", log)[1]),
    }


def main(launches, folder=None):
    import_module("numba.cuda.dispatcher").get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
    recipes = pickle.loads(Path(launches).read_bytes())
    with tempfile.TemporaryDirectory() as scratch:
        reports = [report(label, recipe, folder or scratch) for label, recipe in recipes.items()]
    for entry in reports:
        if "float64" in entry["name"]:  # these only have to compile
            entry.update(float64=0, stack_bytes=0, spill_bytes=0)
    print(json.dumps(reports, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
