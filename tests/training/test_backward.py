import numpy as np
import pytest

from mfsr import UnrolledNetwork
from mfsr.imaging.motion import compose, shift, zoom
from mfsr.io.dataset import Batch
from mfsr.kernels import unrolled
from mfsr.kernels.device import CPU, to_host
from mfsr.training.backward import loss_and_gradients, pose
from mfsr.training.losses import LOSSES


def small_case(kind, rng, count=2, side=4, steps=3):
    """A network away from its first parameters, and samples that drive it into the projection."""
    network = UnrolledNetwork(kind, steps=steps, filters=3, size=3, rbfs=31)
    for name, values in network.parameters.items():
        network.parameters[name] = values + (0.003 if "weights" in name else 0.05) * rng.standard_normal(values.shape)
    channels, names = network.channels, np.array([""] * count)
    batch = Batch(
        frames=rng.uniform(-0.2, 1.2, (count, channels, 2, side, side)),
        truth=rng.random((count, channels, 2 * side, 2 * side)),
        motion=compose(zoom(2), shift(rng.uniform(-0.5, 0.5, (count, 2, 2)))),
        psf=rng.uniform(0.2, 0.3, (count, channels, 2)),
        noise=np.zeros(count),
        source=names,
        rig=names,
    )
    return network.on(CPU, np.float64), batch


@pytest.mark.parametrize("blur_after_sampling", [False, True])
@pytest.mark.parametrize(("kind", "loss"), list(zip("ABC", LOSSES, strict=True)))
def test_every_gradient_matches_finite_differences(kind, loss, blur_after_sampling, rng):
    network, batch = small_case(kind, rng)
    network.domain = network.domain._replace(blur_after_sampling=blur_after_sampling)
    observed, truth = pose(network, batch)
    assert 0.01 < np.isin(network.run(observed), (0, 1)).mean() < 0.9
    _, gradients = loss_and_gradients(network, observed, truth, loss)

    assert set(gradients) == set(network.parameters)
    for name, values in network.parameters.items():
        direction = 1e-7 * rng.standard_normal(values.shape)
        moved = (network.replace(parameters=network.parameters | {name: values + s * direction}) for s in (1, -1))
        ahead, behind = (loss_and_gradients(each, observed, truth, loss)[0] for each in moved)
        assert (gradients[name] * direction).sum() == pytest.approx((ahead - behind) / 2, rel=1e-5, abs=1e-15), name


@pytest.mark.parametrize("kind", "ABC")
def test_result_and_gradients_match_autograd_on_the_papers_equations(kind, rng):
    torch = pytest.importorskip("torch")
    network, batch = small_case(kind, rng)
    observed, truth = pose(network, batch)
    theta = {name: torch.tensor(values, requires_grad=True) for name, values in network.parameters.items()}
    planes, rows, cols = observed.start.shape
    impulses = np.eye(rows * cols).reshape(-1, 1, rows, cols).repeat(planes, axis=1)
    matrix = torch.tensor(np.array([observed.model.forward(impulse) for impulse in impulses]))

    def influence(images, t, prefix):
        """The derivative of sum_i phi_i(K_i image), by autograd too."""
        filters, weights, linear = (theta[prefix + name][t] for name in ("filters", "weights", "linear"))
        down, across = (np.pad(range(size), filters.shape[-1] // 2, "symmetric") for size in images.shape[-2:])
        z, transpose = torch.func.vjp(
            lambda x: torch.nn.functional.conv2d(x[..., down, :][..., across], filters), images
        )
        centres, sigma = np.linspace(-network.limits[prefix], network.limits[prefix], 31, retstep=True)
        gaussians = torch.exp(-0.5 * ((z[..., None] - torch.tensor(centres)) / sigma) ** 2)
        return transpose(torch.einsum("nkyxj,kj->nkyx", gaussians, weights) + linear[:, None, None] * z)[0]

    image, frames, roots = (torch.tensor(array) for array in (observed.start, observed.frames, observed.roots))
    for t, step in enumerate(theta["lambdas"]):
        residual = roots * (torch.einsum("qnpyx,nq->npyx", matrix, image.flatten(1)) - frames)
        if kind == "B":
            residual = influence(residual.flatten(0, 1)[:, None], t, "data_").reshape(frames.shape)
        data = torch.einsum("qnpyx,npyx->nq", matrix, roots * residual).reshape(image.shape)
        image = (image - influence(network.grouped(image), t, "").reshape(image.shape) - step * data).clamp(0, 1)
    ((observed.grid.crop(image).reshape(truth.shape) - torch.tensor(truth)) ** 2).mean().backward()

    np.testing.assert_allclose(network.run(observed), image.detach(), atol=1e-9)
    for name, gradient in loss_and_gradients(network, observed, truth, "mse")[1].items():
        np.testing.assert_allclose(gradient, theta[name].grad, atol=1e-8 * np.abs(gradient).max(), err_msg=name)


def test_float32_on_any_device_agrees_with_float64(device, rng):
    network, batch = small_case("B", rng, count=1, side=2, steps=1)
    wanted = loss_and_gradients(network, *pose(network, batch), "rms")
    network = network.on(device)
    loss, gradients = loss_and_gradients(network, *pose(network, batch), "rms")
    assert float(loss) == pytest.approx(wanted[0], rel=1e-4)
    for name, gradient in wanted[1].items():
        np.testing.assert_allclose(to_host(gradients[name]), gradient, atol=2e-3 * np.abs(gradient).max(), err_msg=name)


def test_the_projection_stops_the_gradient_and_passes_nan(device):
    def row(*values):
        return device.asarray([[values]])

    step, data, image = device.asarray([2.0]), row(0.25, 0.125, -0.25, 0), row(0, 0, 0, np.nan)
    unrolled.descend(row(0.25, 0.5, 0.75, 0.5), image, data, step)
    np.testing.assert_array_equal(to_host(image), [[[0, 0.25, 1, np.nan]]])
    gradient = row(1, 1, 1, 1)
    unrolled.descend_adjoint(gradient, row(0.5, 0.5, 0.5, 0.5), data, step, image)
    np.testing.assert_array_equal(to_host(gradient), [[[0, 0.25, 0, 0]]])
