"""The warp, the blur, the RBF and the imaging model as differentiable functions. Only this module needs PyTorch.

Each backward pass is our own adjoint or gradient kernel. There is none by motion, sigma or limits, and the RBF has no
second derivative: asking for one raises ValueError.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from . import kernels
from .imaging.model import ImagingModel
from .kernels.device import to_host
from .kernels.tensors import as_array

__all__ = ["adjoint", "forward", "gaussian_blur", "rbf", "warp", "warp_adjoint"]


def warp(
    image: torch.Tensor,
    motion: Any,
    frame_shape: tuple[int, int],
    interpolation: str = "cubic",
    *,
    boundary: str = "reflect",
) -> torch.Tensor:
    """`kernels.warp`, differentiable by `image`."""
    return _Linear.apply(image, *_warps(motion, frame_shape, image.shape[-2:], interpolation, boundary))


def warp_adjoint(
    frames: torch.Tensor,
    motion: Any,
    image_shape: tuple[int, int],
    interpolation: str = "cubic",
    *,
    boundary: str = "reflect",
) -> torch.Tensor:
    """`kernels.warp_adjoint`, differentiable by `frames`."""
    return _Linear.apply(frames, *reversed(_warps(motion, frames.shape[-2:], image_shape, interpolation, boundary)))


def gaussian_blur(
    image: torch.Tensor, sigma: Any, *, radius: int | None = None, boundary: str = "reflect"
) -> torch.Tensor:
    """`kernels.gaussian_blur`, differentiable by `image`."""
    blur = partial(kernels.gaussian_blur, sigma=_constant("sigma", sigma), radius=radius, boundary=boundary)
    return _Linear.apply(image, blur, blur)


def rbf(x: torch.Tensor, weights: torch.Tensor, *, limits: Any = (-1.0, 1.0)) -> torch.Tensor:
    """`kernels.rbf`, differentiable by `x` and `weights`."""
    return _Rbf.apply(x, torch.as_tensor(weights), _constant("limits", limits))


def forward(model: ImagingModel, image: torch.Tensor) -> torch.Tensor:
    """`model.forward`, differentiable by `image`."""
    return _Linear.apply(image, model.forward, model.adjoint)


def adjoint(model: ImagingModel, frames: torch.Tensor) -> torch.Tensor:
    """`model.adjoint`, differentiable by `frames`."""
    return _Linear.apply(frames, model.adjoint, model.forward)


def _constant(name: str, value: Any) -> Any:
    """A copy, taken outside `apply`: inside it, gradients are off and one by `value` would be lost unnoticed."""
    return np.array(to_host(as_array(name, value))).tolist()


def _warps(
    motion: Any, frame_shape: Any, image_shape: Any, interpolation: str, boundary: str
) -> tuple[Callable[..., Any], ...]:
    sampling = motion if isinstance(motion, kernels.Sampling) else kernels.Sampling(motion, frame_shape)
    return (
        lambda image: kernels.warp(image, sampling, frame_shape, interpolation, boundary=boundary),
        lambda frames: kernels.warp_adjoint(frames, sampling, image_shape, interpolation, boundary=boundary),
    )


class _Linear(torch.autograd.Function):
    """A linear operator. Its backward pass is its adjoint, so it has derivatives of every order."""

    @staticmethod
    def forward(x: torch.Tensor, operator: Any, adjoint: Any) -> torch.Tensor:
        return operator(x)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        _, ctx.operator, ctx.adjoint = inputs

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> Any:
        return _Linear.apply(upstream, ctx.adjoint, ctx.operator), None, None

    @staticmethod
    def jvp(ctx: Any, tangent: torch.Tensor, *constants: None) -> torch.Tensor:
        return _Linear.apply(tangent, ctx.operator, ctx.adjoint)


class _Rbf(torch.autograd.Function):
    @staticmethod
    def forward(x: torch.Tensor, weights: torch.Tensor, limits: Any) -> torch.Tensor:
        return kernels.rbf(x, weights, limits=limits)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        *tensors, ctx.limits = inputs
        ctx.save_for_backward(*tensors)

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> Any:
        return *_RbfGradients.apply(upstream, *ctx.saved_tensors, ctx.limits, ctx.needs_input_grad), None


class _RbfGradients(torch.autograd.Function):
    """A function of its own, since `once_differentiable` gives a silent zero where `upstream` is a constant."""

    @staticmethod
    def forward(upstream: torch.Tensor, x: torch.Tensor, weights: torch.Tensor, limits: Any, needed: Any) -> Any:
        by_x = upstream * kernels.rbf_derivative(x, weights, limits=limits) if needed[0] else None
        return by_x, kernels.rbf_weight_gradient(x, upstream, weights, limits=limits) if needed[1] else None

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """There is nothing to keep."""

    @staticmethod
    def backward(ctx: Any, *upstream: torch.Tensor) -> Any:
        raise ValueError("mfsr.autograd.rbf has no second derivative")
