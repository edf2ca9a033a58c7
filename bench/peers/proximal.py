"""The same TV and TGV problems by PyLops and PyProximal."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pylops
import pyproximal
from scipy import ndimage, sparse

from mfsr import ImagingModel
from mfsr.kernels.warp.interpolation import INTERPOLATIONS

from .scipy import sampling_matrix
from .tv import TVProblem

# For TV and TGV, the quickest that a search found: the image's step times the weight, and the slope's unit.
_STEPS, _SLOPE_UNIT = {1: 0.006, 2: 0.024}, 0.6


def objective(problem: TVProblem, weight: float, planes: np.ndarray) -> float:
    """The cost of a grey image on the whole grid, (1, H, W), by TV; or of it and its slope, (3, H, W), by TGV."""
    image, slope = planes[0].astype(np.float64), planes[1:]
    misfit = problem.model.forward(image) - problem.frames[0]
    edges, bends = pylops.Gradient(problem.grid, kind="forward") @ image, np.zeros((3, 1))
    if len(slope):
        edges -= _between(problem.grid) * slope
        bends = (_symmetrised_gradient(problem.grid) @ slope.ravel()).reshape(3, -1)
    return float(np.sum(misfit**2) / 2 + weight * (np.hypot(*edges).sum() + 2 * np.linalg.norm(bends, axis=0).sum()))


def _between(grid: tuple[int, int]) -> np.ndarray:
    """1 for the differences down and across that do not cross the border, (2, H, W)."""
    return (np.indices(grid) < np.reshape(grid, (2, 1, 1)) - 1).astype(np.float32)


@cache
def _symmetrised_gradient(grid: tuple[int, int]) -> pylops.LinearOperator:
    """E, as one sparse matrix, which is quicker than blocks of PyLops's derivatives."""

    def difference(axis: int, offset: int, mask: np.ndarray) -> sparse.csr_array:
        factors = [sparse.eye_array(size) for size in grid]
        factors[axis] = offset * (sparse.eye_array(grid[axis], k=offset) - factors[axis])
        return sparse.diags_array(mask.ravel()) @ sparse.kron(*factors)

    between = _between(grid)
    inner, both = between * (np.indices(grid) > 0), math.sqrt(0.5) * between.prod(axis=0)
    blocks = [
        [difference(0, -1, inner[0]), None],
        [None, difference(1, -1, inner[1])],
        [difference(1, 1, both), difference(0, 1, both)],
    ]
    return pylops.MatrixMult(sparse.block_array(blocks, format="csr", dtype=np.float32), dtype="float32")


def their_operator(model: ImagingModel) -> pylops.LinearOperator:
    """The forward model as a PyLops user would build it: SciPy's filters, and a sparse matrix of cubic B-splines."""

    def smooth(x: np.ndarray) -> np.ndarray:  # its own adjoint
        blurred = ndimage.gaussian_filter(x.reshape(model.shape), model.psf.value * model.scale)
        return ndimage.spline_filter(blurred, output=np.float32, mode="reflect").ravel()

    sampling = pylops.MatrixMult(
        sampling_matrix(model.sampling, INTERPOLATIONS["bspline"], model.shape), dtype="float32"
    )
    return sampling @ pylops.FunctionOperator(smooth, smooth, math.prod(model.shape), dtype="float32")


def our_operator(model: ImagingModel) -> pylops.LinearOperator:
    """The forward model on our kernels."""
    samples = (len(model.motion), *model.frame_shape)
    return pylops.FunctionOperator(
        lambda x: model.forward(x.reshape(model.shape)).ravel(),
        lambda y: model.adjoint(y.reshape(samples)).ravel(),
        math.prod(samples),
        math.prod(model.shape),
        dtype="float32",
    )


def normal(model: ImagingModel, image: np.ndarray, weights: np.ndarray) -> Callable[[], np.ndarray]:
    """The call to time for `model.normal`."""
    forward = their_operator(model)
    product = forward.H @ pylops.Diagonal(weights.ravel(), dtype="float32") @ forward
    return lambda: np.reshape([product @ plane for plane in image.reshape(-1, product.shape[1])], image.shape)


def primal_dual(problem: TVProblem, forward: pylops.LinearOperator, weight: float, order: int) -> Callable[..., Any]:
    """PyProximal's primal-dual from the problem's present image, as a function of the iterations and a callback.

    Both that and the callback give what `objective` takes.
    """
    frames, size = problem.frames[0], problem.image.size
    density = len(frames) / problem.model.scale**2  # about |A|^2
    balance, step = (density / 8) ** 0.5, _STEPS[order] / weight
    operator = pylops.VStack([forward, balance * pylops.Gradient(problem.grid, kind="forward", dtype="float32")])
    terms = [pyproximal.L2(b=frames.ravel()), pyproximal.L21(ndim=2, sigma=weight / balance)]
    units = np.array([1, _SLOPE_UNIT, _SLOPE_UNIT], np.float32)[: 2 * order - 1, None, None]
    if order == 2:
        zero = partial(pylops.Zero, dtype="float32")
        slope = pylops.Diagonal(-balance * _SLOPE_UNIT * _between(problem.grid).ravel(), dtype="float32")
        by_slope = [zero(frames.size, 2 * size), slope, balance * _symmetrised_gradient(problem.grid)]
        operator = pylops.HStack([pylops.VStack([*operator.ops, zero(3 * size, size)]), pylops.VStack(by_slope)])
        terms.append(pyproximal.L21(ndim=3, sigma=2 * weight * _SLOPE_UNIT / balance))

    def solve(iterations: int, callback: Callable[[np.ndarray], None] | None = None) -> np.ndarray:
        found = pyproximal.optimization.primaldual.PrimalDual(
            pyproximal.Box(-10, 10),
            pyproximal.VStack(terms, nn=[frames.size, 2 * size, 3 * size][: len(terms)]),
            operator,
            np.pad(problem.image.ravel(), (0, operator.shape[1] - size)),
            tau=step,
            mu=1
            / (1.2 * density * step),  # A passes low frequencies and the gradient high ones: their norms do not add
            niter=iterations,
            callback=callback and (lambda x: callback(units * x.reshape(-1, *problem.grid))),
        )
        return units * found.reshape(-1, *problem.grid)

    return solve
