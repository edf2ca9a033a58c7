"""What the machine can do at best."""

from functools import partial
from typing import Any

import numpy as np
import pytest

from mfsr.kernels import lanes, threads
from mfsr.kernels.device import CPU
from mfsr.kernels.jit import cpu_kernel

from ..speed import COPY, PEAK
from .cases import DEVICE, SHAPES, Case, Measure, each

pytestmark = pytest.mark.ceiling

_CHAINS, _ROUNDS = 12, 5_000_000


@each([Case(COPY, "large")])
def test_copy(measure: Measure, note: dict[str, Any]) -> None:
    source, target = DEVICE.full(SHAPES["large"], 1), DEVICE.full(SHAPES["large"], 0)

    def copy(start: int, stop: int) -> None:
        target[start:stop] = source[start:stop]

    measure(partial(threads.run, copy, len(source), 1e9 if DEVICE is CPU else 0))
    note["GB"] = 2e-9 * source.nbytes
    assert target.all()


@each([Case(PEAK)])
@pytest.mark.skipif(DEVICE is not CPU, reason="it is the CPU's")
def test_peak(measure: Measure, note: dict[str, Any]) -> None:
    values = np.full((threads.THREADS, 2 * lanes.LANES + 1), 0.5, np.float32)
    call = partial(threads.run, _multiply_and_add, len(values), 1e9, values)
    call()
    assert values[:, -1] == pytest.approx(_CHAINS * lanes.LANES)
    measure(call)
    note["GFLOP"] = 2e-9 * len(values) * _ROUNDS * _CHAINS * lanes.LANES


@cpu_kernel
def _multiply_and_add(start: int, stop: int, values: Any) -> None:
    """Independent chains of FMAs in registers: as many as a core can do."""
    for share in range(start, stop):
        x, y = lanes.load(values[share], 0, lanes.LANES), lanes.load(values[share], lanes.LANES, lanes.LANES)
        a, b, c, d, e, f, g, h, i, j, k, m = x, x + 1, x + 2, x + 3, x + 4, x + 5, y, y + 1, y + 2, y + 3, y + 4, y + 5
        for _ in range(_ROUNDS):
            a, b, c, d, e, f = a * x + y, b * x + y, c * x + y, d * x + y, e * x + y, f * x + y
            g, h, i, j, k, m = g * x + y, h * x + y, i * x + y, j * x + y, k * x + y, m * x + y
        values[share, -1] = lanes.total(a + b + c + d + e + f + g + h + i + j + k + m)
