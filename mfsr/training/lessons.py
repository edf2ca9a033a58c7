"""What training needs to know of each family of networks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..imaging.motion import diversity
from ..io.dataset import Batch, Dataset
from ..kernels.device import Array, device_of
from ..methods.unrolled import BurstNetwork
from ..methods.unrolled.base import Network, Parameters
from ..methods.unrolled.domain import BurstDomain, Domain, density_of
from ..methods.unrolled.network import project
from . import backward, burst_backward, burst_samples
from .losses import loss_and_slope
from .optimisers import Space, tangent


class Defaults(NamedTuple):
    optimiser: str
    batch: int


class Lesson(ABC):
    """A batch, posed for a network. With `rng`, it may be varied."""

    space: Space
    defaults: Defaults

    @staticmethod
    @abstractmethod
    def domain(network: Network, datasets: Sequence[Dataset], seen: Sequence[Batch]) -> Any:
        """What the network will have been trained for. A ValueError says why a dataset does not suit it."""

    @abstractmethod
    def __init__(self, network: Any, batch: Batch, scale: int, rng: np.random.Generator | None = None) -> None: ...

    @abstractmethod
    def errors(self, network: Any) -> Array:
        """Each sample's mean squared error."""

    @abstractmethod
    def loss_and_gradients(self, network: Any, loss: str) -> tuple[Array, Parameters]: ...


class ScanLesson(Lesson):
    # About how far one update may move a parameter. A lambda moves by this fraction of itself.
    _RATES = (("filters", 7e-3), ("weights", 1.5e-5), ("linear", 5e-5), ("lambdas", 1e-2))
    _DATA_RATES = (("data_filters", 3e-3), ("data_weights", 3e-5), ("data_linear", 3e-3))
    space, defaults = Space(dict(_RATES + _DATA_RATES), tangent, project), Defaults("adam", 2)

    @staticmethod
    def domain(network: Network, datasets: Sequence[Dataset], seen: Sequence[Batch]) -> Domain:
        first = datasets[0]
        for dataset in datasets:
            if dataset.channels % network.channels:
                raise ValueError(f"{dataset.path}: is grey, but a type {network.kind} network needs colour samples")
            if dataset.scale != network.domain.scale:
                raise ValueError(
                    f"{dataset.path}: is for scale {dataset.scale}, the network for {network.domain.scale}"
                )
            if dataset.blur_after_sampling != first.blur_after_sampling:
                raise ValueError(f"{dataset.path}: differs from {first.path} in blur_after_sampling")
        pairs = zip(datasets, seen, strict=True)
        evenness = np.mean([diversity(motion, dataset.shape) for dataset, batch in pairs for motion in batch.motion])
        noise, density = np.mean([(batch.noise.mean(), density_of(batch.motion)) for batch in seen], axis=0).tolist()
        return Domain(first.scale, _psf_range(seen), noise, density, float(evenness), first.blur_after_sampling)

    def __init__(self, network: Any, batch: Batch, scale: int, rng: np.random.Generator | None = None) -> None:
        self._observed, self._truth = backward.pose(network, batch)

    def errors(self, network: Any) -> Array:
        error = self._observed.grid.crop(network.run(self._observed)).reshape(self._truth.shape) - self._truth
        return (error * error).mean(axis=(1, 2, 3))

    def loss_and_gradients(self, network: Any, loss: str) -> tuple[Array, Parameters]:
        return backward.loss_and_gradients(network, self._observed, self._truth, loss)


class BurstLesson(Lesson):
    space = Space({"filters": 4e-3, "weights": 1.5e-3, "linear": 7e-4, "mix": 1.2e-3, "damping": 8e-3})
    defaults = Defaults("soap", 8)

    @staticmethod
    def domain(network: Network, datasets: Sequence[Dataset], seen: Sequence[Batch]) -> BurstDomain:
        for dataset in datasets:
            if dataset.blur_after_sampling:
                raise ValueError(f"{dataset.path}: blurs after sampling, which a burst network does not model")
        return BurstDomain(sorted({dataset.scale for dataset in datasets}), _psf_range(seen))

    def __init__(self, network: Any, batch: Batch, scale: int, rng: np.random.Generator | None = None) -> None:
        like = network.parameters["mix"]
        self._evidence, self._truth, self._scored = burst_samples.pose(batch, scale, device_of(like), like.dtype, rng)
        self._area = self._scored.sum(axis=(1, 2), keepdims=True) + 1e-9

    def errors(self, network: Any) -> Array:
        error = (network.run(self._evidence) - self._truth) * self._scored
        return (error * error / self._area).sum(axis=(1, 2))

    def loss_and_gradients(self, network: Any, loss: str) -> tuple[Array, Parameters]:
        tape: list[Any] = []
        value, slope = loss_and_slope(
            (network.run(self._evidence, tape) - self._truth) * self._scored, self._area, loss
        )
        return value, burst_backward.backward(network, self._evidence, tape, slope)


def lesson_for(network: Network) -> type[Lesson]:
    return BurstLesson if isinstance(network, BurstNetwork) else ScanLesson


def _psf_range(seen: Sequence[Batch]) -> tuple[list[float], list[float]]:
    sigmas = np.concatenate([batch.psf.reshape(-1, 2) for batch in seen])
    return sigmas.min(axis=0).tolist(), sigmas.max(axis=0).tolist()
