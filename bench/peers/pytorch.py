"""PyTorch. Each function takes the arguments of ours of the same name, and returns the call to time.

Sampling grids and a small kernel's transfer function are made beforehand, and filters pad with zeros.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, from_numpy
from torch.nn import functional

from mfsr.data_gen.motion import sample_positions
from mfsr.kernels import Sampling

from .scipy import SMALL_SUPPORT, one_period

Call = Callable[[], Tensor]
_MODES = {"linear": "bilinear", "cubic": "bicubic"}
_compiled = partial(torch.compile, dynamic=True)


def warp(image: np.ndarray, motion: Sampling, frame_shape: tuple[int, int], interpolation: str) -> Call | None:
    """None for an interpolation that it lacks."""
    return partial(_sampler(motion, image.shape, interpolation), from_numpy(image)) if interpolation in _MODES else None


def warp_adjoint(frames: np.ndarray, motion: Sampling, image_shape: tuple[int, int], interpolation: str) -> Call | None:
    if interpolation not in _MODES:
        return None
    image = torch.zeros(*frames.shape[:-3], *image_shape, requires_grad=True)
    sampled = _sampler(motion, image.shape, interpolation)(image)
    return lambda: torch.autograd.grad(sampled, image, from_numpy(frames), retain_graph=True)[0]


def filter_bank(image: np.ndarray, filters: np.ndarray) -> Call:
    return partial(_correlate, from_numpy(image), from_numpy(filters))


def filter_bank_adjoint(responses: np.ndarray, filters: np.ndarray) -> Call:
    return partial(_transpose, from_numpy(responses), from_numpy(filters))


def filter_bank_normal(image: np.ndarray, filters: np.ndarray, weights: np.ndarray) -> Call:
    bank = from_numpy(filters)
    return lambda: _transpose(_correlate(from_numpy(image), bank).mul_(from_numpy(weights)), bank)


def spectral_product(image: np.ndarray, transfer: Any) -> Call:
    pixels, factor = from_numpy(image), torch.as_tensor(transfer)
    return lambda: torch.fft.irfft2(torch.fft.rfft2(pixels).mul_(factor), image.shape[-2:])


def circulant_product(image: np.ndarray, kernel: np.ndarray) -> Call:
    def product() -> Call:
        return spectral_product(image, torch.fft.rfft2(from_numpy(one_period(kernel, image.shape[-2:]))))

    return product() if kernel.size <= SMALL_SUPPORT else lambda: product()()


def rbf(x: np.ndarray, weights: np.ndarray) -> Call:
    return lambda: _rbf(from_numpy(x.ravel()), from_numpy(weights), weights.size).view(x.shape)


def rbf_derivative(x: np.ndarray, weights: np.ndarray) -> Call:
    return lambda: _rbf_derivative(from_numpy(x.ravel()), from_numpy(weights), weights.size).view(x.shape)


def rbf_weight_gradient(x: np.ndarray, upstream: np.ndarray, weights: np.ndarray) -> Call:
    return partial(_rbf_weight_gradient, from_numpy(x.ravel()), from_numpy(upstream.ravel()), weights.size)


def _gaussians(x: Tensor, count: int) -> list[tuple[Tensor, Tensor]]:
    """Each distance and Gaussian. A list compiles into one vector loop over `x`; the clamp avoids slow subnormals."""
    distances = [(x + 1) * ((count - 1) / 2) - centre for centre in range(count)]
    return [(distance, torch.exp((-0.5 * distance * distance).clamp(min=-60))) for distance in distances]


@_compiled
def _rbf(x: Tensor, weights: Tensor, count: int) -> Tensor:
    return sum(weights[j] * value for j, (_, value) in enumerate(_gaussians(x, count)))


@_compiled
def _rbf_derivative(x: Tensor, weights: Tensor, count: int) -> Tensor:
    return sum(weights[j] * gap * value for j, (gap, value) in enumerate(_gaussians(x, count))) * ((1 - count) / 2)


@_compiled
def _rbf_weight_gradient(x: Tensor, upstream: Tensor, count: int) -> Tensor:
    return torch.stack([(upstream * value).sum() for _, value in _gaussians(x, count)])


def _sampler(motion: Sampling, shape: tuple[int, ...], interpolation: str) -> Callable[[Tensor], Tensor]:
    """Frames are the batch, over which it spreads its threads; colours are channels, which share their weights."""
    positions = np.moveaxis(sample_positions(motion.motion, motion.frame_shape)[:, ::-1], 1, -1)
    grid = torch.tensor((2 * positions + 1) / shape[:-3:-1] - 1, dtype=torch.float32).contiguous()

    def sample(image: Tensor) -> Tensor:
        batch = image.expand(len(grid), *(shape[:-2] or (1,)), -1, -1)
        return functional.grid_sample(batch, grid, _MODES[interpolation], "reflection", False).swapaxes(0, 1).squeeze(0)

    return sample


def _correlate(image: Tensor, filters: Tensor) -> Tensor:
    return functional.conv2d(image.unsqueeze(-3), filters[:, None], padding="same")


def _transpose(responses: Tensor, filters: Tensor) -> Tensor:
    return functional.conv2d(responses, filters.flip(1, 2)[None], padding="same").squeeze(-3)
