"""PyTorch's tensors pass through every kernel without a copy."""

import numpy as np
import pytest

import mfsr
from mfsr import kernels
from mfsr.data_gen.burst import simulate_burst
from mfsr.kernels.tensors import as_array

from ..bursts import leaves
from .calls import IN_PLACE, NAMES, TAKING_OUT, arrays_of, converted, random_call, results

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("name", NAMES)
def test_tensors_give_tensors(name, rng):
    call = random_call(name, rng)
    tensors = converted(call, torch.tensor)
    expected = results(name, call)
    for result, wanted in zip(results(name, tensors), expected, strict=True):
        torch.testing.assert_close(result, torch.tensor(wanted), rtol=0, atol=0)
    if name in TAKING_OUT:
        out = torch.empty(expected[0].shape)
        assert results(name, tensors | {"out": out})[0] is out
        np.testing.assert_array_equal(out, expected[0])


@pytest.mark.parametrize("name", NAMES)
def test_a_gradient_is_never_dropped_in_silence(name, rng):
    call = random_call(name, rng)
    for key in arrays_of(call):
        tensors = converted(call, torch.tensor)
        tensors[key].requires_grad_()
        with pytest.raises(ValueError, match=f"{key} carries a gradient"):
            results(name, tensors)
        with torch.no_grad():
            assert all(result.isfinite().all() for result in results(name, tensors))


@pytest.mark.filterwarnings("ignore:.*torch.jit.script:DeprecationWarning")
def test_nor_is_a_tangent():
    forward_ad = torch.autograd.forward_ad
    with forward_ad.dual_level(), pytest.raises(ValueError, match="image carries a gradient"):
        kernels.gaussian_blur(forward_ad.make_dual(torch.ones(3, 3), torch.ones(3, 3)), 1)


@pytest.mark.parametrize("name", ["diagonal_product", *IN_PLACE])
def test_autograd_notices_that_a_saved_tensor_was_written_to(name, rng):
    call = converted(random_call(name, rng), torch.tensor)
    written = next(iter(call.values()))
    loss = (torch.ones((), requires_grad=True) * written).sum()
    results(name, call if name in IN_PLACE else call | {"out": written})
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_tensor_is_not_copied():
    tensor = torch.rand(4, 5)[1:]
    assert as_array("image", tensor).ctypes.data == tensor.data_ptr()
    with torch.inference_mode():
        x = torch.full((3,), 2.0)
        assert kernels.diagonal_product(x, x, out=x).tolist() == [4, 4, 4]


def test_the_first_argument_sets_the_kind():
    assert type(kernels.convolve(np.eye(3), torch.ones(1, 1))) is np.ndarray
    assert kernels.convolve(torch.eye(3).double(), np.ones((1, 1))).dtype == torch.float64
    assert kernels.convolve(psf=np.ones((1, 1)), image=torch.eye(3)).dtype == torch.float32


def test_views_and_other_types_are_read_but_never_written():
    image = torch.arange(20.0).reshape(4, 5)
    views = image.T.contiguous().T, torch.complex(image, -image).conj().imag
    for same in (*views, image.bfloat16(), image.half(), image.byte()):
        assert torch.equal(kernels.gaussian_blur(same, 1), kernels.gaussian_blur(image, 1))
        with pytest.raises(ValueError, match="out"):
            kernels.gaussian_blur(image, 1, out=same)
    with pytest.raises(ValueError, match="overlaps"):
        kernels.gaussian_blur(image, 1, out=image[:])
    for bad in (image.to_sparse(), image.to("meta")):
        with pytest.raises(ValueError, match="image must be a dense tensor"):
            kernels.gaussian_blur(bad, 1)


def test_the_imaging_model_takes_tensors(rng):
    motion, image, weights = np.array([[[2, 0.1, 0.3], [0, 2, 1]]]), rng.random((8, 10)), rng.random((1, 4, 5))
    model = mfsr.ImagingModel(torch.tensor(motion), (4, 5), psf=torch.ones(2, 3), blur_after_sampling=True)
    expected = torch.tensor(model.normal(image, weights))
    assert torch.equal(model.normal(torch.tensor(image), torch.tensor(weights)), expected)
    with pytest.raises(ValueError, match="motion carries a gradient"):
        mfsr.ImagingModel(torch.tensor(motion, requires_grad=True), (4, 5))


def test_reconstruct_takes_tensors(rng):
    burst = simulate_burst(leaves(128, colour=True), frames=4)
    frames = torch.tensor(burst.frames).bfloat16()
    given = {"motion": burst.motion, "psf": np.array(0.5), "mask": rng.random(frames.shape[:3]) > 0.01}
    expected = mfsr.reconstruct(frames.float().numpy(), **given).image
    tensors = converted(given, torch.tensor)
    for same, layout in ((frames, None), (list(frames), None), (frames.permute(0, 3, 1, 2), "PCHW")):
        np.testing.assert_array_equal(mfsr.reconstruct(same, layout=layout, **tensors).image, expected)
    with pytest.raises(ValueError, match="frames carries a gradient"):
        mfsr.reconstruct(frames.requires_grad_())


def test_nothing_else_imports_pytorch(python):
    code = "import sys, mfsr; mfsr.reconstruct; mfsr.kernels.gaussian_blur([[1]], 1); print('torch' in sys.modules)"
    assert python("-c", code).strip() == "False"
