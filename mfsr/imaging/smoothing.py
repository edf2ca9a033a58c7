"""Smoothing that passes over missing pixels."""

import numpy as np

from .. import kernels
from ..kernels.device import Array

_WIDEST = 40.0  # pixels; what is still uncovered then takes the mean


def filled_ratio(total: Array, weight: Array, enough: float, sigma: float) -> Array:
    """total / weight. Where `weight` is short of `enough`, ever wider blurs from `sigma` on make up the rest."""
    lack = np.maximum(enough - weight, 0)
    if not lack.any():
        return total / weight
    if sigma > _WIDEST:
        sums = [array.sum(axis=(-2, -1), keepdims=True) for array in (total, weight)]
        wider = sums[0] / np.maximum(sums[1], 1e-20)
    else:
        blurred = [kernels.gaussian_blur(array, sigma) for array in (total, weight)]
        wider = filled_ratio(blurred[0], blurred[1], enough / 30, 3 * sigma)
    return (total + lack * wider) / (weight + lack)


def smooth(images: Array, good: Array, sigma: float) -> tuple[Array, Array]:
    """A Gaussian blur of the `good` pixels, and how far each blurred pixel can be trusted, from 0 to 1."""
    if good.min() == 1:
        return kernels.gaussian_blur(images, sigma), good
    share = kernels.gaussian_blur(good, sigma)
    blurred = filled_ratio(kernels.gaussian_blur(images * good, sigma), share, 0.05, 2 * sigma)
    # Against the share that a good pixel usually has about it, so that scattered holes leave some trust.
    usual = (share * good).sum(axis=(1, 2), keepdims=True) / (good.sum(axis=(1, 2), keepdims=True) + 1e-9)
    return blurred, np.clip(2 * share / (usual + 1e-9) - 1, 0, 1) ** 2
