"""A reconstruction whose geometry is known, and its solution by any method, whole or in tiles."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from ..imaging.alignment import FIXED, LOCAL
from ..imaging.grid import Grid
from ..imaging.model import ImagingModel
from ..imaging.tiles import Tile, tiles
from ..kernels.device import Array, device_of
from .average import average
from .variation import VariationSolver
from .vb import WEIGHTINGS, Estimate, VBSolver

METHODS = ("learned", "tv", "tgv", "average", *WEIGHTINGS)

_SAMPLE_SIDE = 192

Callback = Callable[[float], None]


@dataclass(frozen=True)
class Problem:
    """Frames, (C, P, h, w), their `good` pixels and their camera; the rest is as for `VBSolver` and `tiles`."""

    model: ImagingModel
    frames: Array
    good: Array
    reference: int
    refine: tuple[str, ...]
    noise: float | None
    drift: np.ndarray | None = None

    def part(self, tile: Tile) -> "Problem | None":
        """The problem of one tile, or None if no frame sees it."""
        good, refine = Grid(tile.model).keep(tile.cut(self.good)), FIXED if self.refine == FIXED else LOCAL
        return (
            Problem(tile.model, tile.cut(self.frames), good, self.reference, refine, self.noise) if good.any() else None
        )

    def sampled_noise(self) -> float:
        """The noise as given, or else as a short solve finds it in a few places."""
        if self.noise is not None:
            return self.noise
        places = tiles(self.model, _SAMPLE_SIDE, drift=self.drift)
        scattered = (places[index] for index in np.argsort((np.arange(len(places)) * 0.618 + 0.5) % 1).tolist())
        parts = islice(filter(None, map(self.part, scattered)), 3 if len(places) > 20 else 1)
        return float(np.median([part.solve("vb", rounds=2).noise for part in parts]))

    def solve(self, name: str, rounds: int | None = None, **options: Any) -> Estimate:
        """Solve with one of the Bayesian methods, in one piece."""
        solver = VBSolver(self.model, name, refine=self.refine, rounds=rounds)
        return solver.solve(self.frames, self.good, noise=self.noise, reference=self.reference, **options)


@dataclass(frozen=True)
class Method:
    """One of `METHODS`. For "learned", the `network` and the value of white."""

    name: str
    uncertainty: bool
    network: Any = None
    data_range: float = 1.0

    def solve(self, problem: Problem, callback: Callback) -> Estimate:
        """Solve in tiles that fit the device's cache or memory. Each refines the motion and the noise for itself."""
        device = device_of(problem.frames)
        halo = self.network.reach(problem.model) if self.network else 0
        parts = tiles(problem.model, max(device.tile_side, 12 * halo), halo, problem.drift)
        if len(parts) == 1 and problem.drift is None:
            return self._solve_whole(problem, callback)

        def solve_tile(tile: Tile) -> Estimate | None:
            part = problem.part(tile)
            return None if part is None else self._solve_whole(part, lambda fraction: None)

        shape = (len(problem.frames), *problem.model.shape)
        image, std = device.full(shape, 0), device.full(shape, 0) if self.uncertainty else None
        found = []
        for number, (tile, estimate) in enumerate(
            zip(parts, device.map(solve_tile, parts, len(parts)), strict=True), 1
        ):
            if estimate is not None:
                tile.blend(estimate.image, image)
                if std is not None:
                    tile.blend(estimate.std, std)
                found.append(replace(estimate, image=None, std=None))
            callback(number / len(parts))
        return Estimate(
            image=image,
            std=std,
            motion=problem.model.motion,
            noise=float(np.median([estimate.noise for estimate in found])),
            used=np.any([estimate.used for estimate in found], axis=0),
            agreement=np.mean([estimate.agreement for estimate in found], axis=0),
        )

    def _solve_whole(self, problem: Problem, callback: Callback) -> Estimate:
        model, frames, good = problem.model, problem.frames, problem.good
        options: dict[str, Any] = {"uncertainty": self.uncertainty, "callback": callback}
        if self.name in WEIGHTINGS:
            return problem.solve(self.name, **options)
        # The other methods need the noise and an exact motion, and have no posterior of their own.
        if self.uncertainty or problem.noise is None or problem.refine != FIXED:
            estimate = problem.solve("vb", None if self.uncertainty else 2, **options)
        else:
            estimate = Estimate(None, None, model.motion, problem.noise, np.ones(len(good), bool), np.ones(len(good)))
        model = model.replace(motion=estimate.motion)
        good = good * device_of(good).asarray(estimate.used[:, None, None])
        if self.network:
            image = self.network.solve(model, frames, good, self.data_range, estimate.noise)
        else:
            grid = Grid(model)
            good = grid.keep(good)
            image = average(grid.model, frames, good)
            if self.name != "average":
                solver = VariationSolver(grid.model, order=("tv", "tgv").index(self.name) + 1)
                image = solver.solve(frames, good, estimate.noise, image)
            image = grid.crop(image)
        # Any image's expected squared error is the posterior's variance plus its squared distance from the mean.
        std = None if estimate.std is None else np.hypot(estimate.std, image - estimate.image)
        return replace(estimate, image=image, std=std)
