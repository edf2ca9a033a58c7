"""One reconstruction from start to end: checked, planned, solved in bands, and reported."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .imaging.tiles import Layers
from .kernels.device import select_device
from .methods.tiled import TiledSolver
from .methods.vb import Estimate
from .options import Options
from .planning import choose_method, plan_burst, plan_scan, planned_output, within_memory
from .result import Report
from .selection import select


class Job:
    """A new job has read only headers, so that a caller can refuse its `shape` at once. Then `plan`, and `bands`."""

    def __init__(self, frames: Any, options: Options) -> None:
        self.options = options
        # With a cluster, this machine only estimates, and need not have the workers' GPU.
        here = "auto" if options.cluster is not None and options.device == "cuda" else options.device
        picks = options.mask, options.layout, options.region, options.frame_range, options.rig
        self._chosen = select(frames, here, *picks)
        self.source = self._chosen.source
        self.scale, shape = planned_output(self._chosen, options)
        self.shape = (*shape, *self.source.shape[3:])
        self._found: list[Estimate] = []

    def plan(self) -> None:
        """Estimate whatever was not given, and choose the method."""
        options, chosen = self.options, self._chosen
        options.report("aligning", 0)
        if options.rig is None:
            plan = plan_burst(chosen, options, self.scale)
        else:
            plan = within_memory(lambda budget: plan_scan(chosen.frames(budget), options), options.memory)
        self._plan, self._method = choose_method(plan, options, self.source.dtype)
        self.shape = (*plan.problem.model.shape, *self.shape[2:])
        self.reference, self.motion = plan.kept[plan.problem.reference], plan.motion

    def bands(self, valid: bool = False) -> Iterator[Layers]:
        """The layers of `TiledSolver` from the top down, with colour last."""
        options, problem, stored = self.options, self._plan.problem, self._chosen.stored
        if options.cluster is not None and stored.shared:
            problem = replace(problem, frames=replace(problem.frames, reader=stored))
        solver = TiledSolver(self._method, options.device, valid, options.cluster)
        for band in solver.bands(problem, self._found, lambda fraction: options.report("solving", fraction)):
            yield {name: rows > 0.5 if name == "valid" else colour_last(rows) for name, rows in band.items()}

    def report(self) -> Report:
        """What was estimated, once all the bands are done."""
        plan, found, kept = self._plan, self._found, np.array(self._plan.kept)
        used, motion = np.any([estimate.used for estimate in found], axis=0), plan.motion.copy()
        motion[kept] = found[0].motion
        left_out = plan.left_out | dict.fromkeys(kept[~used].tolist(), "fits poorly")
        method, notes = self._method.name, list(plan.notes)
        if reasons := [estimate.gave_way for estimate in found if estimate.gave_way]:
            if len(reasons) == len(found):
                method, notes[-1] = "vb", f"No trained model was used: vb is better for {reasons[0]}"
            else:
                notes.append(f"{len(reasons)} of {len(found)} tiles used vb, which is better for {reasons[0]}")
        return Report(
            shape=self.shape,
            scale=self.scale,
            motion=motion,
            psf=plan.problem.model.psf.value,
            noise=float(np.median([estimate.noise for estimate in found])),
            used=np.isin(np.arange(len(motion)), kept[used]),
            method=method,
            device=select_device(self.options.device).description if self.options.cluster is None else "a Dask cluster",
            reference=self.reference,
            contributing=float(np.mean([estimate.agreement.sum() for estimate in found])),
            left_out=dict(sorted(left_out.items())),
            notes=notes,
        )


def colour_last(planes: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(planes[0] if len(planes) == 1 else np.moveaxis(planes, 0, -1))
