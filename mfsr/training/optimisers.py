"""The optimisers. Each makes one update and returns new parameters and memory, leaving the old ones as they were."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from ..kernels.device import Array, Device, device_of, to_host
from ..methods.unrolled.base import Parameters
from ..methods.unrolled.initial import cosines

Gradient = Callable[[Parameters], Parameters]

_MOMENTUM, _MEMORY, _TINY = 0.9, 0.99, 1e-20
_CAP, _LEAST_SIZE = 1.2, 1e-4
_AXES_EVERY = 20  # updates


class Space(NamedTuple):
    """About how far one update may move each parameter, and how gradients and parameters are kept admissible."""

    rates: dict[str, float]
    tangent: Callable[[Parameters, Parameters], Parameters] = lambda theta, slopes: slopes
    project: Callable[[Parameters], Parameters] = lambda theta: theta


class Clock(NamedTuple):
    """The update's number and its epoch, both from 1, and the factor on all step sizes."""

    iteration: int
    epoch: int
    rate: float


def adam(
    theta: Parameters, memory: Parameters, gradient: Gradient, clock: Clock, space: Space
) -> tuple[Parameters, Parameters]:
    """Projected Adam. Filters take their steps in the DCT basis, in which their gradient's terms are least coupled."""
    moved: Parameters = {}
    kept: Parameters = {}
    for name, slope in _capped(space.tangent(theta, gradient(theta)), memory, kept).items():
        basis = _cosines(device_of(slope), slope.shape[2:]) if name.endswith("filters") else None
        if basis is not None:
            slope = slope.reshape(*slope.shape[:2], -1) @ basis.T
        mean = _running(memory, kept, f"mean of {name}", slope, _MOMENTUM, clock)
        move = mean / np.sqrt(_running(memory, kept, f"square of {name}", slope * slope, _MEMORY, clock) + _TINY)
        if basis is not None:
            move = (move @ basis).reshape(theta[name].shape)
        moved[name] = theta[name] - _step_size(name, theta, clock, space) * move
    return space.project(moved), kept


def iipg(
    theta: Parameters, memory: Parameters, gradient: Gradient, clock: Clock, space: Space
) -> tuple[Parameters, Parameters]:
    """The inertial incremental proximal gradient method:

        y = theta + beta (theta - theta_before),  theta <- project(y - eta grad(y)),  beta = (e - 1) / (e + 2)

    in epoch e. Each step's block of parameters has its own eta, which follows the size of its gradient.
    """
    beta = (clock.epoch - 1) / (clock.epoch + 2)
    ahead = {name: value + beta * (value - memory.get(f"last {name}", value)) for name, value in theta.items()}
    moved, kept = {}, {f"last {name}": value for name, value in theta.items()}
    for name, slope in space.tangent(ahead, gradient(ahead)).items():
        square = (slope * slope).mean(axis=tuple(range(1, slope.ndim)), keepdims=True)
        size = np.sqrt(_running(memory, kept, f"square of {name}", square, _MEMORY, clock) + _TINY)
        moved[name] = ahead[name] - (1 - beta) * _step_size(name, theta, clock, space) / size * slope
    return space.project(moved), kept


def soap(
    theta: Parameters, memory: Parameters, gradient: Gradient, clock: Clock, space: Space
) -> tuple[Parameters, Parameters]:
    """Adam along the principal axes of each step's gradient, taken as a matrix: the SOAP of Vyas et al., 2024."""
    moved: Parameters = {}
    kept: Parameters = {}
    for name, slope in _capped(space.tangent(theta, gradient(theta)), memory, kept).items():
        slope = slope.reshape(len(slope), slope.shape[1] if slope.ndim > 1 else 1, -1)
        square = memory.get(f"square of {name}", 0 * slope)
        axes: list[Array] = []
        for side, matrix in (("rows", slope), ("columns", slope.swapaxes(1, 2))):
            spread = _running(memory, kept, f"{side} of {name}", matrix @ matrix.swapaxes(1, 2), _MEMORY, clock)
            before = now = memory.get(key := f"axes of {side} of {name}")
            if clock.iteration < _AXES_EVERY or not clock.iteration % _AXES_EVERY:
                finite = np.nan_to_num(to_host(spread), posinf=0, neginf=0)  # a run that diverges is stopped later
                now = device_of(spread).asarray(np.linalg.eigh(finite)[1], spread.dtype)
                square = square if before is None else (now.swapaxes(1, 2) @ before) ** 2 @ square
            kept[key], square = now, square.swapaxes(1, 2)
            axes.append(now)
        left, right = axes
        mean = left.swapaxes(1, 2) @ _running(memory, kept, f"mean of {name}", slope, _MOMENTUM, clock) @ right
        turned, key = left.swapaxes(1, 2) @ slope @ right, f"square of {name}"
        move = mean / np.sqrt(_running({key: square}, kept, key, turned * turned, _MEMORY, clock) + _TINY)
        move = (left @ move @ right.swapaxes(1, 2)).reshape(theta[name].shape)
        moved[name] = theta[name] - _step_size(name, theta, clock, space) * move
    return space.project(moved), kept


OPTIMISERS = {"adam": adam, "iipg": iipg, "soap": soap}


def _step_size(name: str, theta: Parameters, clock: Clock, space: Space) -> Array:
    return clock.rate * space.rates[name] * (np.maximum(theta[name], 0.1) if name == "lambdas" else 1)


def _running(memory: Parameters, kept: Parameters, key: str, value: Array, decay: float, clock: Clock) -> Array:
    """An exponential average of `value`, without the bias of its start from 0."""
    kept[key] = decay * memory.get(key, 0) + (1 - decay) * value
    return kept[key] / (1 - decay**clock.iteration)


def _capped(slopes: Parameters, memory: Parameters, kept: Parameters) -> Parameters:
    """The gradient, cut down to about its usual size: a rare, hard batch would otherwise outweigh many others."""
    size = np.sqrt((slopes["weights"] ** 2).sum().reshape(1)) + _TINY
    usual = memory.get("usual size", size)
    allowed = np.minimum(size, _CAP * usual + _LEAST_SIZE)
    kept["usual size"] = 0.95 * usual + 0.05 * allowed
    return {name: slope * (allowed / size) for name, slope in slopes.items()}


def tangent(theta: Parameters, slopes: Parameters) -> Parameters:
    """The gradient, less what `network.project` would undo. Activations stay odd, so that light and dark are alike."""
    taps, slopes = (-3, -2, -1), dict(slopes)
    slopes["filters"] = slopes["filters"] - slopes["filters"].mean(axis=taps, keepdims=True)
    for name, slope in slopes.items():
        if name.endswith("filters"):
            slopes[name] = slope - theta[name] * (theta[name] * slope).sum(axis=taps, keepdims=True)
        elif name.endswith("weights"):
            slopes[name] = (slope - slope[..., ::-1]) / 2
    return slopes


@cache
def _cosines(device: Device, shape: tuple[int, ...]) -> Array:
    basis = cosines(shape)
    return device.asarray(basis.reshape(len(basis), -1))
