"""What should not happen once a solver is under way: compiling for a new size, and allocating in its loop."""

import tracemalloc
from functools import partial
from itertools import product
from statistics import median
from typing import Any

import numpy as np
import pytest
from numba.core import event

import mfsr
from mfsr import kernels
from mfsr.kernels import variation
from mfsr.methods.problem import METHODS

from ..speed import ALLOCATION, RECOMPILATION
from .bursts import burst
from .cases import DEVICE, Case, Measure, each

# For each kind of loop, a kernel that it calls once in an iteration.
_LOOPS = {"vb": (kernels, "cg_advance"), "tv": (variation, "descend_image"), "tgv": (variation, "descend_image")}


@each([Case(RECOMPILATION)])
def test_new_sizes(measure: Measure, note: dict[str, Any]) -> None:
    """Numba takes its compiler's lock to compile a kernel, and also to load one from the cache."""
    frames = burst("usual").frames

    def every_method(*shapes: tuple[int, int]) -> None:
        for (rows, cols), method in product(shapes, METHODS):
            mfsr.reconstruct(frames[:, :rows, :cols], method=method)

    every_method((96, 96))
    mfsr.register(np.where(frames == frames.max(), 100, frames))  # a spike takes a kernel of its own, at any size
    with event.install_recorder("numba:compiler_lock") as recorder:
        measure(partial(every_method, (37, 51), (128, 64), (201, 247)), once=True)
    note["count"] = len(recorder.buffer) // 2


@each(Case(f"{ALLOCATION}, {method}") for method in _LOOPS)
@pytest.mark.skipif(DEVICE.name != "cpu", reason="it follows NumPy's memory")
def test_allocation(case: Case, monkeypatch: pytest.MonkeyPatch, measure: Measure, note: dict[str, Any]) -> None:
    """How far memory rises above its least within a usual iteration, in images."""
    shot, method = burst("usual"), case.task.rpartition(" ")[2]
    kernel, rises = getattr(*_LOOPS[method]), []

    def watched(*args: Any, **options: Any) -> Any:
        now, peak = tracemalloc.get_traced_memory()
        rises.append(peak - now)
        tracemalloc.reset_peak()
        return kernel(*args, **options)

    monkeypatch.setattr(*_LOOPS[method], watched)
    tracemalloc.start()
    try:
        measure(partial(mfsr.reconstruct, shot.frames, 2, method, shot.motion, shot.psf), once=True)
    finally:
        tracemalloc.stop()
    note["images"] = median(rises) / (shot.truth.size * np.float32().itemsize)
