"""The methods of Klatzer's Table 1, each given one sample's true motion, PSF and noise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..imaging.alignment import FIXED
from ..imaging.frames import Frames, Held
from ..imaging.grid import Grid
from ..imaging.model import ImagingModel
from ..imaging.psf import gaussian_psf
from ..io.dataset import Dataset
from ..kernels.device import Array, Device, device_of, to_host
from ..methods.average import average
from ..methods.learned import check_suits
from ..methods.problem import Method, Problem
from ..methods.unrolled import Network, UnrolledNetwork
from ..methods.variation import VariationSolver

BASELINES = ("average", "tv", "tgv", "vb")
BORDER = 8  # pixels that are not scored

_SEARCH_TOLERANCE, _TOLERANCE = 4e-4, 1e-4  # ten times tighter moves the mean PSNR by under 0.001 dB
_FURTHEST = 8  # doublings from the solver's own choice of weight


class Sample(NamedTuple):
    """Frames (C, P, h, w) and truth (C, H, W) on a device, with white at 1."""

    imaging: ImagingModel
    frames: Array
    truth: Array
    sigmas: np.ndarray
    noise: float
    rig: str
    source: str

    @classmethod
    def read(cls, dataset: Dataset, number: int, device: Device) -> "Sample":
        batch = dataset.read("test", [number])
        sigmas = batch.psf[0]
        imaging = ImagingModel(
            batch.motion[0],
            dataset.frame_shape,
            gaussian_psf(sigmas[0] if (sigmas == sigmas[0]).all() else sigmas),
            dataset.shape,
            scale=dataset.scale,
            blur_after_sampling=dataset.blur_after_sampling,
        )
        frames, truth = device.asarray(batch.frames[0]), device.asarray(batch.truth[0])
        return cls(imaging, frames, truth, sigmas, float(batch.noise[0]), str(batch.rig[0]), str(batch.source[0]))

    def channel(self, number: int) -> "Sample":
        one, imaging = slice(number, number + 1), self.imaging.replace(psf=self.sigmas[number])
        return self._replace(imaging=imaging, frames=self.frames[one], truth=self.truth[one])


def reconstruct_sample(method: str | Network, sample: Sample) -> np.ndarray:
    """The image, (C, H, W), by a network or one of `BASELINES`. All are clipped to 0..1, as a network's own is."""
    imaging, frames = sample.imaging, sample.frames
    good = device_of(frames).full(frames.shape[1:], 1)
    if isinstance(method, Network):
        check_suits(method, imaging, len(frames), sample.noise)
    if isinstance(method, UnrolledNetwork):
        image = method.solve(imaging, frames, good, 1.0, sample.noise)
    elif method in ("tv", "tgv"):
        order = 1 if method == "tv" else 2
        image = np.concatenate([_at_best_weight(sample.channel(c), good, order) for c in range(len(frames))])
    else:
        problem = Problem(imaging, Frames.of(Held(frames, good)), 0, FIXED, sample.noise)
        chosen = Method(method, False) if isinstance(method, str) else Method("learned", False, method)
        image = chosen.solve(problem).image
    return to_host(image).clip(0, 1)


def _at_best_weight(sample: Sample, good: Array, order: int) -> Array:
    """TV or TGV, converged, at the weight that brings this very patch nearest to its truth."""
    grid = Grid(sample.imaging)
    good = grid.keep(good)
    solver = VariationSolver(grid.model, order, tolerance=_SEARCH_TOLERANCE)
    found = {0.0: solver.solve(sample.frames, good, sample.noise, average(grid.model, sample.frames, good))}
    unit = solver.last_weight or 1.0

    def solve(doublings: float, tolerance: float) -> Array:
        start = found[min(found, key=lambda known: abs(known - doublings))]
        solver = VariationSolver(grid.model, order, weight=unit * 2**doublings, tolerance=tolerance)
        return solver.solve(sample.frames, good, sample.noise, start)

    def error(doublings: float) -> float:
        if doublings not in found:
            found[doublings] = solve(doublings, _SEARCH_TOLERANCE)
        difference = (grid.crop(found[doublings]).clip(0, 1) - sample.truth)[:, BORDER:-BORDER, BORDER:-BORDER]
        return float((difference * difference).mean())

    return grid.crop(solve(_lowest(error), _TOLERANCE))


def _lowest(error: Callable[[float], float]) -> float:
    """Walk downhill from 0 in steps of 1, and return the vertex of the parabola through the lowest three points."""
    at = 0
    while abs(at) < _FURTHEST:
        before, here, after = error(at - 1), error(at), error(at + 1)
        if here <= min(before, after):
            return at + (before - after) / max(2 * (before + after - 2 * here), 1e-30)
        at += 1 if after < before else -1
    return at
