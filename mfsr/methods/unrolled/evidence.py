"""What the burst network is given, in training and in use alike."""

from typing import NamedTuple

import numpy as np

from ... import kernels
from ...imaging.model import ImagingModel
from ...kernels.device import Array, device_of
from ...kernels.unrolled.burst import fill_features, local_energy

FEATURES, CONDITIONS = 4, 7

_DENSEST = 4.0  # samples to an output pixel; more of them only lower the noise


class Findings(NamedTuple):
    """What the Bayesian solver has found of N images, from `frames` and their samples' precisions, (N, P, h, w).

    `mean` and `variance` are its posterior's, (N, H, W). The rest is (N,), or one number for all: the data's
    `precision` per output pixel; the prior's over that, its `smoothing`; the `fine_detail` found over that expected;
    the PSF's `width` in output pixels; how many frames were `used`, and their `diversity`.
    """

    frames: Array
    weights: Array
    mean: Array
    variance: Array
    precision: np.ndarray
    smoothing: np.ndarray
    fine_detail: np.ndarray
    width: np.ndarray
    used: np.ndarray
    diversity: np.ndarray


class Evidence:
    """`Findings` in units of their own, so that the frames' units and black level mean nothing to the network.

    `power` is |H|^2 of the model's PSF, on the grid of `rfft2`.

    Attributes
    ----------
    start, doubt
        An image is start + doubt x, where the doubt is the posterior's standard deviation nearby.
    base, contrast
        Its detail is (image - base) / contrast. The contrast is the start's detail nearby, and at least the noise.
    features
        (N, FEATURES, H, W): the start's next coarser octave over the contrast; and the logarithms of the contrast over
        the noise, of the doubt over the contrast, and of the data's precision over the usual.
    conditions
        (N, CONDITIONS), each of about unit size: 1, and what is known of the whole image.
    """

    def __init__(self, model: ImagingModel, power: Array, found: Findings) -> None:
        start, device, dtype = found.mean, device_of(found.mean), found.mean.dtype
        self.model, self.frames, self.weights, self.start = model, found.frames, found.weights, start
        self.precision = device.asarray(found.precision, dtype)
        self.spectrum = device.asarray(power * self.precision[:, None, None], dtype)

        sigma = 1.5 + 0.6 * model.scale / 2
        self.base = kernels.gaussian_blur(start, sigma)
        wider, energy = kernels.gaussian_blur(self.base, 2 * sigma), device.empty(start.shape, dtype)
        local_energy(energy, start, self.base, wider)
        self.contrast, self.doubt = kernels.gaussian_blur(energy, sigma), kernels.gaussian_blur(found.variance, 1.0)
        density = kernels.gaussian_blur(model.spread(found.weights), model.scale)
        self.features = device.empty((len(start), FEATURES, *start.shape[1:]), dtype)
        fill_features(self.contrast, self.doubt, self.base, wider, density, self.precision, self.features)

        conditions = np.broadcast_arrays(
            1,
            (np.log(np.clip(found.smoothing, 1e-5, 1e2)) + 3) / 2.5,
            2 * np.log(np.clip(found.fine_detail, 0.2, 5)),
            2 * np.log(np.maximum(found.width, 0.3) / 1.3),
            np.log(np.minimum(found.used / model.scale**2, _DENSEST)),
            3 * (found.diversity - 0.8),
            model.scale - 2.5,
        )
        self.conditions = device.asarray(np.stack(conditions, axis=1), dtype)
