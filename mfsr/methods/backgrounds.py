"""Where the scene is one-sided: stars on a sky never dip below it, and print never rises above its paper.

The frames cannot resolve such sharp things, and the nearest image that they can has a dark or a bright ring.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..kernels.device import Array, device_of, to_host

_BLOCK = 6  # frame pixels; each block is judged together with the eight about it
_ONE_SIDED = 10  # how much further the values must reach to one side of their median than to the other
_HEADROOM = 3  # what little lies to the other side was blurred, and so may really reach this much further


def background_bounds(average: Array, scale: int) -> Array | None:
    """The least and greatest value to expect of each pixel, (2, C, H, W), from the frames' `average`; or None."""
    coarse = to_host(average[:, scale // 2 :: scale, scale // 2 :: scale])
    padded = np.pad(coarse, [(0, 0), *[(_BLOCK, 2 * _BLOCK - size % _BLOCK) for size in coarse.shape[1:]]], "symmetric")
    windows = sliding_window_view(padded, (3 * _BLOCK, 3 * _BLOCK), axis=(1, 2))[:, ::_BLOCK, ::_BLOCK]
    values = np.sort(windows.reshape(*windows.shape[:3], -1))
    middle, reach = values[..., values.shape[-1] // 2], np.stack([values[..., 0], values[..., -1]])
    reach -= middle
    bounded = np.abs(reach[::-1]) > _ONE_SIDED * np.abs(reach)
    if not bounded.any():
        return None
    device, side = device_of(average), _BLOCK * scale
    blocks = np.where(bounded, middle + _HEADROOM * reach, np.reshape([-np.inf, np.inf], (2, 1, 1, 1)))
    return device.asarray(
        device.asarray(blocks).repeat(side, 2).repeat(side, 3)[..., : average.shape[1], : average.shape[2]]
    )
