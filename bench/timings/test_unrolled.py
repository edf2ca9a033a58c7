"""The networks and their training steps, beside PyTorch's, which are checked to compute the same thing."""

import tempfile
import tracemalloc
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from mfsr import ImagingModel, LineScanRig, UnrolledNetwork
from mfsr.data_gen.dataset import generate_dataset
from mfsr.data_gen.linescan import covering_shape, patch_motion
from mfsr.data_gen.patterns import printed_scene
from mfsr.io.dataset import Batch, Dataset
from mfsr.kernels.device import to_host
from mfsr.methods.unrolled import Observation
from mfsr.training.backward import loss_and_gradients, pose

from ..speed import ALONE, OURS
from . import answers
from .cases import DEVICE, SHAPES, Case, Measure, each, ours, peer

_RIG = LineScanRig.preset("tilt-1.75")
_TYPES = ("type A", "type B", "type C")
_PEERS = {
    f"PyTorch {form}{', compiled' if compiled else ', eager'}": (f"by_{form}", compiled)
    for form in ("convolutions", "products")
    for compiled in (False, True)
    if peer("torch_network")
}


def _beside_peers(task: str) -> list[Case]:
    """The quick run has only the eager peers of type A's reconstruction."""
    slow = task != _TYPES[0]
    return [Case(task), *(Case(task, "usual", name, slow or compiled) for name, (_, compiled) in _PEERS.items())]


@cache
def _network(task: str) -> UnrolledNetwork:
    return UnrolledNetwork.load(f"linescan-{task.partition(',')[0][-1].lower()}")


def _peer(case: Case, observed: Observation) -> Any:
    module, (form, compiled) = pytest.importorskip("bench.peers.torch_network"), _PEERS[case.contender]
    return module.TorchNetwork(_network(case.task), observed, getattr(module, form), compiled)


@lru_cache(maxsize=1)
def _scan(size: str, channels: int) -> tuple[ImagingModel, np.ndarray]:
    rng, shape = np.random.default_rng(0), SHAPES[size]
    frame_shape = covering_shape(_RIG, shape[0])[0], covering_shape(_RIG, shape[1])[1]
    model = ImagingModel(patch_motion(_RIG, shape[0], frame_shape, np.zeros(2)), frame_shape, _RIG.psf, shape)
    page = np.moveaxis(printed_scene(rng, "hatching", 512, channels), -1, 0)
    frames = model.forward(np.tile(page, (8, 8))[:, : shape[0], : shape[1]])
    return model, frames + np.float32(_RIG.noise) * rng.standard_normal(frames.shape, np.float32)


@cache
def _batch(channels: int) -> Batch:
    with tempfile.TemporaryDirectory() as folder:
        generate_dataset(Path(folder, "batch.h5"), samples=4, size=80, splits=(1, 0, 0), colour=channels > 1)
        with Dataset(Path(folder, "batch.h5")) as dataset:
            return dataset.read("train")


@each(
    [case for task in _TYPES for case in (*ours(task, "small"), *_beside_peers(task), Case(task, "odd"))]
    + ours(_TYPES[0], "large")
)
def test_network(case: Case, measure: Measure, note: dict[str, Any]) -> None:
    network = _network(case.task)
    model, frames = _scan(case.size, network.channels)
    if case.contender in (OURS, ALONE):
        call = partial(network.on(DEVICE).solve, model, DEVICE.asarray(frames))
        if case.size != "large":
            call()
        image = to_host(measure(call, once=case.size == "large"))
        note["megapixels"] = image[0].size / 1e6
        assert answers.error(model.forward(image)[..., 8:-8, 8:-8], frames[..., 8:-8, 8:-8]) < 0.2
    else:
        observed = Observation(model, frames, np.ones(frames.shape[1:], np.float32))
        call = _peer(case, observed)
        with pytest.importorskip("torch").no_grad():
            assert np.std((call().numpy() - network.run(observed))[:, 64:-64, 64:-64]) < 2e-3
            measure(call)


@each(case for task in _TYPES for case in _beside_peers(f"{task}, training step"))
def test_training_step(case: Case, measure: Measure, note: dict[str, Any]) -> None:
    """Our memory is the peak of everything; PyTorch's is only what autograd keeps for the backward pass."""
    network = _network(case.task).on(DEVICE) if case.contender == OURS else _network(case.task)
    observed, truth = pose(network, _batch(network.channels))
    if case.contender == OURS:
        step = partial(loss_and_gradients, network, observed, truth, "mse")
        assert 0 < step()[0] < 0.01
        tracemalloc.start()
        step()
        note["MB"] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        measure(step)
        return
    theirs, torch, kept = _peer(case, observed), pytest.importorskip("torch"), {}

    def by_autograd() -> Any:
        loss = ((observed.grid.crop(theirs()).reshape(truth.shape) - torch.from_numpy(truth)) ** 2).mean()
        return torch.autograd.grad(loss, list(theirs.parameters.values()))

    def keep(tensor: Any) -> Any:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    assert all(gradient.isfinite().all() and gradient.any() for gradient in by_autograd())
    measure(by_autograd)
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        theirs()
    note["MB"] = sum(kept.values()) / 1e6
