"""A trained prior for any burst: an unrolled network that is told what the Bayesian solver estimated."""

from typing import NamedTuple

import numpy as np

from ... import kernels
from ...io.errors import Unusable
from ...kernels import unrolled
from ...kernels.device import CPU, Array, device_of
from ...kernels.memory import recycling
from ...kernels.unrolled.burst import mix_state, plane_dots, read_image
from . import initial
from .base import Network
from .domain import BurstDomain
from .evidence import CONDITIONS, FEATURES, Evidence

_CLUE_BLUR, _FAINTEST_CLUE = 1.5, 1e-3
_LAST_DAMPING, _CLEAR = 0.15, 15.0  # over the data's precision; and the contrast over the noise


class DataStep(NamedTuple):
    """u - length direction minimises |A u - f|^2_W + damping |change|^2 along `direction`. Scalars are (N,)."""

    direction: Array
    length: Array
    damping: Array
    transfer: Array  # of the preconditioner
    seen: Array  # A direction
    curvature: Array  # along the direction


class Step(NamedTuple):
    """What the backward pass needs of one step."""

    state: Array
    data: DataStep
    mixed: Array


class BurstNetwork(Network):
    """T steps on a state x of C channels, which starts at 0. Its first says how the image u differs from the start:

        d <- the step towards the frames from u, preconditioned and of the best length
        x <- M (x, features, u's detail, d, 1)
        x <- x + sum_i K_i' phi_i'(K_i x)

    The other channels are its memory. M and the data step's damping are linear in the `Evidence`'s conditions.
    A new network is untrained: `load` gives a trained one, and `mfsr.Trainer` trains one.

    Parameters
    ----------
    steps, filters, size, rbfs, state
        T, and each step's filters, their side, the RBFs in each activation, and C.

    Beside those of every network, its parameters are `mix` (T, C, conditions, C + features + 3) and `damping`
    (T, conditions), which gives a logarithm. `error_bars`, (1, clues), gives the logarithm of how far off it may be.
    """

    kind, channels = "burst", 1
    domain: BurstDomain
    _DOMAIN, _MARK = BurstDomain, "mix"

    def __init__(
        self, *, steps: int = 6, filters: int = 32, size: int = 3, rbfs: int = 11, state: int = 8, seed: int = 0
    ) -> None:
        initial.check_sizes(steps, filters, size, rbfs, state)
        parameters = initial.burst(steps, filters, (state, size, size), rbfs, (FEATURES, CONDITIONS), seed)
        self.parameters = {name: CPU.asarray(values) for name, values in parameters.items()}
        self.limits, self.name, self.domain, self.history = {"": initial.BURST_LIMITS}, "untrained", BurstDomain(), []

    def _check(self) -> None:
        steps, _, channels = self.parameters["filters"].shape[:3]
        shapes = {
            "mix": (steps, channels, CONDITIONS, channels + FEATURES + 3),
            "damping": (steps, CONDITIONS),
            "error_bars": (1, CONDITIONS + FEATURES - 1 + channels),
        }
        for name, shape in shapes.items():
            if self.parameters[name].shape != shape:
                raise Unusable(f"its {name} must have shape {shape}, not {self.parameters[name].shape}")

    @recycling()
    def run(self, evidence: Evidence, tape: list[Step] | None = None) -> tuple[Array, Array]:
        """The image, (N, H, W), and the last state. Each step is added to `tape`, for the backward pass."""
        like, device = evidence.start, device_of(evidence.start)
        shape = (len(like), self.parameters["mix"].shape[1], *like.shape[1:])
        image, state = device.empty(like.shape, like.dtype), device.full(shape, 0, like.dtype)
        mixed, following = device.empty(shape, like.dtype), device.empty(shape, like.dtype)
        for t, (mix, damping) in enumerate(zip(*self.conditioned(evidence), strict=True)):
            read_image(image, state, evidence.start, evidence.doubt)
            data = _data_step(evidence, image, damping)
            mix[..., -2] *= -data.length[:, None]
            detail, step = (image, evidence.base, evidence.contrast), (data.direction, evidence.doubt)
            mix_state(*detail, *step, state, evidence.features, mix, mixed, following)
            kernels.filter_bank_rbf(mixed, **self.bank(t), out=following, add=True)
            if tape is not None:
                tape.append(Step(state, data, mixed))
                state, mixed = device.empty(shape, like.dtype), device.empty(shape, like.dtype)
            state, following = following, state
        read_image(image, state, evidence.start, evidence.doubt)
        return image, state

    def error_bound(self, evidence: Evidence, clues: Array) -> Array:
        """The size that each pixel's error stays within 95 times in 100, given the `error_clues`."""
        by_condition, by_clue = (
            self.parameters["error_bars"][0, :CONDITIONS],
            self.parameters["error_bars"][0, CONDITIONS:],
        )
        level = (evidence.conditions @ by_condition)[:, None, None]
        return evidence.doubt * np.exp(level + sum(by_clue[k] * clues[:, k] for k in range(clues.shape[1])))

    def conditioned(self, evidence: Evidence) -> tuple[Array, Array]:
        """Each step's M for each image, (T, N, C, C + features + 3), and its damping, (T, N)."""
        conditions, device = evidence.conditions, device_of(evidence.base)
        mix = device.asarray((conditions @ self.parameters["mix"]).swapaxes(1, 2), conditions.dtype)
        return mix, np.exp(self.parameters["damping"] @ conditions.T) * evidence.precision


def error_clues(evidence: Evidence, state: Array) -> Array:
    """The features that have no sign, and the logarithm of each channel of the last `state`'s energy nearby."""
    energy = kernels.gaussian_blur(state * state, _CLUE_BLUR)
    return np.concatenate([evidence.features[:, 1:], 0.5 * np.log(energy + _FAINTEST_CLUE) + 1], axis=1)


def settled(evidence: Evidence, image: Array) -> Array:
    """`image` after one more step towards the frames, where they are far above their noise: it keeps stars' flux."""
    step = _data_step(evidence, image, _LAST_DAMPING * evidence.precision)
    clarity = evidence.contrast**2 * evidence.precision[:, None, None]
    return image - clarity / (clarity + _CLEAR**2) * step.length[:, None, None] * step.direction


def _data_step(evidence: Evidence, image: Array, damping: Array) -> DataStep:
    """The preconditioner is blind to aliasing and to missing samples; the exact line search makes up for that."""
    model = evidence.model
    residual = model.forward(image)
    unrolled.weigh_residual(residual, evidence.frames, evidence.weights)
    gradient, transfer = model.adjoint(residual), 1 / (evidence.spectrum + damping[:, None, None])
    direction = kernels.spectral_product(gradient, transfer)
    seen = model.forward(direction, out=residual)
    curvature = plane_dots(seen, seen, evidence.weights) + damping * plane_dots(direction, direction) + 1e-20
    return DataStep(direction, plane_dots(gradient, direction) / curvature, damping, transfer, seen, curvature)
