"""A reconstruction whose geometry is known, and its solution in one piece by any method."""

from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from .. import kernels
from ..imaging.alignment import FIXED, LOCAL
from ..imaging.budget import Budget
from ..imaging.frames import Frames, Held
from ..imaging.grid import Grid
from ..imaging.model import ImagingModel
from ..imaging.observations import NO_USABLE_PIXEL
from ..imaging.tiles import Span, part_of, spans
from ..kernels.device import Device, device_of
from .average import average
from .callback import Callback
from .hybrid import HybridSolver
from .unrolled import BurstNetwork
from .variation import VariationSolver
from .vb import WEIGHTINGS, Estimate, VBSolver

METHODS = ("learned", "tv", "tgv", "average", *WEIGHTINGS)

_SAMPLE_SIDE = 192
_PSF_DOUBT = 0.7  # of an estimated PSF's variance: what stands for the errors in its width and shape


@dataclass(frozen=True)
class Problem:
    """Frames and their camera; the rest is as for `VBSolver` and `tiles.spans`."""

    model: ImagingModel
    frames: Frames
    reference: int
    refine: tuple[str, ...]
    noise: float | None
    drift: np.ndarray | None = None
    budget: Budget = field(default_factory=Budget)

    def spans(self, side: int, halo: int = 0) -> tuple[list[Span], list[Span]]:
        """The rows and columns of tiles of about `side`, or of less if the budget says so."""
        return spans(self.model, min(side, self.budget.tile_side(self.model, self.frames.shape[0])), halo, self.drift)

    def part(self, down: Span, across: Span) -> "Problem":
        """The problem of one tile. Nothing is read yet."""
        tile = part_of(self.model, (down.window, across.window), self.drift)
        frames = self.frames.within(tile.starts, tile.model.frame_shape)
        return Problem(tile.model, frames, self.reference, FIXED if self.refine == FIXED else LOCAL, self.noise)

    def loaded(self, device: Device | None = None) -> "Problem | None":
        """This problem with the samples that bear on it in memory, or None if there are none."""
        pixels, good = self.frames.load(device)
        good = good * (Grid(self.model).keep(good) > 0)
        return replace(self, frames=Frames.of(Held(pixels, good))) if good.any() else None

    def sampled_noise(self) -> float:
        """The noise as given, or else as a short solve finds it in a few places."""
        if self.noise is not None:
            return self.noise
        rows, cols = self.spans(_SAMPLE_SIDE)
        count = len(rows) * len(cols)
        scattered = (divmod(index, len(cols)) for index in np.argsort((np.arange(count) * 0.618 + 0.5) % 1))
        parts = filter(None, (self.part(rows[row], cols[col]).loaded() for row, col in scattered))
        if not (found := [part.solve("vb", rounds=2).noise for part in islice(parts, 3 if count > 20 else 1)]):
            raise ValueError(NO_USABLE_PIXEL)
        return float(np.median(found))

    def solve(self, name: str, rounds: int | None = None, **options: Any) -> Estimate:
        """Solve with one of the Bayesian methods."""
        return self.solve_with(VBSolver(self.model, name, refine=self.refine, rounds=rounds), **options)

    def solve_with(self, solver: VBSolver, **options: Any) -> Estimate:
        return solver.solve(*self.frames.load(), noise=self.noise, reference=self.reference, **options)


@dataclass(frozen=True)
class Method:
    """One of `METHODS`. For "learned", the `network`, and for a scan's, white and the whole frames' `extremes`."""

    name: str
    uncertainty: bool
    network: Any = None
    data_range: float = 1.0
    extremes: tuple[float, float] | None = None
    psf_estimated: bool = False
    only_if_best: bool = False  # a burst model may give way to vb

    def solve(self, problem: Problem, callback: Callback | None = None) -> Estimate:
        """Solve in one piece."""
        estimate = self._solve(problem, callback)
        if estimate.std is None or not self.psf_estimated:
            return estimate
        sigma = _PSF_DOUBT**0.5 * problem.model.psf.value * problem.model.scale
        change = estimate.image - kernels.gaussian_blur(estimate.image, sigma)
        return replace(estimate, std=np.hypot(estimate.std, change))

    def _solve(self, problem: Problem, callback: Callback | None) -> Estimate:
        options: dict[str, Any] = {"uncertainty": self.uncertainty, "callback": callback}
        if self.name in WEIGHTINGS:
            return problem.solve(self.name, **options)
        if isinstance(self.network, BurstNetwork):
            hybrid = HybridSolver(problem.model, self.network, refine=problem.refine, only_if_best=self.only_if_best)
            return problem.solve_with(hybrid, **options)
        model, (frames, good) = problem.model, problem.frames.load()
        # The other methods need the noise and an exact motion, and have no posterior of their own.
        variational = self.name in ("tv", "tgv")
        if variational or self.uncertainty or problem.noise is None or problem.refine != FIXED:
            estimate = problem.solve("vb", None if self.uncertainty else 2, uncertainty=self.uncertainty)
        else:
            estimate = Estimate(None, None, model.motion, problem.noise, np.ones(len(good), bool), np.ones(len(good)))
        model = model.replace(motion=estimate.motion)
        good = good * device_of(good).asarray(estimate.used[:, None, None])
        if self.network:
            image = self.network.solve(model, frames, good, self.data_range, estimate.noise, self.extremes, callback)
        else:
            grid = Grid(model)
            frames, good = estimate.samples() if variational else (frames, grid.keep(good))
            image = average(grid.model, frames, good)
            if variational:
                solver = VariationSolver(grid.model, order=("tv", "tgv").index(self.name) + 1)
                image = solver.solve(frames, good, estimate.noise, image, callback)
            image = grid.crop(image)
        # Any image's expected squared error is the posterior's variance plus its squared distance from the mean.
        std = None if estimate.std is None else np.hypot(estimate.std, image - estimate.image)
        return replace(estimate, image=image, std=std)
