"""A change of units and colour axes."""

from typing import Any

import numpy as np

from ..pointwise import pointwise


@pointwise(nanoseconds=0.3)
def mix_channels(
    channel: Any, row: Any, col: Any, out: Any, source: Any, matrix: Any, before: Any, after: Any, limit: Any
) -> Any:
    """out = matrix (source - before) + after, along the first axis, and kept within +-`limit`."""
    total = matrix[channel, 0] * (source[0, row, col] - before[0])
    for other in range(1, len(source)):
        total += matrix[channel, other] * (source[np.uint32(other), row, col] - before[other])
    out[channel, row, col] = min(max(total + after[channel], -limit), limit)
    return ()
