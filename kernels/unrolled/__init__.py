"""The pointwise parts of an unrolled gradient step (Klatzer's eq. 5) and of its backward pass.

Arrays are C-contiguous, of one type, and are written in place. `step` is lambda, as an array of one element.
"""

from typing import Any

from ..arithmetic import ONE, ZERO, where
from ..device import Array
from ..pointwise import pointwise, rows_of


def weigh_residual(predicted: Array, frames: Array, weights: Array) -> None:
    """predicted <- weights (predicted - frames), where `weights` has the shape of the frames or of their last axes."""
    weights = rows_of(weights)
    shape = (frames.size // weights.size, *weights.shape[1:])
    _weigh_residual(predicted.reshape(shape), frames.reshape(shape), weights)


def descend(image: Array, prior: Array, data: Array, step: Array) -> None:
    """prior <- clip(image - prior - step data, 0, 1). NaN stays NaN."""
    _descend(rows_of(image), rows_of(prior), rows_of(data), step)


def descend_adjoint(gradient: Array, prior: Array, data: Array, step: Array, image: Array) -> None:
    """gradient <- gradient - prior - step data, or 0 where the step before clipped `image`."""
    _descend_adjoint(rows_of(gradient), rows_of(prior), rows_of(data), step, rows_of(image))


@pointwise()
def _weigh_residual(plane: Any, row: Any, col: Any, predicted: Any, frames: Any, weights: Any) -> Any:
    predicted[plane, row, col] = weights[0, row, col] * (predicted[plane, row, col] - frames[plane, row, col])
    return ()


@pointwise(nanoseconds=0.3)
def _descend(plane: Any, row: Any, col: Any, image: Any, prior: Any, data: Any, step: Any) -> Any:
    moved = image[plane, row, col] - prior[plane, row, col] - step[0] * data[plane, row, col]
    prior[plane, row, col] = where(moved < ZERO, ZERO, where(moved > ONE, ONE, moved))
    return ()


@pointwise(nanoseconds=0.3)
def _descend_adjoint(
    plane: Any, row: Any, col: Any, gradient: Any, prior: Any, data: Any, step: Any, image: Any
) -> Any:
    moved = gradient[plane, row, col] - prior[plane, row, col] - step[0] * data[plane, row, col]
    value = image[plane, row, col]
    gradient[plane, row, col] = where((value > ZERO) & (value < ONE), moved, ZERO)
    return ()
