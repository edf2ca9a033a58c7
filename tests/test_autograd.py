from functools import partial

import numpy as np
import pytest

import mfsr
from mfsr import kernels

torch = pytest.importorskip("torch")
autograd = pytest.importorskip("mfsr.autograd")

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script:DeprecationWarning")

MOTION = np.array([[[1.9, 0.2, 0.3], [-0.1, 2.1, 1]], [[2, 0, -0.7], [0, 2, 0.4]]])
MODEL = mfsr.ImagingModel(MOTION, (3, 4), psf=np.arange(1.0, 7).reshape(2, 3))
LINEAR = {
    "warp": ((2, 5, 6), (MOTION, (3, 4), "lanczos3"), {"boundary": "wrap"}),
    "warp_adjoint": ((2, 3, 4), (MOTION, (5, 6)), {}),
    "gaussian_blur": ((2, 5, 6), ([(0.5, 1), (2, 0.7)],), {"radius": 3}),
}


def variable(rng, *shape):
    return torch.tensor(rng.uniform(-1.2, 1.2, shape), requires_grad=True)


def assert_differentiable(function, plain, x):
    assert torch.equal(function(x), plain(x.detach()))
    assert torch.autograd.gradcheck(function, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, x, fast_mode=True)


@pytest.mark.parametrize("name", LINEAR)
def test_linear_kernels(rng, name):
    shape, args, options = LINEAR[name]
    ours, plain = (lambda x, home=home: getattr(home, name)(x, *args, **options) for home in (autograd, kernels))
    assert_differentiable(ours, plain, variable(rng, *shape))


def test_the_imaging_model(rng):
    assert_differentiable(partial(autograd.forward, MODEL), MODEL.forward, variable(rng, 6, 8))
    assert_differentiable(partial(autograd.adjoint, MODEL), MODEL.adjoint, variable(rng, 2, 3, 4))


@pytest.mark.parametrize("weights", [(7,), (2, 7)])
def test_rbf(rng, weights):
    x, weights, rbf = variable(rng, 2, 2, 3, 4), variable(rng, *weights), partial(autograd.rbf, limits=(-1, 2))
    assert torch.equal(rbf(x, weights), kernels.rbf(x.detach(), weights.detach(), limits=(-1, 2)))
    for inputs in ((x, weights), (x.detach(), weights), (x, weights.detach())):
        assert torch.autograd.gradcheck(rbf, inputs)


def test_a_chain_has_the_same_gradient_in_float32_and_by_torch_func(rng):
    def loss(image, weights):
        return autograd.rbf(autograd.forward(MODEL, image), weights).sum()

    inputs = variable(rng, 6, 8), variable(rng, 7)
    expected = torch.autograd.grad(loss(*inputs), inputs)
    found = torch.func.grad(loss, (0, 1))(*(tensor.detach().float() for tensor in inputs))
    torch.testing.assert_close(found, tuple(tensor.float() for tensor in expected), atol=1e-3, rtol=0)


def test_a_gradient_that_cannot_be_given_is_an_error(rng):
    x, weights = variable(rng, 2, 5, 6), variable(rng, 7)
    learned = partial(torch.tensor, requires_grad=True)
    for name, call in {
        "motion": lambda: autograd.warp(x, learned(MOTION), (3, 4)),
        "sigma": lambda: autograd.gaussian_blur(x, learned(1.0)),
        "limits": lambda: autograd.rbf(x, weights, limits=learned([0.0, 1.0])),
    }.items():
        with pytest.raises(ValueError, match=f"{name} carries a gradient"):
            call()
    with pytest.raises(RuntimeError, match="requires grad"):
        autograd.gaussian_blur(x, (learned(1.0), 2))
    (slope,) = torch.autograd.grad(autograd.rbf(x, weights).sum(), x, create_graph=True)
    with pytest.raises(ValueError, match="no second derivative"):
        (slope + x).sum().backward()
