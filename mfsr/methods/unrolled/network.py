"""The unrolled network: Klatzer, section 3."""

from typing import NamedTuple

import numpy as np

from ... import kernels
from ...imaging.model import ImagingModel
from ...kernels import unrolled
from ...kernels.device import CPU, Array, device_of
from ...kernels.memory import recycling
from ..callback import Callback
from . import initial
from .base import Network, Parameters
from .domain import Domain
from .observation import Observation

_SIZES = {"A": (1, 48, 7), "B": (1, 48, 7), "C": (3, 74, 5)}  # channels, filters and their side


class Step(NamedTuple):
    """What the backward pass needs of one step: u_t, the weighted residual, and what the data term made of that."""

    image: Array
    residual: Array
    influence: Array


class UnrolledNetwork(Network):
    """T steps of  u <- clip(u - sum_i K_i' phi_i'(K_i u) - lambda A'(A u - f), 0, 1),  from the average (eq. 5).

    A new network is untrained: `load` gives a trained one, and `mfsr.Trainer` trains one.

    Parameters
    ----------
    kind
        "A" is grey. "B" is grey, and replaces the residual r by sum_j Kbar_j' rho_j'(Kbar_j r). "C" is colour.
    steps, filters, size, rbfs
        T, and each step's filters, their side, and the RBFs in each activation. By default the paper's sizes.
    scale
        Output pixels to a frame pixel.

    Beside those of every network, its parameters are `lambdas` (T,), and for type B `data_filters`, `data_weights` and
    `data_linear`.
    """

    domain: Domain
    _DOMAIN, _MARK = Domain, "lambdas"

    def __init__(
        self,
        kind: str = "A",
        *,
        steps: int = 10,
        filters: int | None = None,
        size: int | None = None,
        rbfs: int = 31,
        scale: int = 2,
        seed: int = 0,
    ) -> None:
        if kind.upper() not in _SIZES:
            raise ValueError(f"a network's type must be A, B or C (or burst, in training), not {kind!r}")
        channels, count, side = _SIZES[kind.upper()]
        count, side = count if filters is None else filters, side if size is None else size
        initial.check_sizes(steps, count, side, rbfs, scale)
        parameters = initial.regulariser(steps, count, (channels, side, side), rbfs, seed)
        self.parameters = {name: CPU.asarray(values) for name, values in project(parameters).items()}
        self.limits = {"": initial.LIMITS, "data_": initial.DATA_LIMITS}
        self.name, self.domain, self.history = "untrained", Domain(scale), []
        if kind.upper() == "B":
            self.parameters = self.with_data_term().parameters

    @property
    def channels(self) -> int:
        return int(self.parameters["filters"].shape[2])

    @property
    def kind(self) -> str:
        return "B" if "data_filters" in self.parameters else "A" if self.channels == 1 else "C"

    def with_data_term(self) -> "UnrolledNetwork":
        """The type B network that computes the same as this one."""
        steps, _, rbfs = self.parameters["weights"].shape
        return self.replace(parameters=initial.data_term(steps, rbfs) | self.parameters).on(CPU)

    @recycling()
    def run(self, observed: Observation, tape: list[Step] | None = None, callback: Callback | None = None) -> Array:
        """u_T, (planes, H, W), on the observation's grid. Each step is added to `tape`, for the backward pass."""
        image, lambdas = observed.start, self.parameters["lambdas"]
        for t in range(len(lambdas)):
            residual = influence = observed.model.forward(image)
            if self.kind == "B":
                unrolled.weigh_residual(residual, observed.frames, observed.roots)
                influence = kernels.filter_bank_rbf(residual[..., None, :, :], **self.bank(t, "data_"))[..., 0, :, :]
                kernels.diagonal_product(influence, observed.roots, out=influence)
            else:
                unrolled.weigh_residual(residual, observed.frames, observed.weights)
            if tape is not None:
                tape.append(Step(image, residual, influence))
            following = kernels.filter_bank_rbf(self.grouped(image), **self.bank(t)).reshape(image.shape)
            unrolled.descend(image, following, observed.back.adjoint(influence), lambdas[t : t + 1])
            image = following
            if callback:
                callback((t + 1) / len(lambdas))
        return image

    def grouped(self, planes: Array) -> Array:
        """(planes, H, W) as (images, C, H, W). A grey network takes each colour channel as an image."""
        return planes.reshape(-1, self.channels, *planes.shape[1:])

    def reach(self, imaging: ImagingModel) -> int:
        """How many output pixels a tile needs around it, to equal the whole to rounding: influence fades fast."""
        return 3 * self.parameters["filters"].shape[-1] + max(imaging.psf.kernels(imaging.scale)[0].shape) // 2

    def solve(
        self,
        imaging: ImagingModel,
        frames: Array,
        good: Array | None = None,
        data_range: float = 1.0,
        noise: float | None = None,
        extremes: tuple[float, float] | None = None,
        callback: Callback | None = None,
    ) -> Array:
        """The image, (C, H, W), from frames (C, P, h, w), in their units and on their device.

        `good`, (P, h, w), is 0 for samples to ignore. `data_range` is white, and `noise` a standard deviation: by
        default as much as in training. `methods.learned.check_suits` checks that the input suits the network.
        For a tile, `extremes` are the least and the greatest value of the whole frames. `callback` hears how far
        along the solve is, from 0 to 1.
        """
        device = device_of(frames, good)
        good = device.full(frames.shape[1:], 1) if good is None else device.asarray(good)
        samples = (len(imaging.motion), *imaging.frame_shape)
        if frames.shape[1:] != samples or good.shape != samples or len(frames) % self.channels:
            raise ValueError(
                f"frames must be (C, P, h, w), with C a multiple of {self.channels}, and good (P, h, w), "
                f"where (P, h, w) is {samples}; they are {frames.shape} and {good.shape}"
            )
        if not float(good.max()) > 0:
            raise ValueError("good is 0 everywhere, so there is nothing to reconstruct from")
        if float(good.min()) <= 0:  # what is ignored may be NaN, and must not count towards the frames' range
            frames = np.where(good > 0, frames, frames[0].reshape(-1)[good.argmax()])
        low, high = extremes or (float(frames.min()), float(frames.max()))
        black, span = self.domain.window(imaging, low, high, data_range, noise)
        frames = device.asarray((frames - black) / span)
        observed = Observation(imaging, frames, good, self.domain.return_psf(imaging), any_size=True)
        return device.asarray(observed.grid.crop(self.on(device).run(observed, callback=callback)) * span + black)


def project(parameters: Parameters) -> Parameters:
    """The nearest admissible parameters: filters of unit norm, the regulariser's with zero mean, and lambda >= 0."""
    taps = (-3, -2, -1)
    filters = parameters["filters"]
    result = parameters | {
        "filters": filters - filters.mean(axis=taps, keepdims=True),
        "lambdas": np.maximum(parameters["lambdas"], 0),
    }
    for name in {"filters", "data_filters"} & set(result):
        result[name] = result[name] / np.sqrt((result[name] ** 2).sum(axis=taps, keepdims=True))
    return result
