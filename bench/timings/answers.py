"""How far a kernel's answer is from the float64 reference of the tests.

Each check takes the answer and the kernel's arguments, and gives the rms error over the answer's rms. The references
are slow, so most look only at the last rows and columns, where borders, ragged vectors and the last thread all are.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import fft

from mfsr.imaging.motion import compose, shift
from mfsr.kernels import Sampling
from tests.kernels import filter_reference, reference

from ..peers.scipy import one_period

Check = Callable[..., float]
CORNER, _READ = np.s_[..., -32:, -32:], 64
LIMITS = (-1.0, 1.0)


def error(found: Any, expected: Any) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def whole(function: Callable[..., Any]) -> Check:
    return lambda answer, *args: error(answer, function(*map(_precise, args)))


def local(function: Callable[..., Any]) -> Check:
    """For a kernel whose output depends only on the pixels nearby."""
    return lambda answer, *args: error(answer[CORNER], function(*map(_near_corner, args))[CORNER])


def adjoint_of(function: Callable[..., Any]) -> Check:
    """For the adjoint of a local `function`, by the dot test."""

    def check(answer: Any, values: Any, *args: Any) -> float:
        probe = _probe(_near_corner(answer).shape)
        return _gap(_near_corner(answer), probe, np.vdot(function(probe, *args), _near_corner(values)))

    return check


def warp(answer: Any, image: Any, motion: Sampling, _: Any, interpolation: str = "bspline") -> float:
    return error(answer[CORNER], _last_samples(image, motion, 32, interpolation))


def warp_adjoint(answer: Any, frames: Any, motion: Sampling, _: Any, interpolation: str) -> float:
    """The frames that see the corner lie within `_READ` of their own."""
    probe = _probe(answer.shape)
    return _gap(answer, probe, np.vdot(_last_samples(probe, motion, _READ, interpolation), _near_corner(frames)))


def warp_with_gradient(answer: Any, image: Any, motion: Sampling, frame_shape: tuple[int, int]) -> float:
    def moved(by: np.ndarray) -> np.ndarray:
        return _last_samples(image, Sampling(compose(shift(by), motion.motion), frame_shape), 32, "bspline")

    slopes = [(moved(step) - moved(-step)) / 2e-4 for step in 1e-4 * np.eye(2)]
    return error(answer[CORNER], np.stack([moved(np.zeros(2)), *slopes]))


def spectral_product(image: Any, transfer: Any) -> np.ndarray:
    return fft.irfft2(fft.rfft2(image, workers=-1) * transfer, image.shape[-2:], workers=-1)


def circulant_product(image: Any, kernel: Any) -> np.ndarray:
    return spectral_product(image, fft.rfft2(one_period(kernel, image.shape[-2:]), workers=-1))


def bank_rbf(image: Any, filters: Any, weights: Any) -> np.ndarray:
    return filter_reference.bank_rbf(image, filters, weights, np.zeros(len(filters)), LIMITS)


def rbf_weight_gradient(answer: Any, x: Any, upstream: Any, weights: Any) -> float:
    """For an `upstream` that is zero outside the corner."""
    basis = filter_reference.gaussians(x[CORNER], len(weights), LIMITS)[0]
    return error(answer, upstream[CORNER].ravel() @ basis.reshape(-1, len(weights)))


def bank_rbf_gradients(answer: Any, image: Any, upstream: Any, *parameters: Any) -> float:
    """For the same `upstream`, by a finite difference along the gradients themselves."""
    found = [_near_corner(part) for part in answer[:3]]

    def value(by: float) -> float:
        moved = (
            x + by * part / np.vdot(part, part)
            for x, part in zip((_near_corner(image), *parameters), found, strict=True)
        )
        return float(np.vdot(bank_rbf(*moved), _near_corner(upstream)))

    return error(len(found), (value(1e-4) - value(-1e-4)) / 2e-4)


def _precise(value: Any) -> Any:
    return value.astype(np.promote_types(value.dtype, np.float64)) if isinstance(value, np.ndarray) else value


def _near_corner(value: Any) -> Any:
    """Filters and tables are smaller than this part, and stay whole."""
    return _precise(value[..., -_READ:, -_READ:] if np.ndim(value) > 1 else value)


def _last_samples(image: Any, motion: Sampling, count: int, interpolation: str) -> np.ndarray:
    shape = np.minimum(motion.frame_shape, count)
    return reference.warp(image, compose(motion.motion, shift(motion.frame_shape - shape)), shape, interpolation)


def _probe(shape: tuple[int, ...]) -> np.ndarray:
    probe = np.zeros(shape)
    probe[CORNER] = np.random.default_rng(1).standard_normal(probe[CORNER].shape)
    return probe


def _gap(answer: Any, probe: np.ndarray, expected: float) -> float:
    return float(abs(np.vdot(answer[CORNER], probe[CORNER]) - expected) / np.linalg.norm(answer[CORNER]))
