"""Every method gives the CPU's result on a GPU, even on one that is short of memory."""

import weakref

import numpy as np
import pytest

import mfsr
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.dataset import generate_dataset
from mfsr.data_gen.linescan import simulate_scan
from mfsr.kernels.device import CPU
from mfsr.kernels.simulated import SimulatedArray

from .bursts import leaves

pytestmark = pytest.mark.large


@pytest.fixture
def limit_memory(device, monkeypatch):
    """A function that leaves the GPU, real or pretended, only so many bytes."""
    if device is CPU:
        pytest.skip("needs a second device")
    if device.description.startswith("CUDA, "):
        pool = pytest.importorskip("cupy").get_default_memory_pool()
        pool.free_all_blocks()
        yield lambda size: pool.set_limit(pool.total_bytes() + int(size))
        pool.set_limit(0)
        return
    live, refused, make = {}, [], SimulatedArray.__init__

    def allocate(size, array, values):
        make(array, values)
        owner = array.host.base if isinstance(array.host.base, np.ndarray) else array.host
        if id(owner) not in live:
            if sum(live.values()) + owner.nbytes > size:
                refused.append(owner.nbytes)
                raise MemoryError("the pretended GPU is full")
            live[id(owner)] = owner.nbytes
            weakref.finalize(owner, live.pop, id(owner))

    yield lambda size: monkeypatch.setattr(SimulatedArray, "__init__", lambda *args: allocate(size, *args))
    assert refused


def assert_agrees(device, frames, **options):
    if device is CPU:
        pytest.skip("needs a second device")
    here, there = (mfsr.reconstruct(frames, device=where.name, **options) for where in (CPU, device))
    assert there.device == device.description
    assert np.std(there.image - here.image) < 0.25 * here.noise
    assert there.noise == pytest.approx(here.noise, rel=0.02)
    np.testing.assert_array_equal(there.used, here.used)
    if here.std is not None:
        assert np.median(there.std / here.std) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("method", ["learned", "vb", "sar", "alg1", "alg2", "mmtv", "nsmap", "tv", "tgv", "average"])
def test_each_method_agrees_with_the_cpu(device, method):
    assert_agrees(device, simulate_burst(leaves(256), frames=5).frames, method=method, psf=0.5)


def test_a_flawed_colour_burst_in_tiles_agrees_with_the_cpu(device, rng, monkeypatch):
    frames = simulate_burst(leaves(colour=True)).frames
    frames[2, 10:20, 10:20], frames[3], frames[:, 30, 30] = np.nan, rng.random(frames.shape[1:]), 0
    for where in (CPU, device):
        monkeypatch.setattr(where, "tile_side", 64)
    assert_agrees(device, frames, mask=rng.random(frames.shape[:3]) > 0.01, uncertainty=True)


@pytest.mark.parametrize("model", ["linescan-a", "linescan-b", "linescan-c"])
def test_each_trained_model_agrees_with_the_cpu(device, model):
    assert_agrees(device, simulate_scan(leaves(colour=model.endswith("c"))).frames, rig="tilt-1.75", model=model)


def test_training_a_burst_network_agrees_with_the_cpu(device, tmp_path):
    if device is CPU:
        pytest.skip("needs a second device")
    generate_dataset(tmp_path / "bursts.h5", burst=4, samples=4, size=32, splits=(1, 0, 0))
    network = mfsr.BurstNetwork(steps=2, filters=8, state=3)
    runs = [mfsr.Trainer(network, tmp_path / "bursts.h5", iterations=3, device=where.name) for where in (CPU, device)]
    for run in runs:
        run.train()
    np.testing.assert_allclose(runs[1].curve, runs[0].curve, atol=0.05)


@pytest.mark.parametrize(("megabytes", "tile_side"), [(12, 2048), (5, 128), (6, 2048)])
def test_a_full_gpu_solves_in_smaller_tiles(device, limit_memory, monkeypatch, megabytes, tile_side):
    burst = simulate_burst(leaves(512), frames=5)
    roomy = mfsr.reconstruct(burst.frames, device="cpu", psf=0.5)
    monkeypatch.setattr(device, "tile_side", tile_side)
    limit_memory(megabytes * 1e6)
    tight = mfsr.reconstruct(burst.frames, device=device.name, psf=0.5)
    assert np.std(tight.image - burst.truth) < 1.03 * np.std(roomy.image - burst.truth)
    np.testing.assert_array_equal(tight.valid, roomy.valid)


def test_a_full_gpu_runs_a_trained_model_in_smaller_tiles(device, limit_memory):
    frames = simulate_scan(np.tile(leaves(384), (4, 4))).frames
    roomy = mfsr.reconstruct(frames, rig="tilt-1.75", device="cpu")
    limit_memory(14e6)
    assert np.std(mfsr.reconstruct(frames, rig="tilt-1.75", device=device.name).image - roomy.image) < 0.1 * roomy.noise


@pytest.mark.parametrize("size", [1e3, 2e5])
def test_a_gpu_with_no_room_for_one_tile_says_so(device, limit_memory, size):
    burst = simulate_burst(leaves(256), frames=5)
    limit_memory(size)
    with pytest.raises(MemoryError, match="smallest tile"):
        mfsr.reconstruct(burst.frames, motion=burst.motion, psf=0.5, device=device.name)
