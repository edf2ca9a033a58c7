"""Every method gives the CPU's result on a GPU, and GPU arrays pass through without copies and in stream order."""

import numpy as np
import pytest

import mfsr
from mfsr import kernels
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.linescan import simulate_scan
from mfsr.kernels.device import CPU, to_host

from .bursts import leaves

pytestmark = pytest.mark.large


@pytest.fixture
def cupy(device):
    if not device.description.startswith("CUDA, "):
        pytest.skip("needs a GPU")
    return pytest.importorskip("cupy")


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


@pytest.mark.parametrize("method", ["vb", "sar", "alg1", "alg2", "mmtv", "nsmap", "tv", "tgv", "average"])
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


def test_kernels_keep_their_place_in_a_stream(device, cupy):
    with cupy.cuda.Stream(non_blocking=True):
        image = cupy.zeros((4096, 4096), np.float32)
        kernels.gaussian_blur(image, 1.0)  # compiling would give the stream time to drain
        for _ in range(100):
            image += 1
        np.testing.assert_allclose(kernels.gaussian_blur(image, 1.0).get(), 100, rtol=1e-5)


def test_a_pytorch_tensor_is_not_copied(device, cupy):
    tensor = pytest.importorskip("torch").full((64, 64), 3.0, device="cuda")
    assert device.asarray(tensor).data.ptr == tensor.data_ptr()
    np.testing.assert_allclose(to_host(kernels.gaussian_blur(tensor, 1.0)), 3, rtol=1e-5)
