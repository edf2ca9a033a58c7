"""The warp's CUDA schedule: a thread for a few samples. The adjoint gathers, with a thread for each image pixel."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..arithmetic import floor, real
from ..boundary import unfold
from ..device import Array
from ..gpu import BLOCK_COLS, BLOCK_ROWS, CUDA, block_position, cuda, cuda_kernel, launch, thread_position
from ..jit import shared
from .geometry import Sampling
from .interpolation import Interpolation, locate, sample, sample_with_gradient

_SLACK, _RELATIVE_SLACK = np.float32(2**-10), np.float32(2**-20)  # cover float32's rounding in the inverse map
_SAMPLES_PER_THREAD = 8  # they share the work of finding their frame and its matrix
_TILE = (_SAMPLES_PER_THREAD * BLOCK_ROWS, BLOCK_COLS)


def warp(images: Array, sampling: Sampling, method: Interpolation, wrap: bool, frames: Array) -> None:
    shape = (len(frames) * frames.shape[1], *frames.shape[2:])
    launch(_forward(*method), shape, images, _matrices(sampling), sampling.bits, wrap, frames, tile=_TILE)


def warp_with_gradient(images: Array, sampling: Sampling, frames: Array) -> None:
    shape = (len(images) * frames.shape[2], *frames.shape[3:])
    launch(_with_gradient, shape, images, _matrices(sampling), sampling.bits, frames)


def warp_adjoint(frames: Array, sampling: Sampling, method: Interpolation, wrap: bool, images: Array) -> None:
    key = images.shape[1:], images.dtype, method.taps
    if key not in sampling.tables:
        sampling.tables[key] = (
            CUDA.asarray(_way_back(sampling), images.dtype),
            CUDA.asarray(_reach(sampling, images.shape[1:], method.taps), np.int32),
        )
    tables = _matrices(sampling), *sampling.tables[key]
    launch(_adjoint(*method), images.shape, frames, tables, sampling.bits, wrap, images)


def _matrices(sampling: Sampling) -> Array:
    if "matrices" not in sampling.tables:
        sampling.tables["matrices"] = CUDA.asarray(sampling.fixed_point, np.int64)
    return sampling.tables["matrices"]


def _way_back(sampling: Sampling) -> np.ndarray:
    """For each frame and axis: a row of the inverse map, the first sample's fraction of a pixel, a column's step."""
    matrices = sampling.matrices
    return np.concatenate([np.linalg.inv(matrices[..., :2]), matrices[..., 2:] % 1, matrices[..., 1:2]], axis=-1)


def _reach(sampling: Sampling, image_shape: tuple[int, int], taps: int) -> np.ndarray:
    """For each frame and axis: the first and last pixel in reach, the repeats they lie in, and the first sample's."""
    spans = sampling.matrices[..., :2] * (np.array(sampling.frame_shape) - 1)
    low = np.floor(sampling.matrices[..., 2] + np.minimum(spans, 0).sum(-1)) - (taps // 2 - 1)
    high = np.floor(sampling.matrices[..., 2] + np.maximum(spans, 0).sum(-1)) + taps // 2
    return np.stack([low, high, low // image_shape, high // image_shape, sampling.matrices[..., 2] // 1], axis=-1)


@shared
def _plane_and_frame(number: Any, count: Any) -> Any:
    plane = np.uint32(np.uint32(number) // np.uint32(count))
    return plane, np.uint32(number - np.int32(plane * np.uint32(count)))


@shared
def _own(motion: Any, plane: Any) -> Any:
    """The index of this plane's motion: one may serve the whole batch."""
    return np.uint32(plane if len(motion) > 1 else 0)


@shared
def _inside(image: Any, top: Any, left: Any, taps: Any) -> Any:
    last_top, last_left = np.int32(image.shape[0] - taps), np.int32(image.shape[1] - taps)
    return (top >= 0) & (left >= 0) & (top <= last_top) & (left <= last_left)


@cache
def _forward(weights: Callable[[Any], Any], taps: int) -> Any:
    @cuda_kernel
    def warp_samples(tiles: Any, images: Any, motion: Any, bits: Any, wrap: Any, frames: Any) -> None:
        number, tile_row, tile_col = block_position(tiles)
        i, j = np.uint32(tile_row * _TILE[0] + cuda.threadIdx.y), np.uint32(tile_col * BLOCK_COLS + cuda.threadIdx.x)
        if j >= frames.shape[3]:
            return
        plane, k = _plane_and_frame(number, frames.shape[1])
        image, frame, matrix = images[plane], frames[plane, k], motion[_own(motion, plane), k]
        down, across = _held(matrix[0], j), _held(matrix[1], j)
        stop = np.uint32(min((tile_row + 1) * _TILE[0], len(frame)))
        while i < stop:  # here and below, in 32 bits: Numba's ranges count in 64
            row, ty = locate(down, bits, np.int64(i), 0, images)
            col, tx = locate(across, bits, np.int64(i), 0, images)
            top, left = np.int32(row + 1 - taps // 2), np.int32(col + 1 - taps // 2)
            if _inside(image, top, left, taps):
                value = sample(image, top, left, weights(ty), weights(tx), None)
            else:
                value = sample(image, top, left, weights(ty), weights(tx), wrap)
            frame[i, j] = value
            i = np.uint32(i + BLOCK_ROWS)

    return warp_samples


@shared
def _held(matrix: Any, col: Any) -> Any:
    """A row of a motion matrix in registers, with its origin moved to `col`."""
    return matrix[0], matrix[1], matrix[2] + matrix[1] * np.int64(col)


@cuda_kernel
def _with_gradient(tiles: Any, images: Any, motion: Any, bits: Any, frames: Any) -> None:
    number, i, j = thread_position(tiles)
    if i < frames.shape[3] and j < frames.shape[4]:
        plane, k = _plane_and_frame(number, frames.shape[2])
        matrix = motion[_own(motion, plane), k]
        row, ty = locate(matrix[0], bits, i, j, images)
        col, tx = locate(matrix[1], bits, i, j, images)
        if _inside(images[plane], row - 1, col - 1, 4):
            values = sample_with_gradient(images[plane], row - 1, col - 1, ty, tx, None)
        else:
            values = sample_with_gradient(images[plane], row - 1, col - 1, ty, tx, False)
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
        """The weight that a sample gives to a pixel at that `distance`. Every interpolation is even."""
        whole = floor(abs(distance))
        candidates, chosen = weights(abs(distance) - whole), real(distance, 0)
        for number in range(taps // 2):
            chosen = candidates[taps // 2 - 1 - number] if whole == real(distance, number) else chosen
        return chosen

    @shared
    def collect(frame: Any, matrix: Any, back: Any, reach: Any, bits: Any, y: Any, x: Any) -> Any:
        """What one frame spreads onto the point (y, x)."""
        dy = real(frame, np.int32(y - reach[0, 4])) - back[0, 2]
        dx = real(frame, np.int32(x - reach[1, 4])) - back[1, 2]
        radius = real(frame, taps // 2)
        i, i1 = _candidates(back[0], dy, dx, radius, frame.shape[0])
        j0, j1 = _candidates(back[1], dy, dx, radius, frame.shape[1])
        down, across, total = _held(matrix[0], j0), _held(matrix[1], j0), real(frame, 0)
        while i < i1:
            row, ty = locate(down, bits, np.int64(np.uint32(i)), 0, frame)
            col, tx = locate(across, bits, np.int64(np.uint32(i)), 0, frame)
            dy, dx, j = real(frame, np.int32(row - y)) + ty, real(frame, np.int32(col - x)) + tx, j0
            while j < j1:
                steps = real(frame, np.int32(j - j0))
                share = weight(dy + steps * back[0, 3]) * weight(dx + steps * back[1, 3])
                if share != real(frame, 0):
                    total += share * frame[np.uint32(i), np.uint32(j)]
                j = np.int32(j + 1)
            i = np.int32(i + 1)
        return total

    @cuda_kernel
    def collect_pixels(tiles: Any, frames: Any, tables: Any, bits: Any, wrap: Any, images: Any) -> None:
        plane, row, col = thread_position(tiles)
        _, rows, cols = images.shape
        if row >= rows or col >= cols:
            return
        own, total = _own(tables[0], plane), real(images, 0)
        for number in range(frames.shape[1]):
            k = np.uint32(number)
            frame, matrix, back, reach = (
                frames[np.uint32(plane), k],
                tables[0][own, k],
                tables[1][own, k],
                tables[2][own, k],
            )
            repeat_y = reach[0, 2]
            while repeat_y <= reach[0, 3]:
                y, repeat_x = np.int32(unfold(row, repeat_y, rows, wrap)), reach[1, 2]
                while reach[0, 0] <= y <= reach[0, 1] and repeat_x <= reach[1, 3]:
                    x = np.int32(unfold(col, repeat_x, cols, wrap))
                    if reach[1, 0] <= x <= reach[1, 1]:
                        total += collect(frame, matrix, back, reach, bits, y, x)
                    repeat_x = np.int32(repeat_x + 1)
                repeat_y = np.int32(repeat_y + 1)
        images[np.uint32(plane), np.uint32(row), np.uint32(col)] = total

    return collect_pixels
