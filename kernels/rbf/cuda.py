"""The weight gradient on the GPU. A thread sums one Gaussian over many elements, which needs no atomics."""

from typing import Any

import numpy as np

from ..arithmetic import HALF, exp, real
from ..device import Array
from ..gpu import BLOCK_COLS, CUDA, cuda_kernel, launch, thread_position
from ..jit import shared
from .spline import Spline

_SEGMENT = 16 * BLOCK_COLS  # elements for each thread


def weight_gradient(x: Array, upstream: Array, spline: Spline) -> Array:
    batch, count, size = x.shape
    segments = -(-size // _SEGMENT)
    sums = CUDA.empty((batch * count, segments, spline.size), x.dtype)
    rows = (batch * count, size)
    launch(_sum_gaussians, sums.shape, x.reshape(rows), upstream.reshape(rows), spline.ruler(1, 0), sums)
    return sums.reshape(batch, count, segments, spline.size).sum((0, 2))


@shared
def gaussian(x: Any, j: Any, ruler: Any) -> Any:
    """The `j`-th RBF at `x`, with the ruler that counts sigmas from the first centre."""
    distance = x * ruler[0] + ruler[1] - real(x, j)
    return exp(-HALF * distance * distance)


@cuda_kernel
def _sum_gaussians(tiles: Any, x: Any, upstream: Any, ruler: Any, sums: Any) -> None:
    plane, segment, j = thread_position(tiles)
    if segment < sums.shape[1] and j < sums.shape[2]:
        row, total = np.uint32(plane), real(sums, 0)
        for at in range(segment * _SEGMENT, min((segment + 1) * _SEGMENT, x.shape[1])):
            total += upstream[row, np.uint64(at)] * gaussian(x[row, np.uint64(at)], j, ruler)
        sums[row, np.uint32(segment), np.uint32(j)] = total
