"""The speed benchmark's own logic, with nothing timed."""

import numpy as np
import pytest

from bench import speed
from mfsr import kernels

pytest.importorskip("pytest_benchmark")

from bench.timings.test_kernels import KERNELS, Inputs, our_call


@pytest.fixture(scope="module")
def inputs():
    return Inputs((2, 75, 90))


def test_every_public_kernel_is_timed():
    assert {task.partition(",")[0] for task in KERNELS} >= {name for name in kernels.__all__ if name.islower()}


@pytest.mark.parametrize("task", [task for task in KERNELS if "lanczos" not in task])
def test_a_check_passes_the_right_answer_and_fails_a_wrong_one(inputs, task):
    _, answer = our_call(task, inputs)
    wrong = [1.01 * part for part in answer] if isinstance(answer, list) else np.float32(1.01) * answer
    right, wrong = (KERNELS[task].check(found, *KERNELS[task].arguments(inputs)) for found in (answer, wrong))
    assert right < 1e-4 < wrong


def test_a_ratio_is_judged_against_the_fastest_peer_at_the_worst_size():
    def race(size, **seconds):
        entries = {"mfsr": 1.0, speed.ALONE: 0.1} | seconds
        return speed.Race("warp, cubic", size, {name: {"seconds": value} for name, value in entries.items()})

    (figure,) = speed._ratios([race("small", a=0.5), race("usual", a=9, b=4), race("large", a=1.5, b=7)])
    assert (figure.value, figure.met, figure.samples) == (1.5, False, [4, 1.5])
    assert "large" in figure.name
