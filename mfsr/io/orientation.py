"""The eight orientations of EXIF and TIFF."""

import numpy as np

TAG = 274


def is_sideways(orientation: int) -> bool:
    return orientation in (5, 6, 7, 8)


def upright(pixels: np.ndarray, orientation: int, row_axis: int = 0) -> np.ndarray:
    """A view of the pixels as they are meant to be seen. Columns are on the axis after `row_axis`."""
    if is_sideways(orientation):
        pixels = pixels.swapaxes(row_axis, row_axis + 1)
    if orientation in (3, 4, 7, 8):
        pixels = np.flip(pixels, row_axis)
    if orientation in (2, 3, 6, 7):
        pixels = np.flip(pixels, row_axis + 1)
    return pixels
