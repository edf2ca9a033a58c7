"""Total variation and total generalised variation: Klatzer's baselines, eq. 2."""

import math
from itertools import islice

import numpy as np

from ..imaging.model import ImagingModel
from ..kernels.device import Array, device_of
from ..kernels.memory import recycling
from .callback import Callback
from .primal_dual import primal_dual

_CHECK_EVERY = 10
_MOST_ITERATIONS = 5000
_BEND_WEIGHT = 2.0  # TGV's second weight over its first
_STEP = 0.04  # times 1 / weight; about the quickest on print and photographs alike

# A constant, then the powers of the noise, the scale, the channels, the frames' roughness and the PSF's width.
_WEIGHT_LAW = {
    (1, "l2"): (0.084, 1.65, -1.43, 0.15, -1.03, -2.5),
    (2, "l2"): (0.089, 1.65, -1.5, 0.14, -1.01, -2.49),
    (1, "l1"): (0.085, 1.68, -1.0, 0.21, -0.98, -2.27),
    (2, "l1"): (0.097, 1.64, -1.24, 0.14, -1.02, -2.2),
}
_FITTED_WIDTHS = 0.3, 0.8  # frame pixels


class VariationSolver:
    """Minimises sum w (B u - f)^2 / 2 + weight R(u), or with sum w |B u - f| as the data term.

    Parameters
    ----------
    order
        1 for TV, R = sum |grad u|. 2 for TGV, R = min over v of sum |grad u - v| + 2 |E v|. Norms couple the channels.
    data_term
        "l2", or "l1", which withstands outliers.
    weight
        In the frames' units for "l2", and a pure number for "l1". If None it is chosen from the noise and the frames.
    tolerance
        Stop when an iteration moves the image by less than this, in rms, over the frames' standard deviation.

    After a solve, `last_weight` and `iterations` say what it used, and `slope` is TGV's v, (2 C, H, W).
    """

    def __init__(
        self,
        model: ImagingModel,
        order: int = 1,
        data_term: str = "l2",
        weight: float | None = None,
        tolerance: float = 2e-4,
    ) -> None:
        if order not in (1, 2):
            raise ValueError(f"order must be 1 for TV or 2 for TGV, not {order!r}")
        if data_term not in ("l2", "l1"):
            raise ValueError(f"data_term must be 'l2' or 'l1', not {data_term!r}")
        if weight is not None and not 0 < weight < math.inf:
            raise ValueError(f"weight must be a positive number, or None to choose it, not {weight}")
        self.model, self.order, self.data_term, self.weight, self.tolerance = model, order, data_term, weight, tolerance
        self.last_weight, self.iterations, self.slope = weight, 0, None

    @recycling()
    def solve(
        self, frames: Array, weights: Array | None, noise: float, start: Array, callback: Callback | None = None
    ) -> Array:
        """The image, (C, H, W), from frames (C, P, h, w) with weights (P, h, w): 0 for samples to ignore.

        `noise` is the standard deviation of a sample of weight 1. `start` is left as it is. `callback` hears how far
        along the solve is, from 0 to 1.
        """
        device = device_of(frames, weights, start)
        weights = device.full(frames.shape[1:], 1) if weights is None else device.asarray(weights)
        self._check(frames, weights, noise, start)
        frames, level, spread = _standardised(frames, weights)
        image = device.asarray((start - level) / spread)
        noise = max(float(noise) / spread, 1e-3)  # no model of a camera is better than this

        robust = self.data_term == "l1"
        unit = (
            1 / noise if robust else spread
        )  # of the weight, in a problem whose duals are about as large as the noise
        radius = self._chosen_radius(frames, weights, noise) if self.weight is None else self.weight / unit
        radii = (radius, _BEND_WEIGHT * radius)[: self.order]
        step = _STEP / radius
        slope = device.full((2 * (self.order - 1) * len(image), *image.shape[1:]), 0)
        moves = primal_dual(
            self.model, frames, weights * noise if robust else weights, image, slope, radii, robust, step
        )
        self.last_weight, self.iterations = radius * unit, 0
        for move in islice(moves, _CHECK_EVERY - 1, _MOST_ITERATIONS, _CHECK_EVERY):
            self.iterations += _CHECK_EVERY
            if callback:
                callback(1 - 0.98**self.iterations)
            if float(move.sum()) <= self.tolerance**2 * image.size:
                break
        self.slope = slope * spread
        return image * spread + level

    def _chosen_radius(self, frames: Array, weights: Array, noise: float) -> float:
        """A power law, fitted to the weights with the best PSNR on simulated bursts and scans."""
        constant, *powers = _WEIGHT_LAW[self.order, self.data_term]
        scale, kernel = self.model.scale, self.model.psf.kernels(self.model.scale)[0]
        width = 1 / (scale * math.sqrt(4 * math.pi * np.sum(kernel**2)))  # a Gaussian's sigma, for any kernel
        factors = noise, scale, len(frames), _roughness(frames, weights, noise), float(np.clip(width, *_FITTED_WIDTHS))
        return constant * math.prod(factor**power for factor, power in zip(factors, powers, strict=True))

    def _check(self, frames: Array, weights: Array, noise: float, start: Array) -> None:
        samples = (len(self.model.motion), *self.model.frame_shape)
        expected = (len(frames), *samples), samples, (len(frames), *self.model.shape)
        if (found := (frames.shape, weights.shape, start.shape)) != expected:
            raise ValueError(f"for this model, frames, weights and start must have the shapes {expected}, not {found}")
        if not 0 <= noise < math.inf:
            raise ValueError(f"noise must be a standard deviation, at least 0, not {noise}")
        if not float(weights.min()) >= 0 or not 0 < float(weights.max()) < math.inf:
            raise ValueError("weights must be finite, at least 0, and not all 0")


def _standardised(frames: Array, weights: Array) -> tuple[Array, float, float]:
    """The frames with mean 0 and variance 1, and 0 where ignored; and the mean and deviation that they had."""
    used = weights > 0
    count = len(frames) * float(used.sum())
    level = float(np.where(used, frames, 0).sum(dtype=np.float64)) / count
    if not math.isfinite(level):
        raise ValueError("frames hold NaN or infinity: give those samples weight 0")
    frames = np.where(used, frames - level, 0)
    peak = float(abs(frames).max()) or abs(level) or 1.0  # first, so that the squares of tiny values do not underflow
    frames /= peak
    deviation = math.sqrt(float((frames * frames).sum()) / count) or 1.0
    return device_of(frames).asarray(frames / deviation), level, peak * deviation


def _roughness(frames: Array, weights: Array, noise: float) -> float:
    """The mean size of the frames' second differences, less what the noise adds to it."""
    total = count = 0.0
    for values, good in ((frames, weights > 0), (frames.swapaxes(-1, -2), weights.swapaxes(-1, -2) > 0)):
        used = good[..., :-2] & good[..., 1:-1] & good[..., 2:]
        total += float((abs(values[..., :-2] - 2 * values[..., 1:-1] + values[..., 2:]) * used).sum())
        count += len(frames) * float(used.sum())
    return math.sqrt(max((total / max(count, 1)) ** 2 - 12 / math.pi * noise**2, (noise / 4) ** 2))
