"""The warp's CUDA schedule: a thread for each sample. The adjoint gathers, with a thread for each image pixel."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..arithmetic import floor, real
from ..boundary import unfold
from ..device import Array
from ..gpu import CUDA, cuda_kernel, launch, thread_position
from ..jit import shared
from .geometry import Sampling
from .interpolation import Interpolation, locate, sample, sample_with_gradient, to_real

_SLACK, _RELATIVE_SLACK = np.float32(2**-10), np.float32(2**-20)  # cover float32's rounding in the inverse map


def warp(images: Array, sampling: Sampling, method: Interpolation, wrap: bool, frames: Array) -> None:
    shape = (len(frames) * frames.shape[1], *frames.shape[2:])
    launch(_forward(*method), shape, images, _matrices(sampling), sampling.bits, wrap, frames)


def warp_with_gradient(images: Array, sampling: Sampling, frames: Array) -> None:
    shape = (len(images) * frames.shape[2], *frames.shape[3:])
    launch(_with_gradient, shape, images, _matrices(sampling), sampling.bits, frames)


def warp_adjoint(frames: Array, sampling: Sampling, method: Interpolation, wrap: bool, images: Array) -> None:
    key = images.shape[1:], images.dtype, method.taps
    if key not in sampling.tables:
        inverse = CUDA.asarray(np.linalg.inv(sampling.matrices[..., :2]), images.dtype)
        sampling.tables[key] = inverse, CUDA.asarray(_reach(sampling, images.shape[1:], method.taps), np.int32)
    tables = _matrices(sampling), *sampling.tables[key]
    launch(_adjoint(*method), images.shape, frames, tables, sampling.bits, wrap, images)


def _matrices(sampling: Sampling) -> Array:
    if "matrices" not in sampling.tables:
        sampling.tables["matrices"] = CUDA.asarray(sampling.fixed_point, np.int64)
    return sampling.tables["matrices"]


def _reach(sampling: Sampling, image_shape: tuple[int, int], taps: int) -> np.ndarray:
    """For each frame and axis: the first and last pixel that its taps reach, and the repeats that those lie in."""
    spans = sampling.matrices[..., :2] * (np.array(sampling.frame_shape) - 1)
    low = np.floor(sampling.matrices[..., 2] + np.minimum(spans, 0).sum(-1)) - (taps // 2 - 1)
    high = np.floor(sampling.matrices[..., 2] + np.maximum(spans, 0).sum(-1)) + taps // 2
    return np.stack([low, high, low // image_shape, high // image_shape], axis=-1)


@shared
def _plane_and_frame(number: Any, count: Any) -> Any:
    plane = np.uint32(np.uint32(number) // np.uint32(count))
    return plane, np.uint32(number - np.int32(plane * np.uint32(count)))


@shared
def _own(motion: Any, plane: Any) -> Any:
    """The index of this plane's motion: one may serve the whole batch."""
    return np.uint32(plane if len(motion) > 1 else 0)


@cache
def _forward(weights: Callable[[Any], Any], taps: int) -> Any:
    @cuda_kernel
    def warp_samples(tiles: Any, images: Any, motion: Any, bits: Any, wrap: Any, frames: Any) -> None:
        number, i, j = thread_position(tiles)
        if i < frames.shape[2] and j < frames.shape[3]:
            plane, k = _plane_and_frame(number, frames.shape[1])
            matrix = motion[_own(motion, plane), k]
            row, ty = locate(matrix[0], bits, i, j, images)
            col, tx = locate(matrix[1], bits, i, j, images)
            value = sample(images[plane], row + 1 - taps // 2, col + 1 - taps // 2, weights(ty), weights(tx), wrap)
            frames[plane, k, np.uint32(i), np.uint32(j)] = value

    return warp_samples


@cuda_kernel
def _with_gradient(tiles: Any, images: Any, motion: Any, bits: Any, frames: Any) -> None:
    number, i, j = thread_position(tiles)
    if i < frames.shape[3] and j < frames.shape[4]:
        plane, k = _plane_and_frame(number, frames.shape[2])
        matrix = motion[_own(motion, plane), k]
        row, ty = locate(matrix[0], bits, i, j, images)
        col, tx = locate(matrix[1], bits, i, j, images)
        values = sample_with_gradient(images[plane], row - 1, col - 1, ty, tx)
        for part in range(3):
            frames[part, plane, k, np.uint32(i), np.uint32(j)] = values[part]


@shared
def _candidates(inverse: Any, dy: Any, dx: Any, radius: Any, size: Any) -> Any:
    """Along one axis of a frame, the range of samples that can lie within `radius` of the point (dy, dx)."""
    a, b = inverse[0] * dy, inverse[1] * dx
    reach = (abs(inverse[0]) + abs(inverse[1])) * (radius + _SLACK) + (abs(a) + abs(b)) * _RELATIVE_SLACK
    limit = real(dy, size)
    first, last = (
        min(max(-floor(reach - a - b), real(dy, 0)), limit),
        min(max(floor(a + b + reach), real(dy, -1)), limit),
    )
    return np.int32(first), np.int32(min(np.int32(last) + 1, size))


@cache
def _adjoint(weights: Callable[[Any], Any], taps: int) -> Any:
    @shared
    def weight(distance: Any) -> Any:
        """The weight that a sample gives to the pixel `distance` before it."""
        whole = floor(distance)
        tap, candidates = taps // 2 - 1 - np.int32(whole), weights(distance - whole)
        chosen = real(distance, 0)
        for number in range(taps):
            chosen = candidates[number] if number == tap else chosen
        return chosen

    @shared
    def collect(frame: Any, matrix: Any, inverse: Any, bits: Any, y: Any, x: Any) -> Any:
        """What one frame spreads onto the point (y, x)."""
        row, ty = locate(matrix[0], bits, 0, 0, frame)
        col, tx = locate(matrix[1], bits, 0, 0, frame)
        dy, dx, radius = real(frame, y - row) - ty, real(frame, x - col) - tx, real(frame, taps // 2)
        i0, i1 = _candidates(inverse[0], dy, dx, radius, frame.shape[0])
        j0, j1 = _candidates(inverse[1], dy, dx, radius, frame.shape[1])
        step_y, step_x = to_real(matrix[0, 1], bits, frame), to_real(matrix[1, 1], bits, frame)
        total = real(frame, 0)
        for i in range(i0, i1):
            row, ty = locate(matrix[0], bits, i, j0, frame)
            col, tx = locate(matrix[1], bits, i, j0, frame)
            dy, dx = real(frame, row - y) + ty, real(frame, col - x) + tx
            for j in range(j0, j1):
                steps = real(frame, np.int32(j - j0))
                share = weight(dy + steps * step_y) * weight(dx + steps * step_x)
                if share != real(frame, 0):
                    total += share * frame[np.uint32(i), np.uint32(j)]
        return total

    @cuda_kernel
    def collect_pixels(tiles: Any, frames: Any, tables: Any, bits: Any, wrap: Any, images: Any) -> None:
        plane, row, col = thread_position(tiles)
        _, rows, cols = images.shape
        if row >= rows or col >= cols:
            return
        motion, inverse, reach = tables
        own, total = _own(motion, plane), real(images, 0)
        for k in range(frames.shape[1]):
            down, across = reach[own, k, 0], reach[own, k, 1]
            for repeat_y in range(down[2], down[3] + 1):
                y = unfold(row, repeat_y, rows, wrap)
                if down[0] <= y <= down[1]:
                    for repeat_x in range(across[2], across[3] + 1):
                        x = unfold(col, repeat_x, cols, wrap)
                        if across[0] <= x <= across[1]:
                            total += collect(frames[np.uint32(plane), k], motion[own, k], inverse[own, k], bits, y, x)
        images[np.uint32(plane), np.uint32(row), np.uint32(col)] = total

    return collect_pixels
