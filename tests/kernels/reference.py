"""Slow, obvious float64 versions of the kernels."""

import numpy as np


def keys(x):
    x = np.abs(x)
    return np.where(x <= 1, 1.5 * x**3 - 2.5 * x**2 + 1, np.where(x < 2, -0.5 * x**3 + 2.5 * x**2 - 4 * x + 2, 0))


KERNELS = {
    "linear": lambda x: np.maximum(1 - np.abs(x), 0),
    "cubic": keys,
    "bspline": lambda x: (np.maximum(2 - np.abs(x), 0) ** 3 - 4 * np.maximum(1 - np.abs(x), 0) ** 3) / 6,
    "lanczos3": lambda x: np.sinc(x) * np.sinc(x / 3) * (np.abs(x) < 3),
}


def folded(index, size, boundary):
    if boundary == "wrap":
        return index % size
    index = index % (2 * size)
    return np.where(index < size, index, 2 * size - 1 - index)


def warp(image, motion, frame_shape, interpolation="cubic", boundary="reflect"):
    points = np.concatenate([np.indices(frame_shape), np.ones((1, *frame_shape))])
    y, x = np.einsum("kab,bij->akij", motion, points)
    total = weight_sum = 0
    for r in range(-3, 4):
        for c in range(-3, 4):
            row, col = np.floor(y).astype(int) + r, np.floor(x).astype(int) + c
            weight = KERNELS[interpolation](y - row) * KERNELS[interpolation](x - col)
            pixels = image[..., folded(row, image.shape[-2], boundary), folded(col, image.shape[-1], boundary)]
            total, weight_sum = total + weight * pixels, weight_sum + weight
    return total / weight_sum


def matrix_of(function, shape):
    """The dense matrix of a linear function that takes batches."""
    size = int(np.prod(shape))
    return function(np.eye(size).reshape(size, *shape)).reshape(size, -1).T
