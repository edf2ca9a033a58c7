"""The choice of cases, and the clock."""

import ctypes
import platform
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from mfsr.kernels import threads

from ..settings import DEFAULT_DATA
from ..speed import ALONE
from .cases import DEVICE, SHAPES, Case, Measure

_SECONDS, _SHORTEST_ROUND, _TOO_LONG_TO_REPEAT = 0.15, 2e-4, 0.5


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--data", type=Path, default=DEFAULT_DATA, help="the folder that holds classic/")
    parser.addoption("--quick", action="store_true", help="only the usual and tiny sizes, and nothing that is slow")
    parser.addoption("--only", action="append", default=[], help="a size, or a part of a task's name")


def pytest_collection_modifyitems(config: pytest.Config, items: list[Any]) -> None:
    names, quick = set(config.getoption("only")), config.getoption("quick")
    sizes, tasks = names & set(SHAPES) or ({"tiny", "usual"} if quick else set(SHAPES)), names - set(SHAPES) or {""}

    def wanted(case: Case) -> bool:
        return case.size in sizes and any(task in case.task for task in tasks) and not (quick and case.slow)

    ceilings = [item for item in items if item.get_closest_marker("ceiling")]
    chosen = [item for item in items if item not in ceilings and wanted(item.callspec.params["case"])]
    items[:] = chosen and ceilings + chosen


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "ceiling: a limit of the machine, which is measured beside whatever is chosen")
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory. Else the peers spend most of their time on page faults, as their temporaries come and go.
        trim_threshold, most_mappings = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(most_mappings, 0)


@pytest.fixture
def measure(benchmark: BenchmarkFixture, case: Case) -> Measure:
    """`measure(call)` times a call and returns its result.

    A first, untimed call shows how many fit in `_SECONDS`: so make a quick call beforehand if that might compile. With
    `once` there is only the timed call.
    """

    def run(call: Callable[[], Any], once: bool = False) -> Any:
        benchmark.extra_info.update(task=case.task, size=case.size, contender=case.contender, device=DEVICE.description)
        timed = partial(threads.limited, 1, call) if case.contender == ALONE else call
        timed = timed if DEVICE.name == "cpu" else partial(_finished, timed)
        seconds = _TOO_LONG_TO_REPEAT if once else timeit.timeit(timed, number=1)
        repeats = max(1, int(_SHORTEST_ROUND / seconds))
        rounds = (
            1 if seconds >= _TOO_LONG_TO_REPEAT else max(3 if seconds > 0.1 else 7, int(_SECONDS / seconds / repeats))
        )
        return benchmark.pedantic(timed, rounds=rounds, iterations=repeats)

    return run


@pytest.fixture
def note(benchmark: BenchmarkFixture) -> dict[str, Any]:
    """What else a case has found, for the report."""
    return benchmark.extra_info


def _finished(call: Callable[[], Any]) -> Any:
    """The result of `call`, once the device has caught up with it."""
    result = call()
    DEVICE.to_host(DEVICE.empty((1,)))
    return result
