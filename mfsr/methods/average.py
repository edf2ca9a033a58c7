"""The average of the aligned frames."""

import numpy as np

from .. import kernels
from ..imaging.model import ImagingModel
from ..imaging.smoothing import filled_ratio
from ..kernels.device import Array


def average(model: ImagingModel, frames: Array, weights: Array, usual: float | None = None) -> Array:
    """B'(w y) / B'w for frames (..., P, h, w) and weights (P, h, w): Klatzer's start.

    Where the samples are too sparse for the PSF to join them up, a wider average fills in. `usual` is the weight that
    most output pixels get: by default, the mean.
    """
    total = model.adjoint(kernels.diagonal_product(frames, weights))
    weight = model.adjoint(weights if len(model.psf.kernels(1)) == 1 else np.broadcast_to(weights, frames.shape))
    usual = usual or float(weights.mean()) * weights.shape[-3] / model.scale**2
    thin = min(usual, max(0.5 / model.scale**2, usual / 4))
    return filled_ratio(total, weight, max(thin, 1e-6), 0.5 * model.scale + 0.5)
