"""TV beside PyLops and PyProximal, each run until its objective is within 0.1% of the minimum."""

from itertools import count
from typing import Any

import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.scenes import demo_scene
from mfsr.methods.variation import VariationSolver

from ..peers.proximal import objective, our_operator, proximal_tv, their_operator
from ..peers.tv import TVProblem

_WEIGHT = 1e-3


@pytest.fixture(scope="module")
def problem() -> TVProblem:
    burst = simulate_burst(demo_scene((560, 560)))
    return TVProblem(burst.frames[None], burst.motion, burst.truth.shape, 1.0)


@pytest.fixture(scope="module")
def goal(problem: TVProblem) -> float:
    return 1.001 * objective(problem, _WEIGHT, _solve(problem, 2e-6))


def _solve(problem: TVProblem, tolerance: float) -> np.ndarray:
    solver = VariationSolver(problem.model, weight=_WEIGHT, tolerance=tolerance)
    return solver.solve(problem.frames, None, 0.0, problem.image)


def test_ours(benchmark: BenchmarkFixture, problem: TVProblem, goal: float) -> None:
    tolerances = (2e-3 * 0.8**step for step in count())
    tolerance = next(each for each in tolerances if objective(problem, _WEIGHT, _solve(problem, each)) <= goal)
    image = benchmark.pedantic(_solve, (problem, tolerance), rounds=5)
    benchmark.extra_info.update(label="mfsr", objective=objective(problem, _WEIGHT, image))
    assert benchmark.extra_info["objective"] <= goal


@pytest.mark.parametrize("operator", [their_operator, our_operator])
def test_pyproximal(benchmark: BenchmarkFixture, problem: TVProblem, goal: float, operator: Any) -> None:
    forward = operator(problem)
    costs: list[float] = []
    proximal_tv(problem, forward, _WEIGHT, 300, lambda image: costs.append(objective(problem, _WEIGHT, image)))
    iterations = 1 + next(number for number, cost in enumerate(costs) if cost <= goal)
    image = benchmark.pedantic(proximal_tv, (problem, forward, _WEIGHT, iterations), rounds=3)
    benchmark.extra_info.update(label=f"PyProximal, {operator.__name__}", objective=objective(problem, _WEIGHT, image))
    assert benchmark.extra_info["objective"] <= goal
