"""Total variation at its best: the true motion and PSF, run to convergence, the weight chosen against the truth."""

import math

import numpy as np
from scipy import optimize

from mfsr.data_gen.motion import sample_positions
from mfsr.data_gen.scores import psnr
from mfsr.imaging.model import ImagingModel
from mfsr.imaging.motion import scale_of
from mfsr.methods import primal_dual, variation
from mfsr.methods.average import average

from ..cache import Arrays, cached

_TOLERANCE = 5e-6  # a looser solve scores better than the minimum does, which misleads the search for the weight


class TVProblem:
    """Minimise |A x - frames|^2 / 2 + weight sum |grad x| on a grid with a margin that holds every sample.

    Frames are (C, P, h, w) in 0..1. The gradient's norm is isotropic and couples the C channels. Each solve starts
    from where the last one ended.
    """

    def __init__(self, frames: np.ndarray, motion: np.ndarray, shape: tuple[int, int], blur: float) -> None:
        positions = np.moveaxis(sample_positions(motion, frames.shape[2:]), 1, -1)
        self.margin = math.ceil(max(-positions.min(), (positions - shape).max() + 1, 0) + 2 + 2 * blur)
        self.grid = (shape[0] + 2 * self.margin, shape[1] + 2 * self.margin)
        self.frames, self.blur = np.ascontiguousarray(frames, dtype=np.float32), blur
        motion = motion + np.array([0, 0, self.margin])
        self.model = ImagingModel(motion, frames.shape[2:], blur / scale_of(motion), self.grid)
        self.image = average(self.model, self.frames, np.ones_like(self.frames[0]))

    def solve(self, weight: float, tolerance: float = _TOLERANCE) -> np.ndarray:
        """The minimiser without its margin, (C, rows, cols)."""
        solver = variation.VariationSolver(self.model, weight=weight, tolerance=tolerance)
        self.image = solver.solve(self.frames, None, 0.0, self.image)
        return self.image[:, self.margin : -self.margin, self.margin : -self.margin]


@cached(variation, primal_dual)
def best_tv(frames: np.ndarray, motion: np.ndarray, blur: float, truth: np.ndarray, valid: np.ndarray) -> Arrays:
    """Find the weight with the best PSNR by Brent's method, then solve again to a tenth of the tolerance.

    Frames and truth are grey or colour-last; ``blur`` is in output pixels. Returns the ``image``, its ``weight``, and
    the ``drift`` in dB that the closer solve made, which shows how far the search was from convergence.
    """
    planes = np.moveaxis(frames.reshape(*frames.shape[:3], -1), -1, 0)
    problem = TVProblem(planes, motion, truth.shape[:2], blur)

    def solve(log_weight: float, tolerance: float = _TOLERANCE) -> np.ndarray:
        return np.moveaxis(problem.solve(10 ** float(log_weight), tolerance), 0, -1).reshape(truth.shape)

    search = optimize.minimize_scalar(
        lambda log_weight: -psnr(solve(log_weight), truth, valid), bounds=(-4.5, -1.5), options={"xatol": 0.05}
    )
    image = solve(search.x, _TOLERANCE / 10)
    return {"image": image, "weight": 10**search.x, "drift": psnr(image, truth, valid) + search.fun}
