"""The loss of a batch of scans, and its gradient by every parameter, by the adjoint of each step."""

from .. import kernels
from ..imaging.model import ImagingModel
from ..imaging.psf import gaussian_psf
from ..io.dataset import Batch
from ..kernels import unrolled
from ..kernels.device import Array, device_of
from ..methods.unrolled.base import Parameters
from ..methods.unrolled.network import Step, UnrolledNetwork
from ..methods.unrolled.observation import Observation
from .losses import loss_and_slope


def pose(network: UnrolledNetwork, batch: Batch) -> tuple[Observation, Array]:
    """A batch as one observation whose planes each have their own motion and PSF, and its truth, (N, C, H, W)."""
    like = network.parameters["lambdas"]
    device, (count, channels, *samples) = device_of(like), batch.frames.shape
    sigmas = batch.psf.reshape(-1, 2)
    imaging = ImagingModel(
        batch.motion.repeat(channels, axis=0),
        (samples[1], samples[2]),
        gaussian_psf(sigmas[0] if (sigmas == sigmas[0]).all() else sigmas),
        batch.truth.shape[2:],
        scale=network.domain.scale,
        blur_after_sampling=network.domain.blur_after_sampling,
    )
    frames = device.asarray(batch.frames.reshape(count * channels, *samples), like.dtype)
    return Observation(imaging, frames, device.full(frames.shape, 1)), device.asarray(batch.truth, like.dtype)


def loss_and_gradients(
    network: UnrolledNetwork, observed: Observation, truth: Array, loss: str
) -> tuple[Array, Parameters]:
    tape: list[Step] = []
    image = network.run(observed, tape)
    value, slope = loss_and_slope(observed.grid.crop(image).reshape(truth.shape) - truth, truth[0].size, loss)
    gradient = device_of(image).full(image.shape, 0, image.dtype)
    inside = observed.grid.crop(gradient)
    inside[...] = slope.reshape(inside.shape)
    gradient *= (image > 0) & (image < 1)
    return value, backward(network, observed, tape, gradient)


def backward(network: UnrolledNetwork, observed: Observation, tape: list[Step], gradient: Array) -> Parameters:
    """Take `gradient`, g, which is by the last step's result before its projection, back through the steps.

    A step is  u - R(u) - lambda A' D(A u - f),  so its adjoint is  g - R'(u) g - lambda A' D'(r) A g.
    """
    model, lambdas, device = observed.model, network.parameters["lambdas"], device_of(gradient)
    slopes = {name: device.empty(values.shape, values.dtype) for name, values in network.parameters.items()}
    for t in reversed(range(len(tape))):
        image, residual, influence = tape.pop()
        prior = kernels.filter_bank_rbf_gradients(network.grouped(image), network.grouped(gradient), **network.bank(t))
        for name in ("filters", "weights", "linear"):
            slopes[name][t] = -getattr(prior, name)
        seen = observed.back.forward(gradient)
        slopes["lambdas"][t] = -kernels.dot(seen, influence)
        if network.kind == "B":
            upstream = kernels.diagonal_product(seen, observed.roots, out=seen)[..., None, :, :]
            data = kernels.filter_bank_rbf_gradients(residual[..., None, :, :], upstream, **network.bank(t, "data_"))
            for name in ("filters", "weights", "linear"):
                slopes["data_" + name][t] = -lambdas[t] * getattr(data, name)
            kernels.diagonal_product(data.image.reshape(seen.shape), observed.roots, out=seen)
        else:
            kernels.diagonal_product(seen, observed.weights, out=seen)
        unrolled.descend_adjoint(gradient, prior.image, model.adjoint(seen), lambdas[t : t + 1], image)
    return slopes
