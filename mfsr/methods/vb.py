"""Chantas's variational Bayesian solver."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple, cast

import numpy as np

from ..imaging.alignment import FIXED, KINDS, LOCAL, Alignment
from ..imaging.basis import Basis
from ..imaging.grid import Grid
from ..imaging.model import ImagingModel
from ..imaging.motion import coarsened, compose, zoom
from ..imaging.observations import observed
from ..kernels.device import Array
from . import chantas, priors
from .callback import Callback
from .likelihood import Likelihood
from .noise import Noise
from .posterior import Posterior
from .spectrum import Prior

_START_ROUNDS = 2
SETTLING_ROUNDS = 3
_FEW = 0.02  # of the samples: more is a camera that fits poorly, and a second start would trust it too far
_SWOLLEN = 1.3, 3.0  # times the first, robust guess at the noise's variance, and times what it then settles to


class Weighting(NamedTuple):
    """A method: its priors, the CG steps in a round, and when to stop: at `rounds`, or once `settled`.

    That is when a round moves the image by less than so many of its own standard deviations.
    """

    priors: Callable[[Posterior], Iterator[Prior]]
    steps: int
    settled: float
    rounds: int
    start: int = _START_ROUNDS  # rounds of the stationary prior that come first


WEIGHTINGS = {
    "vb": Weighting(priors.pooled_student, 4, 0.06, 15),
    "sar": Weighting(priors.stationary, 5, 0.05, 15),
    "mmtv": Weighting(chantas.mmtv, 5, 0.05, 15, start=6),
    # These three get worse as they converge, so they stop early: see docs/chantas.md.
    "alg1": Weighting(chantas.alg1, 8, 0, 2, start=6),
    "alg2": Weighting(chantas.alg2, 8, 0, 2, start=6),
    "nsmap": Weighting(chantas.nsmap, 8, 0, 2, start=6),
}


@dataclass(frozen=True)
class Estimate:
    """What a solve found. `image` and `std` are on the frames' device, and all is in the reference frame's units."""

    image: Array
    std: Array | None
    motion: np.ndarray
    noise: float
    used: np.ndarray  # (P,): False for a frame that fitted too poorly to keep
    agreement: np.ndarray  # (P,): the share of each frame's detail that fitted
    samples: Any = None  # a function that gives the frames, at one brightness, and each sample's trust
    gave_way: str | None = None  # what the scene shows, if that made a trained model give way to vb


class VBSolver:
    """Infers the image together with the noise, the prior's weights, the outliers and each frame's brightness.

    Parameters
    ----------
    model
        The camera. Its `shape` is the result's; the solver adds its own margin.
    method
        A name in `WEIGHTINGS`.
    refine
        The kinds of motion, from `alignment.KINDS`, to refine the model's to. By default it is taken as exact.
    robust
        Allow for outliers and for misfit at edges. Without it the noise is white and Gaussian, as in the paper.
    rounds
        At most this many rounds after the start, in place of the method's own limit.
    """

    def __init__(
        self,
        model: ImagingModel,
        method: str = "vb",
        *,
        refine: tuple[str, ...] = FIXED,
        robust: bool = True,
        rounds: int | None = None,
    ) -> None:
        if method not in WEIGHTINGS:
            raise ValueError(f"method must be one of {', '.join(WEIGHTINGS)}, not {method!r}")
        if isinstance(refine, str) or not refine or not set(refine) <= {*KINDS, *LOCAL, *FIXED}:
            raise ValueError(f"refine must be a tuple of some of {', '.join(KINDS)}, not {refine!r}")
        if model.motion.ndim != 3:
            raise ValueError(f"the model must have one motion, (P, 2, 3), not a batch of shape {model.motion.shape}")
        self.model, self.weighting, self.refine, self.robust = model, WEIGHTINGS[method], refine, robust
        self.rounds = self.weighting.rounds if rounds is None else rounds

    def solve(
        self,
        frames: Array,
        good: Array | None = None,
        *,
        noise: float | None = None,
        uncertainty: bool = False,
        reference: int = 0,
        callback: Callback | None = None,
    ) -> Estimate:
        """Reconstruct from frames (P, h, w) or (C, P, h, w), on the device that holds them.

        `good`, (P, h, w), is false where a pixel is missing. `noise` is a standard deviation, estimated if None. The
        result has the brightness of frame `reference`. `callback` hears how far along the solve is, from 0 to 1.
        """
        posterior, basis = self.infer(frames, good, noise=noise, reference=reference, callback=callback)
        data, grid, channels = posterior.data, posterior.data.grid, slice(None) if frames.ndim == 4 else 0
        image, squared_errors, gave_way = self._result(posterior, uncertainty)
        return Estimate(
            gave_way=gave_way,
            image=basis.back(grid.crop(image))[channels],
            std=basis.deviation(grid.crop(squared_errors))[channels] if uncertainty else None,
            motion=self.model.motion
            if self.refine == FIXED
            else compose(zoom(self.model.scale), data.alignment.motion),
            noise=math.sqrt(data.noise.variance.mean()) * basis.unit if noise is None else noise,
            used=data.used,
            agreement=data.agreement,
            samples=(lambda: (basis.back(data.frames())[channels], data.trust)),
        )

    def infer(
        self,
        frames: Array,
        good: Array | None = None,
        *,
        noise: float | None = None,
        reference: int = 0,
        callback: Callback | None = None,
    ) -> tuple[Posterior, Basis]:
        """The posterior behind `solve`, on a grid with a margin, and the units that it is in."""
        if getattr(frames, "ndim", None) not in (3, 4):
            raise ValueError("frames must be an array of shape (P, h, w) or (C, P, h, w)")
        if noise is not None and not 0 <= noise < math.inf:
            raise ValueError(f"noise must be a standard deviation, at least 0, not {noise}")
        if reference not in range(len(self.model.motion)):
            raise ValueError(f"reference must be the number of a frame, not {reference!r}")
        pixels, good = observed(frames if frames.ndim == 4 else frames[None], good, self.model)
        basis = Basis(pixels, good, reference)
        grid = Grid(self.model.replace(psf=basis.psf(self.model.psf)))
        alignment = Alignment.of(coarsened(self.model.motion, self.model.scale), len(pixels))
        start = Noise(basis.roughness, None if noise is None else noise / basis.unit, basis.rounding, basis.dark)
        data = Likelihood(grid, basis.into(pixels), good, alignment, reference, start)
        posterior = self._iterate(data, callback, may_abandon=True) or self._iterate(data, callback)
        return cast(Posterior, posterior), basis

    def _iterate(self, data: Likelihood, callback: Callback | None, may_abandon: bool = False) -> Posterior | None:
        """None if abandoned, on finding a bad frame or outliers that will have misled the prior's first estimates."""
        posterior, frames, noises = Posterior(data), data.used.sum(), []
        method = self.weighting
        schedule = chain(
            islice(priors.stationary(posterior), method.start), islice(method.priors(posterior), self.rounds)
        )
        steps = method.steps * max(self.model.scale, 2) // 2  # a finer grid leaves more to the prior, which is slower
        for number, prior in enumerate(schedule):
            noise, total_weight = data.noise.variance.copy(), self._update_likelihood(posterior, number)
            noises.append(data.noise.variance[0])
            if may_abandon and (data.used.sum() < frames or _swollen(data, noises)):
                return None
            moved = posterior.improve(prior, total_weight, steps)
            if number == method.start - 1:
                posterior.measure_fine_detail()
            if callback:
                callback(1 - 0.75 ** (number + 1))
            if self._done(posterior, number, moved, float(np.abs(np.log(data.noise.variance / noise)).max())):
                break
        return posterior

    def _done(self, posterior: Posterior, number: int, moved: float, drift: float) -> bool:
        """Whether to stop after a round that `moved` the image so far, and the noise's log variance by `drift`."""
        return number > max(SETTLING_ROUNDS, self.weighting.start) and moved < self.weighting.settled

    def _update_likelihood(self, posterior: Posterior, number: int) -> np.ndarray:
        """Fit all that is known of the frames to the image, and return each channel's total weight."""
        data, settled = posterior.data, number >= SETTLING_ROUNDS
        data.compare(posterior.mean)
        if number:
            data.update_noise(posterior.determined, self.robust)
        if number and self.robust:
            data.update_trust(settled)
        if settled and self.robust:
            data.update_redundancy()
        total_weight = data.update_weights(even=not settled)
        data.update_alignment(self.refine if number else FIXED)
        if self.robust and number >= _START_ROUNDS:
            data.update_pattern()
        return total_weight

    def _result(self, posterior: Posterior, uncertainty: bool) -> tuple[Array, Array | None, str | None]:
        """The image; with `uncertainty`, its squared errors; and the `gave_way` of its `Estimate`."""
        return posterior.mean, widened(posterior, posterior.variance()) if uncertainty else None, None


def widened(posterior: Posterior, variance: Array) -> Array:
    """The squared errors to expect. The more fine detail the frames show, the more lies beyond their band."""
    widening = 1.1 * np.clip(posterior.fine_detail, 1.2, 3) ** 0.8
    return variance * posterior.device.asarray(widening[:, None, None] ** 2)


def _swollen(data: Likelihood, noises: list[float]) -> bool:
    """Whether the first fit of the noise, of those in each round so far, took a few outliers for noise."""
    if len(noises) <= SETTLING_ROUNDS or noises[1] <= max(_SWOLLEN[0] * noises[0], _SWOLLEN[1] * noises[-1]):
        return False
    return float(data.trust.sum()) > (1 - _FEW) * float(data.present.sum())
