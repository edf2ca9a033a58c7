"""The training loop: batches, validation, checkpoints and divergence."""

import hashlib
import json
import math
import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..imaging.motion import diversity
from ..io.atomic import check_outputs
from ..io.dataset import Batch, Dataset
from ..io.model_file import read_checkpoint, write_checkpoint
from ..kernels.device import CPU, select_device, to_host
from ..methods.unrolled import UnrolledNetwork
from ..methods.unrolled.domain import Domain, density_of
from ..methods.unrolled.network import Parameters
from .backward import LOSSES, loss_and_gradients, pose
from .optimisers import OPTIMISERS, Clock

_VALIDATIONS, _VALIDATION_SAMPLES, _VALIDATION_BATCH = 20, 128, 8
_CHECKPOINT_SECONDS = 20
_COLLAPSE = 3.0  # dB below the best: the projection keeps a ruined network's loss finite
_WARM_UP, _DECAY = 0.02, 0.7  # the shares of a run over which the step sizes rise from, and fall to, 0
_GROUPS = ("parameters", "memory", "best")


class Diverged(ValueError):
    """Training went wrong, and was stopped. `network` is its best state."""

    network: UnrolledNetwork


@dataclass(frozen=True)
class Settings:
    """Everything besides the dataset and the first parameters that decides what a run ends with.

    Parameters
    ----------
    iterations, batch
        The number of updates, and the samples in each.
    optimiser
        "adam" or "iipg".
    loss
        Each patch's "rms" error, its "mse" as in the paper, or its "psnr".
    rate
        A factor on the optimiser's step sizes.
    seed
        Sets the order of the samples.
    """

    iterations: int = 5000
    batch: int = 2
    optimiser: str = "adam"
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
    """Trains `network` on a dataset, which is a file or an open `Dataset`. Other keywords are those of `Settings`."""

    def __init__(
        self,
        network: UnrolledNetwork,
        dataset: Dataset | str | os.PathLike[str],
        *,
        device: str = "auto",
        **settings: Any,
    ) -> None:
        self.settings, self.device = Settings(**settings), select_device(device)
        self.dataset = dataset = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
        if dataset.channels % network.channels:
            raise ValueError(f"{dataset.path}: is grey, but a type {network.kind} network needs colour samples")
        if dataset.scale != network.domain.scale:
            raise ValueError(f"{dataset.path}: is for scale {dataset.scale}, the network for {network.domain.scale}")
        seen = dataset.read("train", _spread(dataset.sizes["train"]))
        self.network = network.replace(domain=_domain_of(dataset, seen)).on(self.device)
        self._held_out = "validation" if dataset.sizes["validation"] else "train"
        self._data = {"sizes": dataset.sizes, "shape": dataset.shape, "rigs": sorted(dataset.rigs)} | dataset.attributes
        digest = hashlib.sha256(json.dumps([asdict(self.settings), self._data]).encode() + seen.truth.tobytes())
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
    ) -> UnrolledNetwork:
        """Run to the end, and return the network that did best in validation.

        With `output` that is saved there, and meanwhile a checkpoint lies beside it, from which the same call resumes.
        `progress` is called with a line of text and the fraction done. `Diverged` is raised if training goes wrong.
        """
        total, checkpoint = self.settings.iterations, None if output is None else checkpoint_of(Path(output))
        if output is not None and checkpoint is not None:
            check_outputs([Path(output), checkpoint], [self.dataset.path])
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

    def validate(self, network: UnrolledNetwork) -> float:
        """The mean PSNR of some validation samples, or of training samples if the dataset has no others."""
        wanted, scores = _spread(self.dataset.sizes[self._held_out]), []
        for first in range(0, len(wanted), _VALIDATION_BATCH):
            observed, truth = pose(
                network, self.dataset.read(self._held_out, wanted[first : first + _VALIDATION_BATCH])
            )
            error = observed.grid.crop(network.run(observed)).reshape(truth.shape) - truth
            scores.append(to_host((error * error).mean(axis=(1, 2, 3))))
        return float(-10 * np.log10(np.concatenate(scores) + 1e-10).mean())

    def _advance(self) -> str | None:
        """Make one update. Returns what went wrong, if anything did."""
        state, settings, size = self._state, self.settings, self.dataset.sizes["train"]
        epoch, place = divmod(state.iteration, math.ceil(size / settings.batch))
        order = np.random.default_rng([settings.seed, epoch]).permutation(size)
        batch = pose(self.network, self.dataset.read("train", order[place * settings.batch :][: settings.batch]))
        done = (state.iteration + 0.5) / settings.iterations
        clock = Clock(state.iteration + 1, epoch + 1, settings.rate * min(done / _WARM_UP, 1, (1 - done) / _DECAY))

        def gradient(parameters: Parameters) -> Parameters:
            return loss_and_gradients(self.network.replace(parameters=parameters), *batch, settings.loss)[1]

        with np.errstate(all="ignore"):
            parameters, memory = OPTIMISERS[settings.optimiser](state.parameters, state.memory, gradient, clock)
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

    def _result(self, fault: str | None) -> UnrolledNetwork:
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


def _spread(size: int) -> np.ndarray:
    """The indices of some samples from all over a split."""
    return np.linspace(0, size - 1, min(size, _VALIDATION_SAMPLES)).astype(int)


def _domain_of(dataset: Dataset, seen: Batch) -> Domain:
    sigmas = seen.psf.reshape(-1, 2)
    psf = sigmas.min(axis=0).tolist(), sigmas.max(axis=0).tolist()
    evenness = float(np.mean([diversity(motion, dataset.shape) for motion in seen.motion]))
    noise = float(seen.noise.mean())
    return Domain(dataset.scale, psf, noise, density_of(seen.motion), evenness, dataset.blur_after_sampling)
