"""What is timed, at which sizes, and by whom."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import pytest

from mfsr.kernels import threads
from mfsr.kernels.device import select_device

from ..speed import ALONE, OURS

DEVICE = select_device()
# The image's, of which frames are half. Colour is planar.
SHAPES: dict[str, Any] = {
    "tiny": (8, 8),
    "small": (64, 64),
    "usual": (512, 512),
    "odd": (381, 707),
    "colour": (3, 512, 512),
    "large": (4096, 4096),
}
SIZES = tuple(SHAPES)[1:]

Measure = Callable[..., Any]


class Case(NamedTuple):
    """One contender at one task. The quick run leaves out what is `slow`."""

    task: str
    size: str = "usual"
    contender: str = OURS
    slow: bool = False


def each(cases: Iterable[Case]) -> Any:
    """Run the decorated test on each `case`."""
    return pytest.mark.parametrize("case", list(cases), ids=lambda case: "/".join(case[:3]))


def ours(task: str, size: str) -> list[Case]:
    """Our case, and on small and large inputs the same on one thread."""
    scales = size in ("small", "large") and threads.THREADS > 1 and DEVICE.name == "cpu"
    return [Case(task, size), *[Case(task, size, ALONE)] * scales]


@cache
def peer(module: str) -> ModuleType | None:
    """A module of `bench.peers`, or None if its library is not installed."""
    try:
        return import_module(f"..peers.{module}", __package__)
    except ModuleNotFoundError:
        return None


def offering(function: str, modules: Mapping[str, str]) -> list[str]:
    """The names of the peers whose module has `function`."""
    return [name for name, module in modules.items() if hasattr(peer(module), function)]
