"""The gradient by every parameter of the burst network, by the adjoint of each step."""

import numpy as np

from .. import kernels
from ..kernels.device import Array, device_of
from ..kernels.unrolled.burst import plane_dots
from ..methods.unrolled.base import Parameters
from ..methods.unrolled.burst import BurstNetwork, DataStep, Step, error_clues
from ..methods.unrolled.evidence import Evidence


def backward(network: BurstNetwork, evidence: Evidence, tape: list[Step], gradient: Array) -> Parameters:
    """Take `gradient`, which is by the image, back through the steps."""
    device, doubt, conditions = device_of(gradient), evidence.doubt, evidence.conditions
    first_detail, relative = (evidence.start - evidence.base) / evidence.contrast, doubt / evidence.contrast
    slopes = {name: device.empty(v.shape, v.dtype) for name, v in network.parameters.items() if name != "error_bars"}
    mixes, (count, channels, *shape) = network.conditioned(evidence)[0], tape[0].state.shape
    by_state = device.full(tape[0].state.shape, 0, gradient.dtype)
    by_state[:, 0] = gradient * doubt
    inputs = device.full((count, mixes.shape[-1], *shape), 1, gradient.dtype)
    inputs[:, channels:-3] = evidence.features
    for t in reversed(range(len(tape))):
        state, data, mixed = tape.pop()
        prior = kernels.filter_bank_rbf_gradients(mixed, by_state, **network.bank(t))
        for name in ("filters", "weights", "linear"):
            slopes[name][t] = getattr(prior, name)
        by_state += prior.image
        by_mixed = by_state.reshape(count, channels, -1)

        inputs[:, :channels], inputs[:, -3] = state, first_detail + relative * state[:, 0]
        inputs[:, -2] = data.direction * -_each(data.length) / doubt
        by_mix = by_mixed @ inputs.reshape(count, inputs.shape[1], -1).swapaxes(1, 2)
        slopes["mix"][t] = conditions.T @ by_mix.swapaxes(0, 1)
        by_detail, by_step = (mixes[t, :, :, -3:-1].swapaxes(1, 2) @ by_mixed).swapaxes(0, 1).reshape(2, count, *shape)
        by_state = (mixes[t, :, :, :channels].swapaxes(1, 2) @ by_mixed).reshape(state.shape)

        by_gradient, by_damping = _data_step_adjoint(evidence, data, by_step / -doubt)
        slopes["damping"][t] = (by_damping * data.damping) @ conditions
        if t:
            by_state[:, 0] += relative * by_detail + doubt * evidence.model.normal(by_gradient, evidence.weights)
    return slopes


def error_bars_gradient(network: BurstNetwork, evidence: Evidence, state: Array, error: Array, share: Array) -> Array:
    """Of the quantile loss on the logarithm of the bound, which is 0 where 95% of the errors lie within it.

    `share` is each pixel's weight. The bars have no say in the other parameters.
    """
    clues = error_clues(evidence, state)
    excess = (abs(error) <= network.error_bound(evidence, clues)) * share - 0.95 * share
    by_clue = (clues * excess[:, None]).sum(axis=(0, 2, 3))
    return np.concatenate([excess.sum(axis=(1, 2)) @ evidence.conditions, by_clue])[None] / len(error)


def _data_step_adjoint(evidence: Evidence, data: DataStep, upstream: Array) -> tuple[Array, Array]:
    """The gradients of <upstream, a d> by g and by mu, where d = P g, a = g'd / d'N d and N = A'WA + mu."""
    d, length, damping = data.direction, data.length, data.damping
    share = plane_dots(upstream, d) / data.curvature
    curved = evidence.model.adjoint(kernels.diagonal_product(data.seen, evidence.weights)) + _each(damping) * d
    through_d = kernels.spectral_product(_each(length) * (upstream - _each(2 * share) * curved), data.transfer)
    return through_d + _each(2 * share) * d, -plane_dots(through_d, d) - share * (1 + length) * plane_dots(d, d)


def _each(values: np.ndarray) -> np.ndarray:
    return values[:, None, None]
