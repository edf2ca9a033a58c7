"""Preconditioned conjugate gradients."""

from collections.abc import Callable

from .. import kernels
from ..kernels.device import Array
from ..kernels.memory import recycling


@recycling()
def conjugate_gradients(
    apply: Callable[[Array], Array], precondition: Callable[[Array], Array], x: Array, residual: Array, steps: int
) -> None:
    """Take `steps` towards the solution of A x = b, in place. `residual` is b - A x, and is kept so.

    No scalar leaves the device, so the host never waits.
    """
    direction = precondition(residual)
    energy = kernels.dot(residual, direction)
    for step in range(1, steps + 1):
        product = apply(direction)
        kernels.cg_advance(x, residual, direction, product, energy, kernels.dot(direction, product))
        if step < steps:
            smoothed = precondition(residual)
            energy, before = kernels.dot(residual, smoothed), energy
            kernels.cg_turn(direction, smoothed, energy, before)
