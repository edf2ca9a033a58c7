"""``vb`` beside the paper's ALG1 in plain NumPy, on the same frames."""

import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

import mfsr
from mfsr.data_gen.scenes import demo_scene

from ..cameraman import BOX, mse, read_cameraman, simulate
from ..images import middle
from ..peers.alg1 import PeriodicModel, alg1
from ..report import Skipped


@pytest.fixture
def truth(request: pytest.FixtureRequest) -> np.ndarray:
    try:
        return read_cameraman(request.config.getoption("data"))
    except Skipped:
        return 255 * middle(demo_scene((1024, 1024)), 256).astype(np.float64)


def test_vb(benchmark: BenchmarkFixture, truth: np.ndarray) -> None:
    frames, motion = simulate(truth, 30)
    options = {"method": "vb", "motion": motion, "psf": BOX}
    result = benchmark.pedantic(mfsr.reconstruct, (frames, 2), options, rounds=10, warmup_rounds=1)
    benchmark.extra_info.update(label="vb", MSE=mse(result.image, truth))
    assert mse(result.image, truth) < truth.var() / 2


def test_plain_alg1(benchmark: BenchmarkFixture, truth: np.ndarray) -> None:
    frames, motion = simulate(truth, 30)
    model, rounds = PeriodicModel(motion, BOX, truth.shape), 3
    image = benchmark.pedantic(alg1, (frames, model), rounds=rounds)
    benchmark.extra_info.update(label="plain NumPy ALG1", MSE=mse(image, truth))
    benchmark.extra_info["applications of B'B"] = model.applications // rounds
    assert mse(image, truth) < truth.var() / 2
