"""How each Bayesian method sets its prior from the posterior so far. Each yields a new prior for each round."""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from .. import kernels
from ..kernels.device import to_host
from ..kernels.estimation.prior import student_weights
from .backgrounds import background_bounds
from .posterior import Posterior
from .spectrum import Prior

_COSINES = fft.dct(np.eye(3), norm="ortho", axis=0)
DCT = np.array([np.outer(down, across) for down in _COSINES for across in _COSINES][1:])
LAPLACIAN = np.array([[[0, 1, 0], [1, -4, 1], [0, 1, 0]]], np.float64)

_NU = 0.01
# Factors on the weights, by the finest detail as found over expected; and by the values determined to a frame pixel.
_SOFT = (0.4, 0.8), (1.6, 1.0)
_EDGY, _WELL_SEEN = ((1.4, 2.1), (1.27, 1.0)), ((0.8, 1.2), (0.0, 1.0))
_POOLING = 0.45  # output pixels
# Filters of like orientation answer to the same edges, and so share half of their amplitude.
_ORIENTATIONS = np.arctan2(*np.indices((3, 3))).ravel()[1:]
_ALIKE = np.exp(-((np.subtract.outer(_ORIENTATIONS, _ORIENTATIONS) / 0.3) ** 2)).round(1)
_SHARING = (np.eye(len(DCT)) + _ALIKE / _ALIKE.sum(axis=1, keepdims=True)) / 2


def stationary(posterior: Posterior) -> Iterator[Prior]:
    """SAR: one precision for the Laplacian everywhere, which maximises the evidence by the update g / |Q m|^2."""
    device = posterior.device
    while True:
        precision = posterior.determined[:, None] / (posterior.area * (posterior.mean_squares(LAPLACIAN) + 1e-12))
        weights = device.empty((len(precision), 1, *posterior.mean.shape[1:]))
        weights[...] = device.asarray(precision[..., None, None])
        yield Prior(LAPLACIAN, weights, precision)


def pooled_student(posterior: Posterior) -> Iterator[Prior]:
    """`vb`: Student's t on the 3x3 DCT, w_l = lambda_l a_l / K, with sqrt(u_l) averaged over nearby pixels and filters.

    Edges run on for several pixels, so the neighbours tell a weak edge from noise better than the pixel alone.
    """
    device, floor = posterior.device, None  # floor is nu / lambda
    bounds = background_bounds(posterior.data, posterior.mean)
    scale = np.repeat(_strength(posterior), len(DCT)) * (_NU + 1) / len(DCT)
    while True:
        weights = posterior.amplitudes(DCT)
        planes = weights.reshape(-1, *weights.shape[2:])
        amplitude = kernels.gaussian_blur(planes, _POOLING)
        if floor is None:
            usual = to_host(amplitude.mean(axis=(1, 2))).astype(np.float64).reshape(-1, len(DCT), 1) + 1e-12
            mix = device.asarray((usual * _SHARING / usual.mT).reshape(-1, len(DCT)))
            floor = _NU * usual.ravel() ** 2
        sums = student_weights(amplitude, mix, posterior.covered, device.asarray(scale), device.asarray(floor), planes)
        inverse, root = to_host(sums).sum(axis=1, dtype=np.float64).T / posterior.area + 1e-12
        floor = floor * (_NU + 1) * (1 - floor * inverse)  # eq. 14
        yield Prior(DCT, weights, (scale / root**2).reshape(weights.shape[:2]), bounds)


def _strength(posterior: Posterior) -> np.ndarray:
    """A factor on each channel's weights: 1 for a scene full of texture, and more for one with less fine detail.

    Filters of 3x3 cannot follow the steep spectrum of a soft scene, nor of plain edges that the frames show well, and
    would leave noise in them.
    """
    detail = posterior.fine_detail
    seen = np.interp(posterior.determined / posterior.area * posterior.data.model.scale**2, *_WELL_SEEN)
    return np.maximum(np.interp(detail, *_SOFT), np.interp(detail, *_EDGY) ** seen)
