"""The optimisers. Each makes one update and returns new parameters and memory, leaving the old ones as they were."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from ..kernels.device import Array, Device, device_of
from ..methods.unrolled.initial import cosines
from ..methods.unrolled.network import Parameters, project

Gradient = Callable[[Parameters], Parameters]

# About how far one update may move a parameter. A lambda moves by this fraction of itself.
_RATES = {"filters": 7e-3, "weights": 1.5e-5, "linear": 5e-5, "lambdas": 1e-2}
_RATES |= {"data_filters": 3e-3, "data_weights": 3e-5, "data_linear": 3e-3}
_MOMENTUM, _MEMORY, _TINY = 0.9, 0.99, 1e-20
_CAP, _LEAST_SIZE = 1.2, 1e-4


class Clock(NamedTuple):
    """The update's number and its epoch, both from 1, and the factor on all step sizes."""

    iteration: int
    epoch: int
    rate: float


def adam(theta: Parameters, memory: Parameters, gradient: Gradient, clock: Clock) -> tuple[Parameters, Parameters]:
    """Projected Adam. Filters take their steps in the DCT basis, in which their gradient's terms are least coupled."""
    moved: Parameters = {}
    kept: Parameters = {}
    for name, slope in _capped(_tangent(theta, gradient(theta)), memory, kept).items():
        basis = _cosines(device_of(slope), slope.shape[2:]) if name.endswith("filters") else None
        if basis is not None:
            slope = slope.reshape(*slope.shape[:2], -1) @ basis.T
        mean = _running(memory, kept, f"mean of {name}", slope, _MOMENTUM, clock)
        move = mean / np.sqrt(_running(memory, kept, f"square of {name}", slope * slope, _MEMORY, clock) + _TINY)
        if basis is not None:
            move = (move @ basis).reshape(theta[name].shape)
        moved[name] = theta[name] - _step_size(name, theta, clock) * move
    return project(moved), kept


def iipg(theta: Parameters, memory: Parameters, gradient: Gradient, clock: Clock) -> tuple[Parameters, Parameters]:
    """The inertial incremental proximal gradient method:

        y = theta + beta (theta - theta_before),  theta <- project(y - eta grad(y)),  beta = (e - 1) / (e + 2)

    in epoch e. Each step's block of parameters has its own eta, which follows the size of its gradient.
    """
    beta = (clock.epoch - 1) / (clock.epoch + 2)
    ahead = {name: value + beta * (value - memory.get(f"last {name}", value)) for name, value in theta.items()}
    moved, kept = {}, {f"last {name}": value for name, value in theta.items()}
    for name, slope in _tangent(ahead, gradient(ahead)).items():
        square = (slope * slope).mean(axis=tuple(range(1, slope.ndim)), keepdims=True)
        size = np.sqrt(_running(memory, kept, f"square of {name}", square, _MEMORY, clock) + _TINY)
        moved[name] = ahead[name] - (1 - beta) * _step_size(name, theta, clock) / size * slope
    return project(moved), kept


OPTIMISERS = {"adam": adam, "iipg": iipg}


def _step_size(name: str, theta: Parameters, clock: Clock) -> Array:
    return clock.rate * _RATES[name] * (np.maximum(theta[name], 0.1) if name == "lambdas" else 1)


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


def _tangent(theta: Parameters, slopes: Parameters) -> Parameters:
    """The gradient, less what `project` would undo. Activations stay odd, so that light and dark are alike."""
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
