"""CuPy's and PyTorch's GPU arrays pass through the kernels without copies, and in stream order."""

import numpy as np
import pytest

import mfsr
from mfsr import kernels
from mfsr.data_gen.burst import simulate_burst
from mfsr.kernels.device import CPU
from mfsr.kernels.tensors import as_array

from .bursts import leaves
from .kernels.calls import NAMES, TAKING_OUT, converted, random_call, results
from .kernels.helpers import assert_matches

pytestmark = pytest.mark.large

LARGE = (4096, 4096)


@pytest.fixture
def cupy(device):
    if not device.description.startswith("CUDA, "):
        pytest.skip("needs a GPU")
    return pytest.importorskip("cupy")


@pytest.fixture
def torch(cupy):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a PyTorch that was built for CUDA")
    return torch


@pytest.mark.parametrize("name", NAMES)
def test_gpu_arrays_and_views_of_them_stay_on_the_gpu(device, rng, name):
    if device is CPU:
        pytest.skip("needs a second device")
    call = random_call(name, rng)
    there = converted(call, lambda array: device.asarray(array.copy(), None))
    if name in TAKING_OUT:
        first = next(iter(call))
        there[first] = np.stack([there[first]] * 2, axis=-1)[..., 0]
    for result, expected in zip(results(name, there), results(name, call), strict=True):
        assert_matches(result, expected, device, np.float32, 20)


@pytest.mark.parametrize("name", NAMES)
def test_gpu_tensors_stay_gpu_tensors(device, torch, rng, name):
    call = random_call(name, rng)
    tensors = converted(call, lambda array: torch.tensor(array, device="cuda"))
    for result, expected in zip(results(name, tensors), results(name, call), strict=True):
        assert result.is_cuda
        assert_matches(result.cpu().numpy(), expected, CPU, np.float32, 20)


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_nothing_is_copied(device, cupy, request, library):
    module, where = request.getfixturevalue(library), {"device": "cuda"} if library == "torch" else {}
    image, out = (module.full(LARGE, value, dtype=module.float32, **where) for value in (3, 0))
    assert as_array("image", image).data.ptr == image.__cuda_array_interface__["data"][0]
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        assert kernels.gaussian_blur(image, 1.0, out=out) is out
        assert pool.total_bytes() < image.nbytes / 100
        result = kernels.gaussian_blur(image, 1.0)
        assert image.nbytes <= pool.used_bytes() <= pool.total_bytes() < 1.01 * image.nbytes  # it is the kernel's own
    assert float(abs(result - 3).max()) == float(abs(out - 3).max()) < 1e-5


def assert_in_order(image):
    """The blur waits for work that is still queued, and what follows waits for the blur."""
    for total in (100, 200):  # the first round compiles, which gives the stream time to drain
        for _ in range(100):
            image += 1
        assert float(abs(kernels.gaussian_blur(image, 30.0) - total).max()) < 0.01


def test_kernels_keep_their_place_in_cupys_stream(device, cupy):
    with cupy.cuda.Stream(non_blocking=True):
        assert_in_order(cupy.zeros(LARGE, np.float32))


@pytest.mark.parametrize("default", [False, True])
def test_kernels_keep_their_place_in_pytorchs_stream(device, cupy, torch, default):
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(None if default else torch.cuda.Stream()):
        assert_in_order(torch.zeros(LARGE, device="cuda"))


def test_autograd_on_the_gpu(device, torch):
    model = mfsr.ImagingModel([[[1.9, 0.2, 0.3], [-0.1, 2.1, 1]]], (3, 4), psf=0.5)
    inputs = [torch.rand(shape, dtype=torch.float64, device="cuda", requires_grad=True) for shape in ((6, 8), (7,))]
    assert torch.autograd.gradcheck(
        lambda image, weights: mfsr.autograd.rbf(mfsr.autograd.forward(model, image), weights), inputs, nondet_tol=1e-10
    )


def test_reconstruct_takes_a_gpu_tensor(device, torch):
    frames = simulate_burst(leaves(256), frames=5).frames
    expected = mfsr.reconstruct(frames, psf=0.5)
    with torch.cuda.stream(torch.cuda.Stream()):
        found = mfsr.reconstruct(torch.tensor(frames, device="cuda"), psf=0.5)
    assert np.std(found.image - expected.image) < 0.01 * expected.noise
