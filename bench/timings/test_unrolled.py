"""The type A network beside PyTorch's, which is checked to compute the same thing, and beside the FMA peak."""

import ctypes
import platform
import tracemalloc
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from mfsr import ImagingModel, LineScanRig, UnrolledNetwork, kernels
from mfsr.data_gen.dataset import generate_dataset
from mfsr.data_gen.linescan import simulate_scan
from mfsr.data_gen.patterns import printed_scene
from mfsr.io.dataset import Batch, Dataset
from mfsr.kernels import lanes, threads
from mfsr.kernels.jit import cpu_kernel
from mfsr.methods.unrolled import Observation
from mfsr.training.backward import loss_and_gradients, pose

pytestmark = pytest.mark.benchmark(max_time=1.0, min_rounds=3, warmup=False)

_PEERS = [(form, mode) for form in ("convolutions", "products") for mode in ("eager", "torch.compile")]
_CHAINS, _ROUNDS = 12, 5_000_000
_NETWORK = UnrolledNetwork.load("linescan-a")


@pytest.fixture(scope="module", autouse=True)
def _keep_freed_memory() -> None:
    """Else PyTorch spends most of its time on page faults, as glibc maps and unmaps its large temporaries."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(most_mappings, 0)


@pytest.fixture(scope="module")
def scan() -> tuple[ImagingModel, np.ndarray]:
    rig = LineScanRig.preset("tilt-1.75")
    scan = simulate_scan(printed_scene(np.random.default_rng(0), "hatching", 1120)[..., 0], rig)
    return ImagingModel(scan.motion, scan.frames.shape[1:], rig.psf, scan.truth.shape), scan.frames[None]


@pytest.fixture(scope="module")
def batch(tmp_path_factory: pytest.TempPathFactory) -> Batch:
    path = Path(tmp_path_factory.mktemp("data"), "batch.h5")
    generate_dataset(path, samples=4, size=80, splits=(1, 0, 0))
    with Dataset(path) as dataset:
        return dataset.read("train")


def _peer(observed: Observation, form: str, mode: str) -> Any:
    pytest.importorskip("torch").set_num_threads(threads.THREADS)
    from ..peers import torch_network

    return torch_network.TorchNetwork(_NETWORK, observed, getattr(torch_network, f"by_{form}"), mode != "eager")


@cpu_kernel
def _multiply_and_add(start: int, stop: int, values: Any) -> None:
    """Independent chains of FMAs in registers: as many as a core can do."""
    for share in range(start, stop):
        x, y = lanes.load(values[share], 0, lanes.LANES), lanes.load(values[share], lanes.LANES, lanes.LANES)
        a, b, c, d, e, f, g, h, i, j, k, m = x, x + 1, x + 2, x + 3, x + 4, x + 5, y, y + 1, y + 2, y + 3, y + 4, y + 5
        for _ in range(_ROUNDS):
            a, b, c, d, e, f = a * x + y, b * x + y, c * x + y, d * x + y, e * x + y, f * x + y
            g, h, i, j, k, m = g * x + y, h * x + y, i * x + y, j * x + y, k * x + y, m * x + y
        values[share, -1] = lanes.total(a + b + c + d + e + f + g + h + i + j + k + m)


def test_peak(benchmark: BenchmarkFixture) -> None:
    values = np.full((threads.THREADS, 2 * lanes.LANES + 1), 0.5, np.float32)
    benchmark(threads.run, _multiply_and_add, len(values), 1e9, values)
    benchmark.extra_info.update(label="FMA peak", GFLOP=2e-9 * len(values) * _ROUNDS * _CHAINS * lanes.LANES)
    assert values[:, -1] == pytest.approx(_CHAINS * lanes.LANES)


def test_regulariser(benchmark: BenchmarkFixture) -> None:
    image, bank = np.random.default_rng(0).random((1, 1024, 1024), np.float32), _NETWORK.bank(0)
    result = benchmark(kernels.filter_bank_rbf, image, out=np.empty_like(image), **bank)
    benchmark.extra_info.update(label="regulariser kernel", GFLOP=4e-9 * image.size * bank["filters"].size)
    assert np.isfinite(result).all()


def test_reconstruction(benchmark: BenchmarkFixture, scan: tuple[ImagingModel, np.ndarray]) -> None:
    image = benchmark(_NETWORK.solve, *scan)
    benchmark.extra_info.update(label="reconstruction, mfsr", megapixels=image.size / 1e6)
    assert image.std() > 0.1


@pytest.mark.parametrize(("form", "mode"), _PEERS)
def test_peer_reconstruction(
    benchmark: BenchmarkFixture, scan: tuple[ImagingModel, np.ndarray], form: str, mode: str
) -> None:
    observed = Observation(*scan, np.ones(scan[1].shape[1:], np.float32))
    peer = _peer(observed, form, mode)
    with pytest.importorskip("torch").no_grad():
        image = benchmark(peer).numpy()
    benchmark.extra_info["label"] = f"reconstruction, PyTorch {form}, {mode}"
    assert np.std((image - _NETWORK.run(observed))[:, 64:-64, 64:-64]) < 1e-3


def test_training_step(benchmark: BenchmarkFixture, batch: Batch) -> None:
    observed, truth = pose(_NETWORK, batch)
    loss, _ = benchmark(loss_and_gradients, _NETWORK, observed, truth, "mse")
    tracemalloc.start()
    loss_and_gradients(_NETWORK, observed, truth, "mse")
    benchmark.extra_info.update(label="training, mfsr", MB=tracemalloc.get_traced_memory()[1] / 1e6)
    tracemalloc.stop()
    assert 0 < loss < 0.01


@pytest.mark.parametrize(("form", "mode"), _PEERS)
def test_peer_training_step(benchmark: BenchmarkFixture, batch: Batch, form: str, mode: str) -> None:
    """Its memory is only what autograd keeps for the backward pass; ours is the peak of everything."""
    observed, truth = pose(_NETWORK, batch)
    peer, torch, kept = _peer(observed, form, mode), pytest.importorskip("torch"), {}

    def step() -> Any:
        loss = ((observed.grid.crop(peer()) - torch.from_numpy(truth[:, 0])) ** 2).mean()
        return torch.autograd.grad(loss, list(peer.parameters.values()))

    def keep(tensor: Any) -> Any:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    gradients = benchmark(step)
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        peer()
    benchmark.extra_info.update(label=f"training, PyTorch {form}, {mode}", MB=sum(kept.values()) / 1e6)
    assert all(gradient.isfinite().all() and gradient.any() for gradient in gradients)
