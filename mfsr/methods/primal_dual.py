"""Chambolle and Pock's primal-dual algorithm, over-relaxed, for a data term plus TV or TGV."""

import math
from collections.abc import Iterator

import numpy as np

from ..imaging.model import ImagingModel
from ..imaging.psf import GaussianPSF, gaussian_psf
from ..kernels import variation
from ..kernels.device import Array, device_of

_RELAXATION = 1.9
_SLOPE_STEP = 0.4  # of the image's step: slopes are smaller than intensities
_SPLIT = math.sqrt(_SLOPE_STEP / 8)  # e, in |a - b|^2 <= (1 + e) |a|^2 + (1 + 1 / e) |b|^2
# Output pixels. A Gaussian G of the first sigma has |G|^2 + 0.9 |grad|^2 / 8 <= 1 at every frequency. Below the second,
# Gaussians that are sampled at whole pixels no longer factor.
_SET_ASIDE, _LEAST_BLUR = 0.39, 0.7


def primal_dual(
    model: ImagingModel,
    frames: Array,
    weights: Array,
    image: Array,
    slope: Array,
    radii: tuple[float, ...],
    robust: bool,
    step: float,
) -> Iterator[Array]:
    """Move `image`, u, and `slope`, v, in place towards the minimiser, for ever. Yield the squares of each move of u.

        sum w (B u - f)^2 / 2  +  radii[0] sum |grad u - v|  +  radii[1] sum |E v|

    With one radius the slope has no planes, which is TV; with two this is TGV. If `robust` the data term is
    sum w |B u - f|.
    `step`, the image's, sets the speed and not the answer: the other steps are the largest that it allows.
    """
    device, (channels, *shape), second_order = device_of(frames), image.shape, len(radii) - 1
    slope_ahead, edges, bends = (
        device.full((components * channels, *shape), 0, image.dtype)
        for components in (2 * second_order, 2, 3 * second_order)
    )
    ahead, pull = (device.full(image.shape, 0, image.dtype) for _ in range(2))
    residual, predicted = (device.full(frames.shape, 0, image.dtype) for _ in range(2))
    slope_step = second_order * _SLOPE_STEP * step
    data_step, edge_step, bend_step = (share / step for share in _dual_steps(model, weights, second_order))

    while True:
        moves = variation.descend_image(image, ahead, pull, edges, step, _RELAXATION)
        if second_order:
            variation.descend_slope(slope, slope_ahead, edges, bends, slope_step, _RELAXATION)
            variation.ascend_bends(bends, slope_ahead, bend_step, radii[1], _RELAXATION)
        variation.ascend_edges(edges, ahead, slope_ahead, edge_step, radii[0], _RELAXATION)
        model.forward(ahead, predicted)
        variation.ascend_data(residual, predicted, frames, weights, data_step, _RELAXATION, robust)
        model.adjoint(residual, pull)
        yield moves


def _dual_steps(model: ImagingModel, weights: Array, second_order: int) -> tuple[float, float, float]:
    """For the data, the edges and the bends: the steps that keep the whole operator's norm within 1, at a step of 1.

    The data and the prior must share that bound. But if B blurs, it passes the low frequencies and the gradient the
    high ones, and each can have nearly all of it: B = A G, and |B u|^2 <= |A|^2 |G u|^2. |grad|^2 and |E|^2 are 8.
    """
    data_share = edge_share = 0.5
    if isinstance(model.psf, GaussianPSF) and not model.blur_after_sampling:
        sigmas = model.scale * np.array(model.psf.sigma)
        if sigmas.min() >= _LEAST_BLUR:
            model = model.replace(psf=gaussian_psf(np.sqrt(sigmas**2 - _SET_ASIDE**2) / model.scale))
            data_share, edge_share = 1.0, 0.9
    edge_step = edge_share / (8 * (1 + second_order * _SPLIT))
    bend_step = (1 / _SLOPE_STEP - edge_step * (1 + 1 / _SPLIT)) / 8
    return data_share / _squared_norm(model, weights), edge_step, bend_step


def _squared_norm(model: ImagingModel, weights: Array) -> float:
    """A little over |B|^2 on the samples in use.

    The densest cover bounds it where B has no negative entries. Interpolation has some, which matter if there is little
    blur, and power iteration finds that case.
    """
    device = device_of(weights)
    used = device.asarray(weights > 0, weights.dtype)
    vector = device.full((len(model.psf.kernels(model.scale)), *model.shape), 1, weights.dtype)
    bound = 0.0
    for _ in range(4):
        product = model.normal(vector, used)
        bound = max(bound, math.sqrt(float((product * product).sum() / (vector * vector).sum())))
        if _ == 0:
            bound = max(bound, float(product.max()))
        vector = product / bound
    return 1.1 * bound
