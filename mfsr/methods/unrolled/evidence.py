"""What the burst network is given, in training and in use alike."""

from typing import NamedTuple

import numpy as np

from ... import kernels
from ...imaging.model import ImagingModel
from ...kernels.device import Array, device_of

FEATURES, CONDITIONS = 4, 6

_BAND = 0.2  # the weight of the next coarser octave in the local contrast
_THINNEST = 0.02  # of the usual precision
_SMOOTHING = (1e-5, 1e2)
_DENSEST = 3.0  # samples to an output pixel; more of them only lower the noise


class Camera(NamedTuple):
    """Of each of N images: the data's `precision` per output pixel, and the Laplacian's over that, its `smoothing`.

    `width` is the PSF's sigma in output pixels. `frames` is their number, and `diversity` how evenly they sample.
    """

    precision: np.ndarray
    smoothing: np.ndarray
    width: np.ndarray
    frames: float
    diversity: np.ndarray


class Evidence:
    """Frames and their samples' precisions, (N, P, h, w), and the image, (N, H, W), that a stationary prior gives.

    `power` is |H|^2 of the PSF on the grid of `rfft2`. The network sees an image as its detail over the local contrast,
    and that contrast over the noise, so the frames' units and black level mean nothing to it.

    Attributes
    ----------
    base, contrast
        An image is base + contrast x. The contrast is the start's detail nearby, and at least the noise.
    features
        (N, FEATURES, H, W): the start's x, its next coarser octave, and the logarithms of the contrast over the noise
        and of the data's precision over the usual.
    conditions
        (N, CONDITIONS), each of about unit size: 1, and the rest of the `camera`.
    """

    def __init__(
        self, model: ImagingModel, frames: Array, weights: Array, start: Array, power: Array, camera: Camera
    ) -> None:
        device, dtype = device_of(start), start.dtype
        self.model, self.frames, self.weights = model, frames, weights
        self.precision = device.asarray(camera.precision, dtype)
        per_pixel = self.precision[:, None, None]
        self.spectrum = device.asarray(power * per_pixel, dtype)

        sigma = np.round(np.broadcast_to(1.5 + 0.5 * camera.width, (2, len(start))).T, 1)
        self.base = kernels.gaussian_blur(start, sigma)
        detail, band = start - self.base, self.base - kernels.gaussian_blur(self.base, 2 * sigma)
        density = np.maximum(kernels.gaussian_blur(model.spread(weights), model.scale) / per_pixel, _THINNEST)
        energy = kernels.gaussian_blur(detail * detail + _BAND * band * band, sigma)
        self.contrast = device.asarray(np.sqrt(energy + 1 / (density * per_pixel)), dtype)
        clarity = np.log(self.contrast * np.sqrt(per_pixel)) - 1.5
        features = detail / self.contrast, band / self.contrast, clarity, np.log(density)
        self.features = device.asarray(np.stack(features, axis=1), dtype)

        conditions = np.broadcast_arrays(
            1,
            (np.log(np.clip(camera.smoothing, *_SMOOTHING)) + 4) / 3,
            2 * np.log(np.maximum(camera.width, 0.3) / 1.3),
            np.log(min(camera.frames / model.scale**2, _DENSEST)),
            3 * (camera.diversity - 0.8),
            model.scale - 2.5,
        )
        self.conditions = device.asarray(np.stack(conditions, axis=1), dtype)
