import numpy as np
import pytest

from mfsr import UnrolledNetwork, kernels
from mfsr.kernels import threads
from mfsr.kernels.device import to_host

from . import filter_reference as reference
from .helpers import assert_matches, each_boundary, each_dtype, large

LIMITS = (-2.0, 2.5)


def problem(rng, shape, bank, count=31):
    """An image, an upstream gradient, filters of about unit norm, weights and linear terms."""
    filters = rng.standard_normal(bank) / np.sqrt(np.prod(bank[1:]))
    return *rng.standard_normal((2, *shape)), filters, rng.standard_normal((bank[0], count)), rng.random(bank[0])


@pytest.mark.parametrize(
    ("shape", "bank", "count", "boundary", "dtype"),
    [
        ((2, 3), (30, 7, 7), 31, "wrap", np.float32),
        ((5, 9), (2, 7, 7), 31, "reflect", np.float32),
        ((3, 5, 3), (2, 3, 5, 5), 31, "wrap", np.float32),
        ((2, 1, 2), (2, 11, 11), 40, "reflect", np.float32),
        ((3, 2), (2, 1, 3), 31, "wrap", np.float64),
        large((2, 64, 64), (48, 7, 7), 31, "reflect", np.float32),
        large((3, 37, 131), (74, 3, 5, 5), 31, "reflect", np.float32),
        large((4, 33, 50), (8, 5, 5), 9, "wrap", np.float32),
        large((35, 70), (3, 3, 9), 31, "reflect", np.float64),
        large((8, 53, 290), (19, 8, 3, 3), 31, "wrap", np.float32),
        large((27, 40), (5, 9, 7), 40, "reflect", np.float32),
    ],
)
def test_forward_pass(device, rng, shape, bank, count, boundary, dtype):
    image, _, filters, weights, linear = problem(rng, shape, bank, count)
    expected = reference.bank_rbf(image, filters, weights, linear, LIMITS, boundary)
    image, filters, weights, linear = (device.asarray(a, dtype) for a in (image, filters, weights, linear))
    result = kernels.filter_bank_rbf(image, filters, weights, limits=LIMITS, linear=linear, boundary=boundary)
    assert_matches(result, expected, device, dtype, slack=2)


def test_the_linear_term_is_optional_and_the_result_can_be_added(rng):
    image, start, filters, weights, linear = problem(rng, (6, 7), (3, 3, 3))
    expected = start + reference.bank_rbf(image, filters, weights, 0 * linear, (-1, 1))
    np.testing.assert_allclose(
        kernels.filter_bank_rbf(image, filters, weights, out=start, add=True), expected, atol=1e-10
    )


@pytest.mark.parametrize(
    ("shape", "bank"),
    [
        ((2, 3, 5), (5, 3, 3)),
        ((2, 1, 2), (2, 2, 3, 5)),
        large((2, 35, 70), (9, 7, 7)),
        large((3, 17, 33), (5, 3, 5, 5)),
    ],
)
@each_boundary
@each_dtype
def test_gradients_match_finite_differences_of_the_reference(device, rng, shape, bank, boundary, dtype):
    image, upstream, *parameters = problem(rng, shape, bank)
    *arrays, linear = (device.asarray(array, dtype) for array in (image, upstream, *parameters))
    gradients = kernels.filter_bank_rbf_gradients(*arrays, limits=LIMITS, linear=linear, boundary=boundary)

    def loss(number, step):
        moved = [array + step if n == number else array for n, array in enumerate((image, *parameters))]
        return np.vdot(upstream, reference.bank_rbf(*moved, LIMITS, boundary))

    for number, gradient in enumerate(map(to_host, gradients)):
        step = 1e-6 * rng.standard_normal(gradient.shape)
        tolerance = 1e-6 * float(np.linalg.norm(gradient)) * (1e-4 if dtype == np.float32 else 1e-6)
        assert gradient.dtype == dtype
        assert np.vdot(gradient, step) == pytest.approx((loss(number, step) - loss(number, -step)) / 2, abs=tolerance)


@pytest.mark.parametrize("bank", [(48, 1, 7, 7), (19, 3, 5, 5), (5, 2, 11, 3)])
def test_gradients_match_autograd(rng, bank):
    torch = pytest.importorskip("torch")
    image, upstream, *parameters = problem(rng, (2, bank[1], 41, 70), bank)
    u, filters, weights, linear = leaves = [torch.tensor(array, requires_grad=True) for array in (image, *parameters)]
    rows, cols = (np.pad(np.arange(image.shape[axis]), bank[axis] // 2, "symmetric") for axis in (2, 3))
    responses = torch.nn.functional.conv2d(u[:, :, rows][..., cols], filters)
    centres, sigma = np.linspace(*LIMITS, 31, retstep=True)
    gaussians = torch.exp(-0.5 * ((responses[..., None] - torch.tensor(centres)) / sigma) ** 2)
    activated = (gaussians * weights[:, None, None]).sum(-1) + linear[:, None, None] * responses
    (result,) = torch.autograd.grad(responses, u, activated, create_graph=True)
    expected = torch.autograd.grad(result, leaves, torch.tensor(upstream))

    gradients = kernels.filter_bank_rbf_gradients(image, upstream, *parameters[:2], limits=LIMITS, linear=parameters[2])
    for gradient, tensor in zip(gradients, expected, strict=True):
        np.testing.assert_allclose(gradient, tensor.numpy(), rtol=0, atol=1e-9 * np.abs(gradient).max())


@pytest.mark.parametrize("kind", "abc")
def test_rounding_in_the_shipped_banks_is_far_below_a_grey_level(rng, kind):
    """Winograd's form rounds worst on a bright image, whose level cancels only in the sum over the points."""
    network = UnrolledNetwork.load(f"linescan-{kind}")
    image = np.clip(0.9 + 0.05 * rng.standard_normal((network.channels, 40, 48)), 0, 1).astype(np.float32)
    for step in range(len(network.parameters["lambdas"])):
        bank = network.bank(step)
        exact = reference.bank_rbf(
            image.astype(float), bank["filters"], bank["weights"], bank["linear"], bank["limits"]
        )
        error = kernels.filter_bank_rbf(image, **bank) - exact
        assert np.abs(error).max() < 1e-5
        assert error.std() < 2e-6


def test_results_are_the_same_bits_on_any_number_of_threads(rng, monkeypatch):
    image, upstream, filters, weights, _ = (a.astype(np.float32) for a in problem(rng, (5, 130, 140), (9, 5, 5)))

    def results(shares):
        def run(kernel, count, nanoseconds, *args):
            for share in reversed(range(shares)):
                kernel(count * share // shares, count * (share + 1) // shares, *args)

        monkeypatch.setattr(threads, "run", run)
        gradients = kernels.filter_bank_rbf_gradients(image, upstream, filters, weights)
        return kernels.filter_bank_rbf(image, filters, weights), *gradients

    for alone, shared in zip(results(1), results(7), strict=True):
        np.testing.assert_array_equal(alone, shared)


@pytest.mark.parametrize(
    ("name", "value"),
    [("weights", np.ones(5)), ("weights", np.ones((3, 5))), ("linear", np.ones(3)), ("upstream", np.ones((4, 5)))],
)
def test_bad_input_is_named(name, value):
    good = {"upstream": np.ones((4, 4)), "filters": np.ones((2, 3, 3)), "weights": np.ones((2, 5))}
    with pytest.raises(ValueError, match=name):
        kernels.filter_bank_rbf_gradients(np.ones((4, 4)), **good | {name: value})
