"""What the frames say about the image, and how far to believe each sample."""

import numpy as np

from .. import kernels
from ..imaging.alignment import FIXED, Alignment, correlations, gram_matrices, stepped
from ..imaging.grid import Grid
from ..imaging.motion import coarsened, compose, shift, zoom
from ..imaging.outliers import plausible
from ..kernels.device import Array, device_of, to_host
from ..kernels.estimation.noise import find_risks, judge, precisions, shared_residuals, surprise, weighted_residuals
from .average import average
from .noise import Noise

_FOOTPRINT = 0.8  # frame pixels over which a sample's variance is averaged: uneven weights would bias a star's flux
_LEAST_MATCH = 0.4  # of the usual frame's correlation with its prediction
_NEIGHBOURHOOD = 1.2  # frame pixels
_LEAST_AGREEMENT = 0.3  # of the usual frame's
_PATTERN = 1.5  # times the variance that chance gives the frames' mean residual
_WHITE = 1.5  # times white noise's share of the residuals at low frequencies: more means that they are correlated
_LEVERAGE = 2.0  # the image has fitted itself to each frame, so residuals make the alignment look surer than it is


class Likelihood:
    """y = gain B x + offset + noise, for frames (C, P, h, w) of about unit contrast.

    Samples far beyond what the `noise` leads one to expect, alone or together, lose their `trust`. If the reference
    frame is dropped, the next one takes its place.
    """

    def __init__(
        self, grid: Grid, frames: Array, good: Array, alignment: Alignment, reference: int, noise: Noise
    ) -> None:
        self.device, self.grid, self.model = device_of(frames), grid, grid.model
        self.channels, count = frames.shape[:2]
        self.alignment, self.reference, self.noise = alignment, reference, noise
        self.present = grid.keep(good)
        self.trust = self._plausible = plausible(frames, self.present, self.model)
        self.agreement, self.used = np.ones(count), np.ones(count, bool)
        self.weights = self.device.empty(frames.shape)
        self._planes, self._good = frames.reshape(-1, *frames.shape[2:]), good.copy()
        self._weights, self._noisy = self.weights.reshape(self._planes.shape), _noisy(frames[0])
        self._redundancy, self._pattern_values = np.ones(self.channels), np.zeros(self.channels)
        self._pattern = self.device.full((self.channels, *good.shape[1:]), 0)
        unseen = to_host(self.present.max(axis=(1, 2))) == 0
        if unseen.all():
            raise ValueError(
                f"motion puts every good pixel of the frames outside the output of shape {self.model.shape}"
            )
        self._drop(unseen)

    def frames(self, chosen: slice | list[int] = slice(None)) -> Array:
        """The frames, or those `chosen`, at the reference's brightness."""
        return self.alignment[chosen].levelled(self._planes.reshape(self.weights.shape)[:, chosen])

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
        risks = self.device.empty((len(self._planes) + len(self.used), *model.frame_shape))
        find_risks(self._planes, self._predicted, np.float32(self.noise.dark), risks)
        self._risks = kernels.gaussian_blur(risks, _FOOTPRINT)

    def update_noise(self, determined: np.ndarray, robust: bool) -> None:
        """Fit the noise to the residuals, allowing for the `determined` values that the image took up."""
        free = np.maximum(1 - (determined + self._pattern_values) / (float(self.trust.sum()) + 1e-9), 0.05)
        trust = self.trust if self._noisy is None else self.trust * self._noisy
        self.noise.fit(self._compared, self._risks, trust, free, self.model.scale * robust)

    def update_redundancy(self) -> None:
        """Errors that span several pixels, as compression's do, count for fewer independent samples.

        Taken as white they would alias into stripes, since the frames' sampling phases never balance exactly.
        """
        pulls = self._weighted_residuals(self._predicted[0].copy())
        for channel, (coarse, whole) in enumerate(zip(kernels.gaussian_blur(pulls, 1.0), pulls, strict=True)):
            ratio = 4 * np.pi * float(kernels.dot(coarse, coarse)) / (float(kernels.dot(whole, whole)) + 1e-30)
            self._redundancy[channel] = max(ratio / _WHITE, 1) ** 0.5

    def update_trust(self, settled: bool) -> None:
        """Doubt the samples that the image does not explain. Once it has `settled`, doubt whole frames too."""
        surprises = self.device.empty((2, *self.present.shape))
        surprise(self.present, *self._compared, self._risks, self.noise.table(self.trust, len(self.used)), surprises)
        self.trust, together = surprises[1], kernels.gaussian_blur(surprises[1], _NEIGHBOURHOOD)
        detail, trusted = (
            to_host(judge(self.present, surprises[0], together, self._predicted, self.trust)).sum(axis=1).T
        )
        self.agreement = np.where(self.used, (trusted + 1e-20) / (detail + 1e-20), 0)
        if settled:
            self._drop(self.agreement < _LEAST_AGREEMENT * np.median(self.agreement[self.used]))
            if float((self.present[self.reference] - self.trust[self.reference]).max()) > 0.5:
                self._favour_reference()

    def _drop(self, frames: np.ndarray) -> None:
        for frame in np.flatnonzero(frames & self.used).tolist():
            self.used[frame] = self.agreement[frame] = 0
            self._good[frame] = self.present[frame] = self.trust[frame] = 0
        self.reference = self.reference if self.used[self.reference] else int(self.used.argmax())

    def _favour_reference(self) -> None:
        """The reference defines the geometry, so it is doubted only where most other frames agree with each other."""
        model, k = self.model, self.reference
        motion = coarsened(model.motion, model.scale)
        votes = self.trust - 0.5 * self.present
        votes[k] = 0
        lead = kernels.warp(
            kernels.warp_adjoint(votes, motion, model.coarse_shape, "linear"), motion[k], model.frame_shape, "linear"
        )
        favour = np.minimum(self.present[k], self._plausible[k]) * np.clip(3 - 3.3 * lead, 0, 1)
        if len(others := [frame for frame in np.flatnonzero(self.used).tolist() if frame != k][:4]) > 1:
            # What other frames show at the same place on the sensor is a defect of the sensor.
            frames = self.frames([k, *others])[0]
            favour *= 5 * abs(frames[1:] - frames[0]).mean(axis=0) > abs(frames[0] - self._predicted[0, k])
        self.trust[k] = np.maximum(self.trust[k], favour)

    def update_weights(self, even: bool = True) -> np.ndarray:
        """Set `weights`, the samples' precisions, and return each channel's sum of them.

        With `even`, trusted samples weigh alike. Until the image has settled, it is the one at fault at edges and
        bright points, and it would never catch up there if they counted for less.
        """
        factors = np.where(np.arange(len(self.used)) == self.reference, 1, self._redundancy[:, None])
        table = self.noise.table(self.trust, len(self.used), factors, even)
        sums = precisions(self._weights, self._risks, table, self.trust)
        return to_host(sums).reshape(self.channels, -1).sum(axis=1, dtype=np.float64)

    def update_alignment(self, kinds: tuple[str, ...]) -> None:
        """One Gauss-Newton step on each frame's brightness and, to one of `kinds`, its motion."""
        gram = gram_matrices(self._weights, *self._compared) / _LEVERAGE
        after = stepped(self.alignment, gram, self.model.frame_shape, self.model.scale, kinds)
        # A frame that is nothing like its prediction has no brightness or motion to fit.
        match = correlations(gram[: len(self.used)])
        unlike = match < max(_LEAST_MATCH * np.median(match[self.used]), 0.1)
        after = after.with_frames(unlike, self.alignment[unlike])
        self.alignment = after.anchored(self.reference, self.alignment.motion[self.reference])
        if kinds != FIXED:
            motion = compose(shift(self.grid.corner), zoom(self.model.scale), self.alignment.motion)
            self.model = self.model.replace(motion=motion)
            self.present = self.grid.keep(self._good, motion)

    def update_pattern(self) -> None:
        """Take out of the frames any pattern that stays on the sensor while the scene moves."""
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
        return self.model.adjoint(self._weighted_residuals(self.model.forward(image)))

    def _weighted_residuals(self, prediction: Array) -> Array:
        levels = self.alignment.levels(prediction)
        weighted_residuals(prediction.reshape(self._planes.shape), self._planes, levels, self._weights)
        return prediction.reshape(self.weights.shape)


def _noisy(frames: Array) -> Array | None:
    """Which samples of (P, h, w) show the noise, if not nearly all: where clipped or rounded flat, they hide it."""
    flat = (frames[:, 1:, 1:] == frames[:, :-1, 1:]) & (frames[:, 1:, 1:] == frames[:, 1:, :-1])
    if not flat.size or float(flat.mean()) < 0.05:
        return None
    return device_of(frames).asarray(np.pad(~flat, ((0, 0), (1, 0), (1, 0)), "edge"))
