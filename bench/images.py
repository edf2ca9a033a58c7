"""Scenes from a folder of images."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage.util import img_as_float32

from .report import Skipped, require

_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff"}
_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)


def load_scenes(folder: Path, crop: int, limit: int | None = None) -> dict[str, np.ndarray]:
    """The middles of the images under ``folder``, RGB in 0..1; with a limit, a selection spread evenly over them."""
    paths = sorted(path for path in require(folder).rglob("*") if path.suffix.lower() in _SUFFIXES)
    if not paths:
        raise Skipped(f"there are no images in {folder}")
    if limit is not None and limit < len(paths):
        paths = [paths[(2 * index + 1) * len(paths) // (2 * limit)] for index in range(limit)]
    return {path.relative_to(folder).as_posix(): middle(_read_rgb(path), crop) for path in paths}


def middle(image: np.ndarray, size: int) -> np.ndarray:
    """The central ``size`` x ``size`` pixels, or as many as there are."""
    top, left = (max(0, (length - size) // 2) for length in image.shape[:2])
    return image[top : top + size, left : left + size]


def grey(image: np.ndarray) -> np.ndarray:
    return (image * _LUMA).sum(axis=-1)


def _read_rgb(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        if image.mode.startswith(("I;16", "F")):  # Pillow would clip these to 8 bits
            return np.dstack([img_as_float32(np.asarray(image))] * 3)
        return img_as_float32(np.asarray(image.convert("RGB")))
