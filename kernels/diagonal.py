"""Products with a diagonal matrix."""

import math
from typing import Any

from .arguments import pointwise_output, real_arrays
from .device import Array
from .pointwise import pointwise, rows_of


def diagonal_product(x: Array, diagonal: Array, *, out: Array | None = None) -> Array:
    """diag(d) x: each element of `x` times its element of `diagonal`. It is its own adjoint.

    `diagonal` has the shape of the last axes of `x`, and serves the whole batch before them. `out` may be `x`.
    """
    _, (x, diagonal) = real_arrays(x=x, diagonal=diagonal)
    batch = x.ndim - diagonal.ndim
    if batch < 0 or x.shape[batch:] != diagonal.shape:
        raise ValueError(f"diagonal has shape {diagonal.shape}, which is not how the shape of x, {x.shape}, ends")
    out = pointwise_output(out, x, diagonal)
    diagonal = rows_of(diagonal)
    shape = (math.prod(x.shape[:batch]), *diagonal.shape[1:])
    _multiply(x.reshape(shape), diagonal, out.reshape(shape))
    return out


@pointwise()
def _multiply(plane: Any, row: Any, col: Any, x: Any, diagonal: Any, out: Any) -> Any:
    out[plane, row, col] = x[plane, row, col] * diagonal[0, row, col]
    return ()
