"""The same TV problem by PyLops and PyProximal."""

from collections.abc import Callable

import numpy as np
import pylops
import pyproximal
from scipy import interpolate, ndimage

from mfsr.data_gen.motion import sample_positions

from .tv import TVProblem


def objective(problem: TVProblem, weight: float, image: np.ndarray) -> float:
    """The cost of a grey image on the problem's whole grid."""
    image = image.reshape(problem.grid).astype(np.float64)
    misfit = problem.model.forward(image) - problem.frames[0]
    gradient = pylops.Gradient(problem.grid, kind="forward") @ image
    return float(np.sum(misfit**2) / 2 + weight * np.hypot(*gradient).sum())


def their_operator(problem: TVProblem) -> pylops.LinearOperator:
    """The forward model as a PyLops user would build it: SciPy's filters, and a sparse matrix of cubic B-splines."""
    model, size = problem.model, problem.image.size

    def smooth(x: np.ndarray) -> np.ndarray:  # its own adjoint
        blurred = ndimage.gaussian_filter(x.reshape(problem.grid), problem.blur)
        return ndimage.spline_filter(blurred, output=np.float32, mode="reflect").ravel()

    places = np.moveaxis(sample_positions(model.motion, model.frame_shape), 1, 0).reshape(2, -1).T
    knots = tuple(np.arange(-2.0, side + 2) for side in problem.grid)
    sampling = interpolate.NdBSpline.design_matrix(places.copy(), knots, 3).astype(np.float32)
    sampling.resize(len(places), size)
    return pylops.MatrixMult(sampling, dtype="float32") @ pylops.FunctionOperator(smooth, smooth, size, dtype="float32")


def our_operator(problem: TVProblem) -> pylops.LinearOperator:
    """The forward model on our kernels."""
    return pylops.FunctionOperator(
        lambda x: problem.model.forward(x.reshape(problem.grid)).ravel(),
        lambda y: problem.model.adjoint(y.reshape(problem.frames.shape)).ravel(),
        problem.frames.size,
        problem.image.size,
        dtype="float32",
    )


def proximal_tv(
    problem: TVProblem,
    forward: pylops.LinearOperator,
    weight: float,
    iterations: int,
    callback: Callable[[np.ndarray], None] | None = None,
) -> np.ndarray:
    """PyProximal's primal-dual from the problem's present image, with steps about as long as ours."""
    frames, model = problem.frames[0], problem.model
    gradient = pylops.Gradient(problem.grid, kind="forward", dtype="float32")
    density = len(frames) / model.scale**2  # about |A|^2
    balance = (density / 8) ** 0.5
    terms = [pyproximal.L2(b=frames.ravel()), pyproximal.L21(ndim=2, sigma=weight / balance)]
    step = 0.004 / weight
    return pyproximal.optimization.primaldual.PrimalDual(
        pyproximal.Box(-10, 10),
        pyproximal.VStack(terms, nn=[frames.size, 2 * problem.image.size]),
        pylops.VStack([forward, balance * gradient], dtype="float32"),
        problem.image.ravel(),
        tau=step,
        mu=1 / (1.2 * density * step),  # A passes low frequencies and the gradient high ones, so their norms do not add
        niter=iterations,
        callback=callback,
    ).reshape(problem.grid)
