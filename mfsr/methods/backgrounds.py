"""Where the scene is one-sided: stars on a sky never dip below it, and print never rises above its paper.

The frames cannot resolve such sharp things, and the nearest image that they can has a dark or a bright ring.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..kernels.device import Array, device_of, to_host

_BLOCK = 6  # frame pixels; each block is judged together with the eight about it
_ONE_SIDED = 10  # how much further the values must reach to one side of their median than to the other
_RINGS, _PLAIN = 0.25, 25  # the same in a sharper image, but for this share of the pixels, which its rings may take up
_HEADROOM = 3  # what little lies to the other side was blurred, and so may really reach this much further


def background_bounds(average: Array, start: Array, scale: int) -> Array | None:
    """The least and greatest value to expect of each pixel, (2, C, H, W), or None if nothing is one-sided.

    The frames' `average` has no rings, and sets the bounds. It hides fine lines, so the sharper `start` has a veto.
    """
    (middle, reach), (_, usual) = _spread(average, scale, 0), _spread(start, scale, _RINGS)
    bounded = np.abs(reach[::-1]) > np.maximum(_ONE_SIDED * np.abs(reach), _PLAIN * np.abs(usual))
    if not bounded.any():
        return None
    device, side = device_of(average), _BLOCK * scale
    blocks = np.where(bounded, middle + _HEADROOM * reach, np.reshape([-np.inf, np.inf], (2, 1, 1, 1)))
    return device.asarray(
        device.asarray(blocks).repeat(side, 2).repeat(side, 3)[..., : average.shape[1], : average.shape[2]]
    )


def _spread(image: Array, scale: int, skipped: float) -> tuple[np.ndarray, np.ndarray]:
    """About each block: the median, and how far values reach below and above it, less a share `skipped` of them."""
    coarse = to_host(image[:, scale // 2 :: scale, scale // 2 :: scale])
    padded = np.pad(coarse, [(0, 0), *[(_BLOCK, 2 * _BLOCK - size % _BLOCK) for size in coarse.shape[1:]]], "symmetric")
    windows = sliding_window_view(padded, (3 * _BLOCK, 3 * _BLOCK), axis=(1, 2))[:, ::_BLOCK, ::_BLOCK]
    values = np.sort(windows.reshape(*windows.shape[:3], -1))
    middle, skip = values[..., values.shape[-1] // 2], int(skipped * values.shape[-1])
    return middle, np.stack([values[..., skip], values[..., -1 - skip]]) - middle
