"""`vb` beside the paper's ALG1 in plain NumPy, on the same frames."""

from functools import partial
from typing import Any

import numpy as np
import pytest

import mfsr
from mfsr.data_gen.scenes import demo_scene

from ..cameraman import BOX, mse, read_cameraman, simulate
from ..images import middle
from ..peers.alg1 import PeriodicModel, alg1
from ..report import Skipped
from ..speed import OURS
from .cases import Case, Measure, each


@pytest.fixture
def truth(request: pytest.FixtureRequest) -> np.ndarray:
    try:
        return read_cameraman(request.config.getoption("data"))
    except Skipped:
        return 255 * middle(demo_scene((1024, 1024)), 256).astype(np.float64)


@each(Case("vb on Cameraman", contender=contender) for contender in (OURS, "ALG1 in NumPy"))
def test_solver(case: Case, truth: np.ndarray, measure: Measure, note: dict[str, Any]) -> None:
    frames, motion = simulate(truth, 30)
    if case.contender == OURS:
        call = partial(mfsr.reconstruct, frames, 2, "vb", motion, BOX)
        call()
        image = measure(call).image
    else:
        image = measure(partial(alg1, frames, PeriodicModel(motion, BOX, truth.shape)))
    note["MSE"] = mse(image, truth)
    assert note["MSE"] < truth.var() / 2
