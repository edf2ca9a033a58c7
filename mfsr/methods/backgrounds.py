"""Where the scene is one-sided: stars on a sky never dip below it, and print never rises above its paper.

The frames cannot resolve such sharp things, and the nearest image that they can has dark or bright rings.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .. import kernels
from ..kernels.device import Array, to_host
from .likelihood import Likelihood

_SIDES = np.reshape([-1, 1], (2, 1, 1, 1))

_PLATEAU, _NARROW = 0.08, 0.16  # a share of the pixels, and the share of the range at one end that it must lie within
_MAGNIFIED = 4.5  # times the rms that frames show of a fine texture: how far it may really reach
_PLATEAU_HEADROOM = 1.3

_BLOCK = 6  # frame pixels; each block is judged together with the eight about it
_ONE_SIDED = 10  # how much further the values must reach to one side of their median than to the other
_RINGS, _PLAIN = 0.25, 25  # the same in a sharper image, but for this share of the pixels, which rings may take up
_HEADROOM = 3  # what little lies to the other side was blurred, and so may really reach this much further


def background_bounds(data: Likelihood, sharper: Array) -> Array | None:
    """The least and greatest value to expect of each pixel, (2, C, H, W), or None if nothing is one-sided.

    The frames' average has no rings, and sets the bounds. It hides fine lines, which the frames and a `sharper` image
    show, and for which the bounds must leave room.
    """
    scale = data.model.scale
    coarse, sharp = (to_host(image[:, scale // 2 :: scale, scale // 2 :: scale]) for image in (data.average(), sharper))
    overall = _SIDES * _overall(coarse)
    if np.isfinite(overall).any():
        overall += _MAGNIFIED * _texture(data)
    blocks = _SIDES * np.minimum(_SIDES * _local(coarse, sharp), overall)
    if np.isinf(blocks).all():
        return None
    device, side = data.device, _BLOCK * scale
    return device.asarray(
        device.asarray(blocks).repeat(side, 2).repeat(side, 3)[..., : sharper.shape[1], : sharper.shape[2]]
    )


def _overall(image: np.ndarray) -> np.ndarray:
    """Bounds for the whole image, (2, C, 1, 1), where its darkest or brightest part is a plateau: ink, paper, sky."""
    values = np.sort(image.reshape(len(image), 1, 1, -1))
    inside = int(_PLATEAU * values.shape[-1])
    ends, edges = (np.stack([values[..., index], values[..., -1 - index]]) for index in (0, inside))
    plateau = np.abs(ends - edges) < _NARROW * (ends[1] - ends[0])
    return np.where(plateau, edges + _PLATEAU_HEADROOM * (ends - edges), _SIDES * np.inf)


def _texture(data: Likelihood) -> np.ndarray:
    """The rms of what a few frames show beyond their noise in their darkest and brightest parts, (2, C, 1, 1)."""
    chosen = np.flatnonzero(data.used)[:3].tolist()
    frames, trusted = data.frames(chosen), to_host(data.trust[chosen]) > 0.5
    smooth = kernels.gaussian_blur(frames, 1.0)
    level, detail = (to_host(array)[:, trusted] for array in (smooth, abs(frames - smooth)))
    if not level.size:
        return np.full((2, 1, 1, 1), np.inf)
    order, share = np.argsort(level), int(_PLATEAU * level.shape[1]) + 1
    # For white noise, the median of `detail` is 0.59 standard deviations.
    rms = [
        np.median(np.take_along_axis(detail, end, 1), axis=1) / 0.59 for end in (order[:, :share], order[:, -share:])
    ]
    return np.sqrt(np.maximum(np.square(rms) - 1.2 * data.noise.variance, 0))[..., None, None]


def _local(image: np.ndarray, sharp: np.ndarray) -> np.ndarray:
    """Bounds for each block, (2, C, rows, cols), where most of what is about it is plain."""
    (middle, reach), (_, usual) = _spread(image, 0), _spread(sharp, _RINGS)
    bounded = np.abs(reach[::-1]) > np.maximum(_ONE_SIDED * np.abs(reach), _PLAIN * np.abs(usual))
    return np.where(bounded, middle + _HEADROOM * reach, _SIDES * np.inf)


def _spread(image: np.ndarray, skipped: float) -> tuple[np.ndarray, np.ndarray]:
    """About each block: the median, and how far values reach below and above it, less a share `skipped` of them."""
    padded = np.pad(image, [(0, 0), *[(_BLOCK, 2 * _BLOCK - size % _BLOCK) for size in image.shape[1:]]], "symmetric")
    windows = sliding_window_view(padded, (3 * _BLOCK, 3 * _BLOCK), axis=(1, 2))[:, ::_BLOCK, ::_BLOCK]
    values = np.sort(windows.reshape(*windows.shape[:3], -1))
    middle, skip = values[..., values.shape[-1] // 2], int(skipped * values.shape[-1])
    return middle, np.stack([values[..., skip], values[..., -1 - skip]]) - middle
