"""NumPy and SciPy. Each function takes the arguments of ours of the same name, and returns the call to time.

Outputs, sampling matrices and a small kernel's transfer function are made beforehand.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import fft, sparse

from mfsr.data_gen.motion import sample_positions
from mfsr.kernels import Sampling, threads
from mfsr.kernels.warp.interpolation import INTERPOLATIONS, Interpolation

Call = Callable[[], Any]
SMALL_SUPPORT = 15 * 15


def sampling_matrix(sampling: Sampling, method: Interpolation, shape: tuple[int, int]) -> sparse.csr_array:
    """The warp as a matrix, whose taps beyond the border fall on it."""
    positions = np.moveaxis(sample_positions(sampling.matrices[0], sampling.frame_shape), 1, 0).reshape(2, -1)
    pixels = np.floor(positions).astype(np.int32)[..., None] + np.arange(method.taps) + 1 - method.taps // 2
    down, across = np.stack(method.weights(positions % 1), axis=-1).astype(np.float32)
    places = np.ravel_multi_index((pixels[0, :, :, None], pixels[1, :, None]), shape, mode="clip").astype(np.int32)
    starts = np.arange(0, places.size + 1, method.taps**2, dtype=np.int32)
    entries = (down[:, :, None] * across[:, None]).ravel(), places.ravel(), starts
    return sparse.csr_array(entries, (len(places), shape[0] * shape[1]))


def warp_adjoint(frames: np.ndarray, motion: Sampling, image_shape: tuple[int, int], interpolation: str) -> Call:
    matrix = sampling_matrix(motion, INTERPOLATIONS[interpolation], image_shape).T.tocsr()
    if frames.ndim == 3:
        return lambda: (matrix @ frames.ravel()).reshape(image_shape)
    # A channel at a time is quicker than all at once.
    return lambda: np.stack([(matrix @ channel.ravel()).reshape(image_shape) for channel in frames])


def diagonal_product(x: np.ndarray, diagonal: np.ndarray) -> Call:
    return partial(np.multiply, x, diagonal, np.empty_like(x))


def dot(a: np.ndarray, b: np.ndarray) -> Call:
    return partial(np.vdot, a, b)


def cg_advance(x: Any, residual: Any, direction: Any, product: Any, top: Any, bottom: Any) -> Call:
    step = np.empty_like(x)

    def call() -> Any:
        np.add(x, np.multiply(direction, top / bottom, step), x)
        np.subtract(residual, np.multiply(product, top / bottom, step), residual)
        return np.vdot(residual, residual)

    return call


def cg_turn(direction: Any, residual: Any, top: Any, bottom: Any) -> Call:
    return lambda: np.add(np.multiply(direction, top / bottom, direction), residual, direction)


def spectral_product(image: np.ndarray, transfer: np.ndarray) -> Call:
    def call() -> np.ndarray:
        spectrum = fft.rfft2(image, workers=threads.THREADS)
        spectrum *= transfer
        return fft.irfft2(spectrum, image.shape[-2:], overwrite_x=True, workers=threads.THREADS)

    return call


def circulant_product(image: np.ndarray, kernel: np.ndarray) -> Call:
    def product() -> Call:
        return spectral_product(image, fft.rfft2(one_period(kernel, image.shape[-2:]), workers=threads.THREADS))

    return product() if kernel.size <= SMALL_SUPPORT else lambda: product()()


def one_period(kernel: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A kernel that is no larger than `shape`, with its centre at the origin."""
    period = np.zeros(shape, kernel.dtype)
    period[np.ix_(*(np.arange(size) - size // 2 for size in kernel.shape))] = kernel
    return period
