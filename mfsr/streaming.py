"""A line scan of no set length: read-outs in as they arrive, finished rows out, in constant memory."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from .imaging.frames import Frames
from .imaging.linescan import LineScanRig
from .imaging.linescan.transport import measure_transport
from .imaging.motion import compose, corners, invert, shift
from .imaging.tiles import Layers, Span, frame_margin, stitched
from .job import colour_last
from .kernels.device import to_host
from .methods.problem import Problem
from .methods.tiled import TiledSolver
from .methods.unrolled import UnrolledNetwork
from .options import Options
from .planning import choose_method, plan_scan
from .selection import checked_number, select

_ENDLESS = 2**62


def reconstruct_stream(
    chunks: Iterable[Any],
    rig: Any,
    *,
    rows: int = 512,
    scale: int | None = None,
    method: str = "auto",
    psf: Any = None,
    model: Any = None,
    noise: float | None = None,
    data_range: float | None = None,
    device: str = "auto",
) -> Iterator[np.ndarray]:
    """Reconstruct a scan while it is taken. Yields float32 bands, (n, W) or (n, W, 3), in the order that they passed.

    The noise, the method and its intensity range are settled on the first band. The speed is measured in each.

    Parameters
    ----------
    chunks
        Any number of read-outs at a time, each (lines, n, w) or (lines, n, w, 3). A camera may reuse their memory.
    rows
        Output rows to a band. Fewer come sooner, but more of the work is overlap.
    data_range
        The value of white, for a line-scan model. It must be given unless the read-outs have 8 bits.

    The others are as for `reconstruct`.
    """
    if rig is None:
        raise ValueError("rig must be a LineScanRig, a preset's name or a rig file, not None")
    options = Options(
        rig=rig, scale=scale, method=method, psf=psf, model=model, noise=noise, data_range=data_range, device=device
    )
    checked_number("rows", rows, 16 * (options.scale or options.rig.scale), 2**16)
    return _Stream(_ReadOuts(chunks, options.rig.lines), options, int(rows)).bands()


class _ReadOuts:
    """The read-outs from number `start` to `stop`: those that have come and are still needed."""

    def __init__(self, chunks: Iterable[Any], lines: int) -> None:
        self._chunks, self._lines = iter(chunks), lines
        self._held: list[np.ndarray] = []
        self.start = self.stop = 0

    def wait_for(self, stop: int) -> bool:
        """Take chunks up to read-out `stop`. False if the scan ends first."""
        while self.stop < stop:
            if (chunk := next(self._chunks, None)) is None:
                return False
            self._held.append(self._checked(to_host(chunk).copy()))
            self.stop += self._held[-1].shape[1]
        return True

    def take(self, start: int, stop: int) -> np.ndarray:
        """These read-outs, so far as they have come. Earlier ones are let go."""
        joined = self._held[0] if len(self._held) == 1 else np.concatenate(self._held, axis=1)
        self._held, self.start = [joined[:, start - self.start :]], start
        return self._held[0][:, : stop - start]

    def _checked(self, chunk: np.ndarray) -> np.ndarray:
        if chunk.ndim < 3 or len(chunk) != self._lines or chunk.shape[3:] not in ((), (3,)):
            raise ValueError(f"chunks must each be ({self._lines}, read-outs, pixels[, 3]), not {chunk.shape}")
        first = self._held[0] if self._held else chunk
        if (chunk.shape[2:], chunk.dtype) != (first.shape[2:], first.dtype):
            raise ValueError(
                f"chunks must all be alike, but at read-out {self.stop} a line changes from "
                f"{first.shape[2:]} of {first.dtype} to {chunk.shape[2:]} of {chunk.dtype}"
            )
        return chunk


class _Stream:
    """Each row of tiles is a problem of its own, with its origin nearby, so that coordinates never grow."""

    def __init__(self, read_outs: _ReadOuts, options: Options, rows: int) -> None:
        self._read_outs, self._options, self._rows = read_outs, options, rows

    def bands(self) -> Iterator[np.ndarray]:
        if self._read_outs.wait_for(1):
            self._settle()
            for band in stitched(self._tiles(), self._problem.model.shape[1]):
                yield colour_last(band["image"])

    def _settle(self) -> None:
        """Plan the first band's read-outs as a scan of their own."""
        options, read_outs = self._options, self._read_outs
        rig, line = options.rig, read_outs.take(0, 1)
        shear = line.shape[2] * abs(rig.placement()[0, 0, 1])
        needed = math.ceil((self._rows / (options.scale or rig.scale) + shear) / abs(rig.step) + np.ptp(rig.lags())) + 2
        read_outs.wait_for(needed)
        frames = self._frames(0, needed)
        rig.geometry(frames.size)  # refuses a scan that is too short
        self._rig = _forward(measure_transport(rig, frames).rig)
        options = replace(options, rig=self._rig)
        plan, method = choose_method(plan_scan(frames, options, refine=False), options, line.dtype)
        if isinstance(method.network, UnrolledNetwork) and options.data_range is None and line.dtype.itemsize > 1:
            raise ValueError(f"data_range must be given for a stream of {line.dtype}: its start may not show white")
        self._problem, self._motion = plan.problem, plan.motion
        self._solver = TiledSolver(replace(method, extremes=(0, method.data_range)), options.device)

    def _tiles(self) -> Iterator[tuple[Span, Span, Layers]]:
        scale, size = self._problem.model.scale, _ENDLESS
        halo, cols = self._solver.halo(self._problem), self._solver.spans(self._problem)[1]
        for first in count(0, self._rows):
            down = Span.between(first, first + self._rows, size, scale, halo)
            if first and self._have(down.window):
                self._follow_speed(down.window, first)
            if not self._have(down.window):
                size = self._length()
                down = Span.between(first, size, size, scale, halo)
            problem = self._row(down.window)
            local = replace(down, window=slice(0, problem.model.shape[0]))
            for across, (layers, _) in zip(cols, self._solver.tiles(problem, [local], cols), strict=True):
                yield down, across, layers
            if size != _ENDLESS:
                return

    def _have(self, window: slice) -> bool:
        return self._read_outs.wait_for(self._seeing(window)[1])

    def _follow_speed(self, window: slice, seam: int) -> None:
        """Take up this band's mean speed, so that the middle of its `seam` with the last band stays in place."""
        self._rig = self._rig.replace(step=measure_transport(self._rig, self._frames(*self._seeing(window))).rig.step)
        model, pace = self._problem.model, self._problem.model.scale * self._rig.step
        read_out = (invert(self._motion) @ (seam, model.shape[1] / 2, 1))[:, 0].mean()
        self._motion[:, 0, 2] += (self._motion[:, 0, 0] - pace) * read_out
        self._motion[:, 0, 0] = pace

    def _length(self) -> int:
        """The rows that all lines cover, once the scan has ended."""
        model = self._problem.model
        last = corners(compose(self._motion, shift([self._read_outs.stop - 1, 0])), (1, model.frame_shape[1]))[:, 0]
        return math.floor(last.min() + (model.scale + 1) / 2 + 1e-6)

    def _row(self, window: slice) -> Problem:
        model, (start, stop) = self._problem.model, self._seeing(window)
        frames = self._frames(start, stop)
        motion = compose(shift([-window.start, 0]), self._motion, shift([start, 0]))
        model = model.replace(
            motion=motion, frame_shape=frames.size, shape=(window.stop - window.start, model.shape[1])
        )
        return replace(self._problem, model=model, frames=frames)

    def _seeing(self, window: slice) -> tuple[int, int]:
        """The read-outs that bear on these rows of the output."""
        model = self._problem.model
        back = compose(invert(self._motion), shift([window.start, 0]))
        seen, margin = corners(back, (window.stop - window.start, model.shape[1]))[:, 0], frame_margin(model) + 2
        return max(self._read_outs.start, math.floor(seen.min()) - margin), math.ceil(seen.max()) + margin

    def _frames(self, start: int, stop: int) -> Frames:
        pixels = self._read_outs.take(start, stop)
        return Frames.of(select(pixels, self._options.device, layout="PHWC"[: pixels.ndim]).stored)


def _forward(rig: LineScanRig) -> LineScanRig:
    """The rig whose image is upside down if need be, so that later read-outs give later rows."""
    if rig.step > 0:
        return rig
    offsets = [(-row, col) for row, col in rig.offsets]
    return rig.replace(step=-rig.step, tilt=-rig.tilt, spacing=-rig.spacing, offsets=offsets)
