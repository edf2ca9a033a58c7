"""Scores of a reconstruction against the truth."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage


def overlap(motion: ArrayLike, frame_shape: tuple[int, int], shape: tuple[int, int]) -> np.ndarray:
    """Mark the pixels of an output of ``shape`` whose centres lie within every frame."""
    grid = np.indices(shape)
    size = np.reshape(frame_shape, (2, 1, 1))
    valid = np.ones(shape, dtype=bool)
    for matrix in np.asarray(motion, dtype=np.float64):
        pixel = np.tensordot(np.linalg.inv(matrix[:, :2]), grid - matrix[:, 2, None, None], axes=1)
        valid &= ((pixel >= -0.5) & (pixel <= size - 0.5)).all(axis=0)
    return valid


def scored_region(shape: tuple[int, ...], valid: ArrayLike | None = None, border: int = 8) -> np.ndarray:
    """Mark the pixels of ``valid`` (by default the whole image) that are more than ``border`` pixels inside it."""
    valid = np.ones(shape[:2], dtype=bool) if valid is None else np.asarray(valid, dtype=bool)
    region = ndimage.minimum_filter(valid, 2 * border + 1, mode="constant")
    if not region.any():
        raise ValueError(f"no valid pixel is left inside a border of {border}: use a larger image or a smaller border")
    return region


def psnr(
    image: ArrayLike, truth: ArrayLike, valid: ArrayLike | None = None, border: int = 8, data_range: float = 1.0
) -> float:
    """Peak signal-to-noise ratio in dB of a grey or colour-last image, over ``valid`` (H, W) less a border."""
    image, truth = np.asarray(image, dtype=np.float64), np.asarray(truth, dtype=np.float64)
    if image.shape != truth.shape:
        raise ValueError(f"image is {image.shape} but truth is {truth.shape}: they must have one shape")
    error = np.mean((image - truth)[scored_region(truth.shape, valid, border)] ** 2)
    return 10 * math.log10(data_range**2 / error) if error else math.inf


def ssim(image: ArrayLike, truth: ArrayLike, valid: ArrayLike | None = None, border: int = 8) -> float:
    """Wang et al.'s SSIM of images in 0..1, averaged over the pixels that `psnr` scores. It needs scikit-image."""
    from skimage.metrics import structural_similarity

    image, truth = np.asarray(image, dtype=np.float64), np.asarray(truth, dtype=np.float64)
    _, local = structural_similarity(
        image,
        truth,
        data_range=1.0,
        channel_axis=-1 if truth.ndim == 3 else None,
        gaussian_weights=True,
        use_sample_covariance=False,
        full=True,
    )
    return float(local[scored_region(truth.shape, valid, border)].mean())
