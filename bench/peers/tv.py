"""Total variation at its best: the true motion and PSF, run to convergence, the weight chosen against the truth."""

import math

import numpy as np
from scipy import optimize

from mfsr import kernels
from mfsr.data_gen.motion import sample_positions
from mfsr.data_gen.scores import psnr

from ..cache import Arrays, cached

_TOLERANCE = 2e-6  # a looser solve scores better than the minimum does, which misleads the search for the weight
_CHECK_EVERY = 10
_RELAXATION = 1.8
_TYPICAL_GRADIENT = 0.06  # balances the primal and dual steps; it sets the speed, not the answer


class TVProblem:
    """Minimise |A x - frames|^2 / 2 + weight sum |grad x| on a grid with a margin that holds every sample.

    Frames are (C, P, h, w) in 0..1. The gradient's norm is isotropic and couples the C channels. Each solve starts
    from where the last one ended.
    """

    def __init__(self, frames: np.ndarray, motion: np.ndarray, shape: tuple[int, int], blur: float) -> None:
        positions = np.moveaxis(sample_positions(motion, frames.shape[2:]), 1, -1)
        self.margin = math.ceil(max(-positions.min(), (positions - shape).max() + 1, 0) + 2 + 2 * blur)
        self.grid = (shape[0] + 2 * self.margin, shape[1] + 2 * self.margin)
        self.motion = motion + np.array([0, 0, self.margin])
        self.frames, self.blur = np.ascontiguousarray(frames, dtype=np.float32), blur

        coverage = self.adjoint(np.ones_like(self.frames))
        self.image = (self.adjoint(self.frames) + 0.01 * self.frames.mean()) / (np.abs(coverage) + 0.01)
        self._residual = np.zeros_like(self.frames)
        self._direction = np.zeros_like(gradient(self.image))
        self._squared_norm = 1.1 * self._largest_eigenvalue()

    def forward(self, image: np.ndarray) -> np.ndarray:
        return kernels.warp(kernels.gaussian_blur(image, self.blur), self.motion, self.frames.shape[2:])

    def adjoint(self, frames: np.ndarray) -> np.ndarray:
        return kernels.gaussian_blur(kernels.warp_adjoint(frames, self.motion, self.grid), self.blur)

    def solve(self, weight: float, tolerance: float = _TOLERANCE) -> np.ndarray:
        """Over-relaxed Chambolle-Pock, until the image's rms step is under ``tolerance``. Returns (C, rows, cols)."""
        edge_step = 1 / _TYPICAL_GRADIENT
        data_step = 8 * weight * edge_step / self._squared_norm
        image_step = 1 / (16 * weight * edge_step)
        image, residual, direction = self.image, self._residual, self._direction
        change = math.inf
        while change > tolerance:
            change = 0.0
            for _ in range(_CHECK_EVERY):
                step = -image_step * (self.adjoint(residual) + weight * gradient_adjoint(direction))
                ahead = image + 2 * step
                misfit = self.forward(ahead) - self.frames
                edges = direction + edge_step * gradient(ahead)
                edges /= np.maximum(1, np.sqrt(np.einsum("dcij,dcij->ij", edges, edges)))
                image += _RELAXATION * step
                residual += _RELAXATION * data_step / (1 + data_step) * (misfit - residual)
                direction += _RELAXATION * (edges - direction)
                change = max(change, float(np.sqrt(np.mean(self._crop(step) ** 2))))
        return self._crop(image).copy()

    def _crop(self, image: np.ndarray) -> np.ndarray:
        return image[:, self.margin : -self.margin, self.margin : -self.margin]

    def _largest_eigenvalue(self) -> float:
        vector = np.ones((1, *self.grid), dtype=np.float32)
        for _ in range(20):
            vector = self.adjoint(self.forward(vector / np.linalg.norm(vector)))
        return float(np.linalg.norm(vector))


def gradient(image: np.ndarray) -> np.ndarray:
    """Forward differences down and across, zero at the far edges: (2, C, H, W)."""
    result = np.zeros((2, *image.shape), dtype=image.dtype)
    np.subtract(image[:, 1:], image[:, :-1], out=result[0, :, :-1])
    np.subtract(image[:, :, 1:], image[:, :, :-1], out=result[1, :, :, :-1])
    return result


def gradient_adjoint(field: np.ndarray) -> np.ndarray:
    """The adjoint of `gradient`, for a field that is zero where a gradient is."""
    result = -field[0] - field[1]
    result[:, 1:] += field[0, :, :-1]
    result[:, :, 1:] += field[1, :, :, :-1]
    return result


@cached()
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
