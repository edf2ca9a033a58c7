"""Sends the launches that `record_launches` wrote down the real CUDA path, and prints a JSON report on each.

python -m tests.compile_for_gpu LAUNCHES
"""

import json
import pickle
import sys
from importlib import import_module
from pathlib import Path

from bench.gpu.offline import Offline
from mfsr.kernels.simulated import SimulatedArray

DEVICE = Offline()


def resolve(value):
    if isinstance(value, tuple) and value[:1] == ("function",):
        found = getattr(import_module(value[1]), value[2])
        return getattr(found, "body", found)
    return value


def placed(value):
    if isinstance(value, tuple):
        return tuple(map(placed, value))
    return SimulatedArray(value) if getattr(value, "ndim", 0) else value


def report(label, recipe):
    module, name, factory, args = recipe
    arguments = [resolve(value) for value in factory[1]] if factory else []
    kernel = getattr(import_module(module), factory[0] if factory else name)
    DEVICE.start(kernel(*arguments) if factory else kernel, 1, (1, 1), placed(args))
    compiled = DEVICE.compiled.pop()
    return {
        "name": label,
        "parts": [name, *(getattr(value, "__name__", "") for value in arguments)],
        "float64": compiled.ptx.count(".f64"),
    } | compiled.resources()


if __name__ == "__main__":
    recipes = pickle.loads(Path(sys.argv[1]).read_bytes())
    print(json.dumps([report(label, recipe) for label, recipe in recipes.items()], indent=1))
