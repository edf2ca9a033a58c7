"""The dot test of a linear operator and its adjoint."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..kernels.device import Array, select_device, to_host


def dot_test(
    forward: Callable[[Array], Array],
    adjoint: Callable[[Array], Array],
    shape: int | tuple[int, ...],
    *,
    dtype: DTypeLike = np.float64,
    device: str = "cpu",
    seed: Any = 0,
) -> float:
    """How far <A x, y> is from <x, A' y>, for a random x of `shape` and a random y, relative to their usual size.

    An exact adjoint gives rounding error: under 1e-12 in float64 and 2e-5 in float32. An unrelated one gives about 1.
    """
    rng, where = np.random.default_rng(seed), select_device(device)

    def applied(operator: Callable[[Array], Array], values: np.ndarray) -> np.ndarray:
        return to_host(operator(where.asarray(values.copy(), dtype))).astype(np.float64)  # it may work in place

    x = rng.standard_normal(shape).astype(dtype)
    image = applied(forward, x)
    y = rng.standard_normal(image.shape).astype(dtype)
    back = applied(adjoint, y)
    if back.shape != x.shape:
        raise ValueError(f"adjoint must give the shape that forward takes, {x.shape}, not {back.shape}")
    usual = max(np.linalg.norm(image), np.linalg.norm(back), np.finfo(np.float64).tiny)
    return float(abs(np.vdot(image, y) - np.vdot(x, back)) / usual)
