"""The training loop: batches, validation, checkpoints and divergence."""

import hashlib
import json
import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..io.atomic import check_outputs
from ..io.dataset import Dataset
from ..io.model_file import read_checkpoint, write_checkpoint
from ..kernels.device import CPU, select_device, to_host
from ..methods.unrolled.base import Network, Parameters
from .courses import course_for
from .losses import LOSSES
from .optimisers import OPTIMISERS, Clock

_VALIDATIONS, _VALIDATION_SAMPLES, _VALIDATION_BATCH = 20, 128, 8
_CHECKPOINT_SECONDS = 20
_COLLAPSE = 3.0  # dB below the best: the projection keeps a ruined network's loss finite
_WARM_UP, _DECAY = 0.02, 0.7  # the shares of a run over which the step sizes rise from, and fall to, 0
_GROUPS = ("parameters", "memory", "best")

Source = Dataset | str | os.PathLike[str]


class Diverged(ValueError):
    """Training went wrong, and was stopped. `network` is its best state."""

    network: Network


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything besides the dataset and the first parameters that decides what a run ends with.

    Parameters
    ----------
    iterations, batch
        The number of updates, and the samples in each.
    optimiser
        "adam", "iipg" or "soap".
    loss
        Each patch's "rms" error, its "mse" as in the paper, or its "psnr".
    rate
        A factor on the optimiser's step sizes.
    seed
        Sets the order of the samples.
    """

    iterations: int = 5000
    batch: int
    optimiser: str
    loss: str = "rms"
    rate: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in (("optimiser", OPTIMISERS), ("loss", LOSSES)):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")
        if min(self.iterations, self.batch) < 1 or self.seed < 0 or not 0 < self.rate < math.inf:
            raise ValueError("iterations and batch must be at least 1, seed at least 0, and rate a positive number")


class _State(NamedTuple):
    """A run after `iteration` updates. It is replaced whole, so an interrupt never finds it half updated."""

    iteration: int
    parameters: Parameters
    memory: Parameters
    best: Parameters
    curve: list[list[float]]


class Trainer:
    """Trains `network` on a dataset, which is a file or an open `Dataset`, or on several.

    Other keywords are those of `Settings`. By default a line-scan network takes "adam" and batches of 2, and a burst
    network "soap" and batches of 8.
    """

    def __init__(
        self, network: Network, dataset: Source | Sequence[Source], *, device: str = "auto", **settings: Any
    ) -> None:
        course = course_for(network)
        self.settings, self.device = Settings(**course.defaults._asdict() | settings), select_device(device)
        sources = [dataset] if isinstance(dataset, Dataset | str | os.PathLike) else dataset
        self.datasets = [each if isinstance(each, Dataset) else Dataset(each) for each in sources]
        if not self.datasets:
            raise ValueError("dataset must name at least one dataset")
        seen = [each.read("train", _spread(each.sizes["train"])) for each in self.datasets]
        self.network = network.replace(domain=course(network).domain(self.datasets, seen)).on(self.device)
        self._course = course(self.network)
        facts = [{"sizes": d.sizes, "shape": d.shape, "rigs": sorted(d.rigs)} | d.attributes for d in self.datasets]
        self._data = facts if len(facts) > 1 else facts[0]
        digest = hashlib.sha256(json.dumps([asdict(self.settings), self._data]).encode())
        for batch in seen:
            digest.update(batch.truth.tobytes())
        for _, values in sorted(self.network.parameters.items()):
            digest.update(to_host(values).tobytes())
        self._identity = digest.hexdigest()
        self._state = _State(0, self.network.parameters, {}, self.network.parameters, [])

    @property
    def curve(self) -> list[list[float]]:
        """[iteration, validation PSNR] so far."""
        return self._state.curve

    def train(
        self, output: str | os.PathLike[str] | None = None, progress: Callable[[str, float], None] | None = None
    ) -> Any:
        """Run to the end, and return the network that did best in validation.

        With `output` that is saved there, and meanwhile a checkpoint lies beside it, from which the same call resumes.
        `progress` is called with a line of text and the fraction done. `Diverged` is raised if training goes wrong.
        """
        total, checkpoint = self.settings.iterations, None if output is None else checkpoint_of(Path(output))
        if output is not None and checkpoint is not None:
            check_outputs([Path(output), checkpoint], [each.path for each in self.datasets])
            if checkpoint.exists():
                self._resume(checkpoint)
        saved, fault = time.monotonic(), None
        try:
            self._state = self._state if self.curve else self._validated(self._state)
            while self._state.iteration < total and not fault:
                fault = self._advance()
                if time.monotonic() - saved > _CHECKPOINT_SECONDS and not fault:
                    saved = self._save(checkpoint)
                if progress:
                    done, (at, psnr) = self._state.iteration, self.curve[-1]
                    progress(f"validation PSNR {psnr:.2f} dB after {at} of {total} updates", done / total)
        except KeyboardInterrupt:
            self._save(checkpoint)
            raise
        network = self._result(fault)
        if output is not None and checkpoint is not None:
            network.save(output)
            checkpoint.unlink(missing_ok=True)
        if fault:
            kept = "" if output is None else f" Its best state is in {output}."
            error = Diverged(f"training diverged at update {self._state.iteration}: {fault}.{kept} Try a lower rate")
            error.network = network
            raise error
        return network

    def validate(self, network: Network) -> float:
        """The mean PSNR of some validation samples, or of training samples if a dataset has no others."""
        scores = []
        for dataset in self.datasets:
            split = "validation" if dataset.sizes["validation"] else "train"
            wanted = _spread(dataset.sizes[split], len(self.datasets))
            for first in range(0, len(wanted), _VALIDATION_BATCH):
                samples, rng = wanted[first : first + _VALIDATION_BATCH], np.random.default_rng(first)
                scores.append(to_host(self._course.lesson(dataset, split, samples, rng).errors(network)))
        return float(-10 * np.log10(np.concatenate(scores) + 1e-10).mean())

    def _samples(self, iteration: int) -> tuple[int, Dataset, np.ndarray]:
        """An update's epoch, and its samples. Each dataset's batches are spread evenly over an epoch."""
        size = self.settings.batch
        counts = [math.ceil(dataset.sizes["train"] / size) for dataset in self.datasets]
        epoch, place = divmod(iteration, sum(counts))
        turn = np.argsort(np.concatenate([(np.arange(count) + 0.5) / count for count in counts]), kind="stable")[place]
        number = int(np.searchsorted(np.cumsum(counts), turn, side="right"))
        order = np.random.default_rng([self.settings.seed, epoch]).permutation(self.datasets[number].sizes["train"])
        return epoch, self.datasets[number], order[(turn - sum(counts[:number])) * size :][:size]

    def _advance(self) -> str | None:
        """Make one update. Returns what went wrong, if anything did."""
        state, settings = self._state, self.settings
        epoch, dataset, samples = self._samples(state.iteration)
        rng = np.random.default_rng([settings.seed, epoch, state.iteration + 1])
        lesson = self._course.lesson(dataset, "train", samples, rng)
        done = (state.iteration + 0.5) / settings.iterations
        clock = Clock(state.iteration + 1, epoch + 1, settings.rate * min(done / _WARM_UP, 1, (1 - done) / _DECAY))

        def gradient(parameters: Parameters) -> Parameters:
            return lesson.loss_and_gradients(self.network.replace(parameters=parameters), settings.loss)[1]

        with np.errstate(all="ignore"):
            optimiser = OPTIMISERS[settings.optimiser]
            parameters, memory = optimiser(state.parameters, state.memory, gradient, clock, self._course.space)
            if not math.isfinite(sum(values.sum() for values in parameters.values())):
                return "its parameters are no longer finite"
            state = state._replace(iteration=clock.iteration, parameters=parameters, memory=memory)
            due = clock.iteration == settings.iterations or not clock.iteration % -(
                -settings.iterations // _VALIDATIONS
            )
            self._state = self._validated(state) if due else state
        best, last = max(psnr for _, psnr in self.curve), self.curve[-1][1]
        return None if last > best - _COLLAPSE else f"validation PSNR fell from {best:.1f} to {last:.1f} dB"

    def _validated(self, state: _State) -> _State:
        psnr = self.validate(self.network.replace(parameters=state.parameters))
        psnr = psnr if math.isfinite(psnr) else 0.0
        better = all(psnr > earlier for _, earlier in state.curve)
        best = state.parameters if better else state.best
        return state._replace(best=best, curve=[*state.curve, [state.iteration, psnr]])

    def _result(self, fault: str | None) -> Network:
        record: dict[str, Any] = {"type": self.network.kind, "settings": asdict(self.settings), "dataset": self._data}
        record |= {"device": self.device.name, "validation": self.curve, "diverged": fault}
        history = [*self.network.history, json.loads(json.dumps(record))]
        return self.network.replace(parameters=self._state.best, history=history, name="trained").on(CPU)

    def _save(self, checkpoint: Path | None) -> float:
        if checkpoint is not None:
            state = self._state
            groups = {group: {k: to_host(v) for k, v in getattr(state, group).items()} for group in _GROUPS}
            facts = {"run": self._identity, "iteration": state.iteration, "validation": state.curve}
            write_checkpoint(checkpoint, groups, facts | {"settings": asdict(self.settings), "dataset": self._data})
        return time.monotonic()

    def _resume(self, checkpoint: Path) -> None:
        groups, facts = read_checkpoint(checkpoint)
        if facts.get("run") != self._identity:
            raise ValueError(
                f"{checkpoint}: is from a run with another dataset, network or settings ({facts.get('settings')}); "
                "repeat that run's command, delete this file, or choose another output"
            )
        arrays = {group: {k: self.device.asarray(v) for k, v in groups.get(group, {}).items()} for group in _GROUPS}
        self._state = _State(iteration=facts["iteration"], curve=facts["validation"], **arrays)


def checkpoint_of(output: Path) -> Path:
    return output.with_name(f"{output.stem}.checkpoint.h5")


def _spread(size: int, sharers: int = 1) -> np.ndarray:
    """The indices of some samples from all over a split."""
    return np.linspace(0, size - 1, min(size, max(_VALIDATION_SAMPLES // sharers, 32))).astype(int)
