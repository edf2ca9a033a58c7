"""The affine warp with sampling, its exact adjoint, and its derivative by position."""

from typing import Any

from ..arguments import output, plane_shape, planes, real_arrays
from ..boundary import wraps
from ..device import Array
from .geometry import Sampling
from .interpolation import INTERPOLATIONS, Interpolation


def warp(
    image: Array,
    motion: Any,
    frame_shape: tuple[int, int],
    interpolation: str = "cubic",
    *,
    boundary: str = "reflect",
    out: Array | None = None,
) -> Array:
    """Sample `image`, (..., H, W), once for each matrix: frames[..., k, i, j] = image(motion[k] @ (i, j, 1)).

    `motion` is (P, 2, 3) and the result (..., P, h, w). A single (2, 3) matrix gives (..., h, w), and (..., P, 2, 3)
    gives each image of the batch its own motion. `interpolation` is "linear", "cubic" (Keys, a = -1/2),
    "lanczos3", or "bspline", which takes `image` as the coefficients of a cubic spline. The warp samples: it does not
    anti-alias.
    """
    device, (image,) = real_arrays(image=image)
    images = planes("image", image)
    sampling = _sampling(motion, frame_shape, image.shape[:-2])
    out = output(out, (*image.shape[:-2], *sampling.motion.shape[-3:-2], *sampling.frame_shape), image, image)
    frames = out.reshape(len(images), sampling.matrices.shape[1], *sampling.frame_shape)
    device.schedule(__name__).warp(images, sampling, _interpolation(interpolation), wraps(boundary), frames)
    return out


def warp_adjoint(
    frames: Array,
    motion: Any,
    image_shape: tuple[int, int],
    interpolation: str = "cubic",
    *,
    boundary: str = "reflect",
    out: Array | None = None,
) -> Array:
    """The exact adjoint of `warp`: spread `frames`, (..., P, h, w), over one image, (..., H, W)."""
    device, (frames,) = real_arrays(frames=frames)
    stack = planes("frames", frames)
    sampling = _sampling(motion, frames.shape[-2:], frames.shape[:-3])
    count = sampling.motion.shape[-3:-2]
    if count and frames.shape[-3:-2] != count:
        raise ValueError(
            f"motion is for {count[0]} frames, so frames must be (..., {count[0]}, h, w), not {frames.shape}"
        )
    out = output(out, (*frames.shape[: -2 - len(count)], *plane_shape("image_shape", image_shape)), frames, frames)
    images = planes("image", out)
    stack = stack.reshape(len(images), sampling.matrices.shape[1], *sampling.frame_shape)
    device.schedule(__name__).warp_adjoint(stack, sampling, _interpolation(interpolation), wraps(boundary), images)
    return out


def warp_with_gradient(image: Array, motion: Any, frame_shape: tuple[int, int], *, out: Array | None = None) -> Array:
    """The "bspline" `warp`, and its derivatives along the image's rows and columns, stacked on a new first axis."""
    device, (image,) = real_arrays(image=image)
    images = planes("image", image)
    sampling = _sampling(motion, frame_shape, image.shape[:-2])
    out = output(out, (3, *image.shape[:-2], *sampling.motion.shape[-3:-2], *sampling.frame_shape), image, image)
    frames = out.reshape(3, len(images), sampling.matrices.shape[1], *sampling.frame_shape)
    device.schedule(__name__).warp_with_gradient(images, sampling, frames)
    return out


def _sampling(motion: Any, frame_shape: tuple[int, int], batch: tuple[int, ...]) -> Sampling:
    sampling = motion if isinstance(motion, Sampling) else Sampling(motion, frame_shape)
    if sampling.frame_shape != tuple(frame_shape):
        raise ValueError(f"motion was prepared for frames of {sampling.frame_shape}, not {frame_shape}")
    if sampling.motion.shape[:-3] not in ((), batch):
        raise ValueError(f"motion is for a batch of shape {sampling.motion.shape[:-3]}, not {batch}")
    return sampling


def _interpolation(name: str) -> Interpolation:
    if name not in INTERPOLATIONS:
        raise ValueError(f"interpolation must be one of {', '.join(INTERPOLATIONS)}, not {name!r}")
    return INTERPOLATIONS[name]
