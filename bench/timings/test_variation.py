"""TV and TGV beside PyLops with PyProximal, each run until its objective is within 0.1% of the minimum."""

from contextlib import suppress
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np

from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.scenes import demo_scene
from mfsr.methods.variation import VariationSolver

from ..peers import proximal
from ..peers.tv import TVProblem
from ..speed import OURS
from .cases import Case, Measure, each

_WEIGHT = 1e-3
_ORDERS = {"TV": 1, "TGV": 2}
_OPERATORS = {"PyProximal": proximal.their_operator, "(PyProximal on our operator)": proximal.our_operator}


class _Reached(Exception):
    pass


@cache
def _problem() -> TVProblem:
    burst = simulate_burst(demo_scene((560, 560)))
    return TVProblem(burst.frames[None], burst.motion, burst.truth.shape, 1.0)


@cache
def _goal(order: int) -> float:
    return 1.001 * _cost(_solve(order, 1e-6))


def _cost(planes: np.ndarray) -> float:
    return proximal.objective(_problem(), _WEIGHT, planes)


def _solve(order: int, tolerance: float) -> np.ndarray:
    solver = VariationSolver(_problem().model, order, weight=_WEIGHT, tolerance=tolerance)
    return np.concatenate([solver.solve(_problem().frames, None, 0.0, _problem().image), solver.slope])


@each(
    [
        *(Case("TV", contender=name) for name in (OURS, *_OPERATORS)),
        *(Case("TGV", "usual", name, True) for name in (OURS, "PyProximal")),
    ]
)
def test_variation(case: Case, measure: Measure, note: dict[str, Any]) -> None:
    order, goal = _ORDERS[case.task], _goal(_ORDERS[case.task])
    if case.contender == OURS:
        calls = (partial(_solve, order, 2e-3 * 0.9**step) for step in count())
        call = next(call for call in calls if _cost(call()) <= goal)
    else:
        solve = proximal.primal_dual(_problem(), _OPERATORS[case.contender](_problem().model), _WEIGHT, order)
        iterations = count(1)

        def watch(planes: np.ndarray) -> None:
            note["iterations"] = next(iterations)
            if _cost(planes) <= goal:
                raise _Reached

        with suppress(_Reached):
            solve(3000, watch)
        call = partial(solve, note["iterations"])
    note["objective"] = _cost(measure(call, once=case.slow and case.contender != OURS))
    assert note["objective"] <= goal
