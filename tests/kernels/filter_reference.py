"""Slow, obvious float64 versions of the filter bank and the RBF activation."""

import numpy as np

from .reference import folded


def _taps(shape, filters, boundary):
    """Each tap of all filters, (K, C), with the rows and columns that it reads."""
    height, width = filters.shape[-2:]
    for i, j in np.ndindex(height, width):
        rows = folded(np.arange(shape[-2]) + i - height // 2, shape[-2], boundary)
        cols = folded(np.arange(shape[-1]) + j - width // 2, shape[-1], boundary)
        yield filters[..., i, j].reshape(len(filters), -1), (..., rows[:, None], cols)


def bank(image, filters, boundary="reflect"):
    image = image if filters.ndim == 4 else image[..., None, :, :]
    return sum(np.einsum("kc,...cyx->...kyx", tap, image[at]) for tap, at in _taps(image.shape, filters, boundary))


def bank_adjoint(responses, filters, boundary="reflect"):
    channels = filters.shape[1] if filters.ndim == 4 else 1
    image = np.zeros((*responses.shape[:-3], channels, *responses.shape[-2:]))
    for tap, at in _taps(image.shape, filters, boundary):
        np.add.at(image, at, np.einsum("kc,...kyx->...cyx", tap, responses))
    return image if filters.ndim == 4 else image[..., 0, :, :]


def gaussians(x, count, limits):
    """Each RBF and its derivative at `x`, along a new last axis."""
    centres, sigma = np.linspace(*limits, count, retstep=True)
    distance = (np.asarray(x)[..., None] - centres) / sigma
    values = np.exp(-0.5 * distance**2)
    return values, -distance / sigma * values


def rbf(x, weights, limits):
    """Klatzer's eq. 6 and its derivative."""
    weights = weights[:, None, None] if weights.ndim == 2 else weights
    return [(basis * weights).sum(-1) for basis in gaussians(x, weights.shape[-1], limits)]


def bank_rbf(image, filters, weights, linear, limits, boundary="reflect"):
    responses = bank(image, filters, boundary)
    return bank_adjoint(rbf(responses, weights, limits)[0] + linear[:, None, None] * responses, filters, boundary)
