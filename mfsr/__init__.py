"""Multi-frame super-resolution: several shifted low-resolution frames in, one sharper image out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import autograd as autograd
    from . import kernels
    from .batch import reconstruct_batch
    from .imaging.adjoint import dot_test
    from .imaging.linescan import LineScanRig
    from .imaging.model import ImagingModel
    from .imaging.xy import motion_from_xy, motion_to_xy
    from .io import read_frames
    from .methods.unrolled import BurstNetwork, UnrolledNetwork
    from .methods.vb import VBSolver
    from .reconstruction import reconstruct, reconstruct_to_file, register
    from .result import Result
    from .streaming import reconstruct_stream
    from .training import Trainer

__all__ = [
    "BurstNetwork",
    "ImagingModel",
    "LineScanRig",
    "Result",
    "Trainer",
    "UnrolledNetwork",
    "VBSolver",
    "dot_test",
    "kernels",
    "motion_from_xy",
    "motion_to_xy",
    "read_frames",
    "reconstruct",
    "reconstruct_batch",
    "reconstruct_stream",
    "reconstruct_to_file",
    "register",
]

# Loaded on first use, so that `import mfsr` and `mfsr --help` do not wait for Numba.
_HOMES = {
    "BurstNetwork": "methods.unrolled",
    "ImagingModel": "imaging.model",
    "LineScanRig": "imaging.linescan",
    "Result": "result",
    "Trainer": "training",
    "UnrolledNetwork": "methods.unrolled",
    "VBSolver": "methods.vb",
    "dot_test": "imaging.adjoint",
    "motion_from_xy": "imaging.xy",
    "motion_to_xy": "imaging.xy",
    "read_frames": "io",
    "reconstruct": "reconstruction",
    "reconstruct_batch": "batch",
    "reconstruct_stream": "streaming",
    "reconstruct_to_file": "reconstruction",
    "register": "reconstruction",
}


def __getattr__(name: str) -> Any:
    if name in ("autograd", "io", "kernels"):
        return import_module(f".{name}", __name__)
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
