"""What training needs to know of each family of networks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, partial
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

# Errors also count relative to the doubt nearby. Else noise left in flat areas would cost next to nothing.
_LOCAL = 0.15


class Defaults(NamedTuple):
    optimiser: str
    batch: int


class Lesson(NamedTuple):
    """A batch, posed: functions of a network for each sample's mean squared error, and for a loss and its gradient."""

    errors: Callable[[Any], Array]
    loss_and_gradients: Callable[[Any, str], tuple[Array, Parameters]]


class Course(ABC):
    """Poses the samples of datasets for one family of networks."""

    space: Space
    defaults: Defaults

    def __init__(self, network: Any) -> None:
        self.network = network

    @abstractmethod
    def domain(self, datasets: Sequence[Dataset], seen: Sequence[Batch]) -> Any:
        """What the network will have been trained for. A ValueError says why a dataset does not suit it."""

    @abstractmethod
    def lesson(self, dataset: Dataset, split: str, samples: np.ndarray, rng: np.random.Generator) -> Lesson: ...


class ScanCourse(Course):
    # About how far one update may move a parameter. A lambda moves by this fraction of itself.
    _RATES = (("filters", 7e-3), ("weights", 1.5e-5), ("linear", 5e-5), ("lambdas", 1e-2))
    _DATA_RATES = (("data_filters", 3e-3), ("data_weights", 3e-5), ("data_linear", 3e-3))
    space, defaults = Space(dict(_RATES + _DATA_RATES), tangent, project), Defaults("adam", 2)

    def domain(self, datasets: Sequence[Dataset], seen: Sequence[Batch]) -> Domain:
        network, first = self.network, datasets[0]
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

    def lesson(self, dataset: Dataset, split: str, samples: np.ndarray, rng: np.random.Generator) -> Lesson:
        observed, truth = backward.pose(self.network, dataset.read(split, samples))

        def errors(network: Any) -> Array:
            error = observed.grid.crop(network.run(observed)).reshape(truth.shape) - truth
            return (error * error).mean(axis=(1, 2, 3))

        return Lesson(errors, lambda network, loss: backward.loss_and_gradients(network, observed, truth, loss))


class BurstCourse(Course):
    """The Bayesian solver sees each sample once, and what it found is kept. Errors count relative to its own."""

    space = Space(
        {"filters": 4e-3, "weights": 2e-3, "linear": 1e-3, "mix": 1.2e-3, "damping": 8e-3, "error_bars": 6e-3}
    )
    defaults = Defaults("soap", 8)

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._solved = cache(partial(burst_samples.solved, device=device_of(network.parameters["mix"])))

    def domain(self, datasets: Sequence[Dataset], seen: Sequence[Batch]) -> BurstDomain:
        for dataset in datasets:
            if dataset.blur_after_sampling:
                raise ValueError(f"{dataset.path}: blurs after sampling, which a burst network does not model")
        fewest = max(1, round(burst_samples.FEWEST_FRAMES * min(dataset.frame_count for dataset in datasets)))
        return BurstDomain(sorted({dataset.scale for dataset in datasets}), _psf_range(seen), fewest)

    def lesson(self, dataset: Dataset, split: str, samples: np.ndarray, rng: np.random.Generator) -> Lesson:
        like = self.network.parameters["mix"]
        solved = [self._solved(dataset, split, number) for number in samples.tolist()]
        evidence, truth, scored, unit = burst_samples.cropped(solved, device_of(like), like.dtype, rng)
        area = scored.sum(axis=(1, 2), keepdims=True) + 1e-9
        relative = scored * np.sqrt(1 / unit[0] ** 2 + _LOCAL / evidence.doubt**2)

        def errors(network: Any) -> Array:
            error = (network.run(evidence)[0] - truth) * scored * unit[1]
            return (error * error / area).sum(axis=(1, 2))

        def loss_and_gradients(network: Any, loss: str) -> tuple[Array, Parameters]:
            tape: list[Any] = []
            image, state = network.run(evidence, tape)
            value, slope = loss_and_slope((image - truth) * relative, area, loss)
            by_bars = burst_backward.error_bars_gradient(network, evidence, state, image - truth, scored / area)
            return value, burst_backward.backward(network, evidence, tape, slope * relative) | {"error_bars": by_bars}

        return Lesson(errors, loss_and_gradients)


def course_for(network: Network) -> type[Course]:
    return BurstCourse if isinstance(network, BurstNetwork) else ScanCourse


def _psf_range(seen: Sequence[Batch]) -> tuple[list[float], list[float]]:
    sigmas = np.concatenate([batch.psf.reshape(-1, 2) for batch in seen])
    return sigmas.min(axis=0).tolist(), sigmas.max(axis=0).tolist()
