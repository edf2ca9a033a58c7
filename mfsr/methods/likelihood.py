"""What the frames say about the image, and how far to believe each sample."""

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from ..imaging.alignment import FIXED, Alignment, gram_matrices, stepped
from ..imaging.grid import Grid
from ..imaging.motion import compose, invert, shift, zoom
from ..imaging.spikes import plausible
from ..kernels.device import Array, device_of, to_host
from ..kernels.estimation.noise import judge, noise_moments, precisions, shared_residuals, surprise, weighted_residuals
from .average import average

NOISE_FLOOR = 1e-3  # of the frames' contrast: the model itself is no more exact
_MOST_SLACK = 0.15  # frame pixels; a worse misfit is another motion, not a flaw of the camera
_NEIGHBOURHOOD = 1.2  # frame pixels
_LEAST_AGREEMENT = 0.3  # of the usual frame's
_PATTERN = 1.5  # times the variance that chance gives the frames' mean residual
_WHITE = 1.5  # times white noise's share of the residuals at low frequencies: more means that they are correlated
_LEVERAGE = 2.0  # the image has fitted itself to each frame, so residuals make the alignment look surer than it is


class Likelihood:
    """y = gain B x + offset + noise, for frames (C, P, h, w) of about unit contrast.

    A residual's variance is noise^2 + (slack slope)^2: a real camera departs from the model most at edges, as if each
    sample were misplaced by `slack` pixels. Samples far beyond that, alone or together, lose their `trust`.
    """

    def __init__(self, grid: Grid, frames: Array, good: Array, alignment: Alignment, reference: int) -> None:
        self.device, self.grid, self.model = device_of(frames), grid, grid.model
        self.channels, count = frames.shape[:2]
        self.alignment, self.reference = alignment, reference
        self.variance, self.slack = np.ones(self.channels), np.zeros(self.channels)
        self.redundancy = np.ones(self.channels)
        self.agreement, self.used = np.ones(count), np.ones(count, bool)
        self.present = grid.keep(good)
        self.trust = plausible(frames, self.present, self.model)
        self.weights = self.device.empty(frames.shape)
        self._planes, self._good = frames.reshape(-1, *frames.shape[2:]), good.copy()
        self._weights = self.weights.reshape(self._planes.shape)
        self._pattern, self._pattern_values = (
            self.device.full((self.channels, *good.shape[1:]), 0),
            np.zeros(self.channels),
        )

    def frames(self) -> Array:
        """The frames at the reference's brightness."""
        return self.alignment.levelled(self._planes.reshape(self.weights.shape))

    def average(self) -> Array:
        return average(self.model.replace(psf=0.4, blur_after_sampling=False), self.frames(), self.trust)

    def compare(self, image: Array) -> None:
        """Predict the frames from `image`, for the updates that follow."""
        model = self.model
        predicted = kernels.warp_with_gradient(model.blur(image), model.sampling, model.frame_shape)
        if (model.interpolation, model.boundary, model.blur_after_sampling) != ("spline", "reflect", False):
            model.forward(image, out=predicted[0])
        self._predicted = predicted.reshape(3, *self._planes.shape)
        self._compared = self._planes, self.alignment.levels(image), self._predicted

    def update_noise(self, determined: np.ndarray, variance: bool, slack: bool) -> None:
        """Fit the residuals' `variance` and `slack`, allowing for the `determined` values that the image took up."""
        sums = to_host(noise_moments(*self._compared, self._noise(), self.trust))
        count, n, x, xx, y, xy = sums.reshape(self.channels, -1, 6).sum(axis=1, dtype=np.float64).T + 1e-30
        free = np.maximum(1 - (determined + self._pattern_values) / count, 0.05)
        if slack:
            slope = (n * xy - x * y) / np.maximum(n * xx - x**2, 1e-30) / free
            self.slack = np.sqrt(np.maximum(slope, 0))
            self.slack[0] = min(self.slack[0], _MOST_SLACK * self.model.scale)
        if variance:
            self.variance = np.maximum(np.maximum(y / free - self.slack**2 * x, 0.2 * y) / n, NOISE_FLOOR**2)

    def update_redundancy(self) -> None:
        """Errors that span several pixels, as compression's do, count for fewer independent samples.

        Taken as white they would alias into stripes, since the frames' sampling phases never balance exactly.
        """
        smoothed = kernels.gaussian_blur(self._pull, 1.0)
        for channel, (coarse, whole) in enumerate(zip(smoothed, self._pull, strict=True)):
            ratio = 4 * np.pi * float(kernels.dot(coarse, coarse)) / (float(kernels.dot(whole, whole)) + 1e-30)
            self.redundancy[channel] = max(ratio / _WHITE, 1) ** 0.5

    def update_trust(self, settled: bool) -> None:
        """Doubt the samples that the image does not explain. Once it has `settled`, doubt whole frames too."""
        surprises = self.device.empty((2, *self.present.shape))
        surprise(self.present, *self._compared, self._noise(), surprises)
        self.trust, together = surprises[1], kernels.gaussian_blur(surprises[1], _NEIGHBOURHOOD)
        detail, trusted = (
            to_host(judge(self.present, surprises[0], together, self._predicted, self.trust)).sum(axis=1).T
        )
        self.agreement = np.where(self.used, (trusted + 1e-20) / (detail + 1e-20), 0)
        if settled:
            poor = self.agreement < _LEAST_AGREEMENT * np.median(self.agreement[self.used])
            for frame in np.flatnonzero(poor & self.used & (np.arange(len(poor)) != self.reference)).tolist():
                self.used[frame] = False
                self._good[frame] = self.present[frame] = self.trust[frame] = 0
            if float((self.present[self.reference] - self.trust[self.reference]).max()) > 0.5:
                self._favour_reference()

    def _favour_reference(self) -> None:
        """The reference defines the geometry, so it is doubted only where most other frames agree with each other."""
        model, k = self.model, self.reference
        motion = compose(invert(zoom(model.scale)), model.motion)
        votes = self.trust - 0.5 * self.present
        votes[k] = 0
        lead = kernels.warp(
            kernels.warp_adjoint(votes, motion, model.coarse_shape, "linear"), motion[k], model.frame_shape, "linear"
        )
        self.trust[k] = np.maximum(self.trust[k], self.present[k] * np.clip(3 - 3.3 * lead, 0, 1))

    def update_weights(self) -> np.ndarray:
        """Set `weights`, the samples' precisions, and return each channel's sum of them."""
        sums = precisions(self._weights, self._predicted, self._noise(self.redundancy), self.trust)
        return to_host(sums).reshape(self.channels, -1).sum(axis=1, dtype=np.float64)

    def update_alignment(self, kinds: tuple[str, ...]) -> None:
        """One Gauss-Newton step on each frame's brightness and, to one of `kinds`, its motion."""
        gram = gram_matrices(self._weights, *self._compared) / _LEVERAGE
        after = stepped(self.alignment, gram, self.model.frame_shape, self.model.scale, kinds)
        self.alignment = after.anchored(self.reference, self.alignment.motion[self.reference])
        if kinds != FIXED:
            motion = compose(shift(self.grid.corner), zoom(self.model.scale), self.alignment.motion)
            self.model = self.model.replace(motion=motion)
            self.present = self.grid.keep(self._good, motion)

    def update_pattern(self) -> None:
        """Take out of the frames what stays on the sensor while the scene moves, such as dust, if there is any."""
        evidence = self.device.empty((2, *self._pattern.shape))
        sums = to_host(shared_residuals(self._pattern, *self._compared, self._weights, evidence))
        precision, excess = sums.sum(axis=1, dtype=np.float64).T / self._pattern[0].size
        if excess.max() > _PATTERN:
            # By its moments, the pattern's variance is (excess - 1) / precision.
            inverse_variance = (precision + 1e-20) / np.maximum(excess - 1, 1e-3)
            pattern = evidence[1] / (evidence[0] + self.device.asarray(inverse_variance[:, None, None]))
            self._planes.reshape(self.weights.shape)[...] -= (pattern - self._pattern)[:, None]
            self._pattern = pattern
            self._pattern_values = pattern[0].size * (1 - 1 / np.maximum(excess, 1))

    def gradient(self, image: Array) -> Array:
        """B' W (y - B x)."""
        frames = self.model.forward(image)
        weighted_residuals(
            frames.reshape(self._planes.shape), self._planes, self.alignment.levels(image), self._weights
        )
        self._pull = frames
        return self.model.adjoint(frames)

    def _noise(self, redundancy: ArrayLike = 1) -> Array:
        """Each plane's variance and slack^2, times `redundancy` for all but the reference."""
        factors = np.where(np.arange(len(self.used)) == self.reference, 1, np.reshape(redundancy, (-1, 1)))
        rows = factors[..., None] * np.column_stack([self.variance, self.slack**2])[:, None]
        return self.device.asarray(rows.reshape(-1, 2))
