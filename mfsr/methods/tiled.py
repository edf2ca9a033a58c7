"""The one way in which a problem of any size is solved: tile by tile, on threads or on a cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ..imaging.frames import Frames, Held
from ..imaging.grid import coverage
from ..imaging.observations import NO_USABLE_PIXEL
from ..imaging.tiles import Layers, Span, stitched
from ..kernels import threads
from ..kernels.device import CPU, select_device, to_host
from .callback import Callback
from .problem import Method, Problem
from .unrolled import UnrolledNetwork
from .vb import Estimate

NO_ROOM = "even the smallest tile does not fit on the device: free some memory, or use fewer frames"

_HALOS = 12  # to a tile's side at least, so that little of the work is overlap
_LEAST_HALF = 24  # frame pixels, beside the halos, of a tile that is made for lack of memory

Solved = tuple[Layers, list[Estimate]]


@dataclass(frozen=True)
class TiledSolver:
    """Gives the layers "image", "std" if the method has it, and "valid" if asked. Each tile refines its own motion.

    What the device has no memory for is solved in smaller tiles.
    `device` is a name, since the workers of a `cluster`, a Dask client, each look for their own.
    """

    method: Method
    device: str
    valid: bool = False
    cluster: Any = None

    def halo(self, problem: Problem) -> int:
        network = self.method.network
        return network.reach(problem.model) if isinstance(network, UnrolledNetwork) else 0

    def spans(self, problem: Problem) -> tuple[list[Span], list[Span]]:
        """Tiles that fit the device's cache, and the budget."""
        halo = self.halo(problem)
        return problem.spans(max(select_device(self.device).tile_side, _HALOS * halo), halo)

    def bands(self, problem: Problem, found: list[Estimate], callback: Callback) -> Iterator[Layers]:
        """The output from the top down. What each tile estimated, but for its images, is added to `found`."""
        rows, cols = self.spans(problem)
        if len(rows) == len(cols) == 1 and problem.drift is None:
            try:
                layers, estimates = self._solve(problem, callback)
            except MemoryError as error:
                rows, cols = self._halves(problem, error)
            else:
                found += estimates
                yield layers
                return
        yield from self._stitched(problem, rows, cols, found, callback)
        if not found:
            raise ValueError(NO_USABLE_PIXEL)

    def _stitched(
        self, problem: Problem, rows: list[Span], cols: list[Span], found: list[Estimate], callback: Callback
    ) -> Iterator[Layers]:
        def tiles() -> Iterator[tuple[Span, Span, Layers]]:
            solved = zip(product(rows, cols), self.tiles(problem, rows, cols), strict=True)
            for number, ((down, across), (layers, estimates)) in enumerate(solved, 1):
                found.extend(replace(estimate, motion=problem.model.motion) for estimate in estimates)
                callback(number / (len(rows) * len(cols)))
                yield down, across, layers

        return stitched(tiles(), problem.model.shape[1])

    def _halves(self, problem: Problem, error: MemoryError) -> tuple[list[Span], list[Span]]:
        """Tiles of half the side of a problem that ran out of memory."""
        side, halo = max(problem.model.shape) // 2, self.halo(problem)
        if side < _LEAST_HALF * problem.model.scale + 2 * halo:
            raise MemoryError(f"{NO_ROOM} ({error})") from error
        return problem.spans(side, halo)

    def tiles(self, problem: Problem, rows: list[Span], cols: list[Span]) -> Iterator[Solved]:
        """The solutions of these tiles, row by row."""
        parts = (problem.part(down, across) for down, across in product(rows, cols))
        if self.cluster is not None:
            return self._on_cluster(parts)
        usual = problem.part(rows[len(rows) // 2], cols[len(cols) // 2]).model
        at_once = min(problem.budget.at_once(usual, problem.frames.shape[0]), len(rows) * len(cols))
        return select_device(self.device).map(self._solve_tile, parts, at_once)

    def _on_cluster(self, parts: Iterable[Problem]) -> Iterator[Solved]:
        solve = replace(self, cluster=None)._solve_tile

        def submit(part: Problem) -> Any:
            if not part.frames.reader.shared:
                part = replace(part, frames=Frames.of(Held(*part.frames.load(CPU))))
            return submit_to(self.cluster, partial(solve, part))

        return threads.in_order(submit, parts, 2 * max(sum(self.cluster.nthreads().values()), 2))

    def _solve_tile(self, part: Problem) -> Solved:
        try:
            return self._solve_whole_tile(part)
        except MemoryError as error:
            rows, cols = self._halves(part, error)
        found: list[Estimate] = []  # only out here has the error let go of the failed solve's arrays
        bands = list(self._stitched(part, rows, cols, found, lambda fraction: None))
        return {name: np.concatenate([band[name] for band in bands], axis=-2) for name in bands[0]}, found

    def _solve_whole_tile(self, part: Problem) -> Solved:
        if (loaded := part.loaded(select_device(self.device))) is not None:
            return self._solve(loaded, None)
        blank = np.zeros((part.frames.shape[0], *part.model.shape), np.float32)
        return self._layers(blank, blank, blank[0]), []

    def _solve(self, problem: Problem, callback: Callback | None) -> Solved:
        estimate, valid = self.method.solve(problem, callback), None
        if self.valid:
            good = replace(problem.frames, brightness=None).load()[1]
            valid = coverage(problem.model.replace(motion=estimate.motion), good, estimate.used)
        layers = self._layers(estimate.image, estimate.std, valid)
        return layers, [replace(estimate, image=None, std=None, samples=None)]

    def _layers(self, image: Any, std: Any, valid: Any) -> Layers:
        wanted = ("image", image, True), ("std", std, self.method.uncertainty), ("valid", valid, self.valid)
        return {name: to_host(layer) for name, layer, asked in wanted if asked}


def submit_to(cluster: Any, task: partial[Any]) -> Any:
    """Start `task` through a Dask client. It keeps to one thread, since Dask runs a task on each."""
    return cluster.submit(threads.limited, 1, task, pure=False)
