"""Which trained model suits an input, and what white is."""

import os

import numpy as np
from numpy.typing import DTypeLike

from ..imaging.model import ImagingModel
from ..kernels.device import Array
from .unrolled import UnrolledNetwork
from .unrolled.domain import BEST, USABLE

_BEST_SHIPPED = {1: "linescan-b", 3: "linescan-c"}
_WHITES = tuple(2.0**bits - 1 for bits in (8, 10, 12, 14, 16))


def choose_model(
    model: str | os.PathLike[str] | UnrolledNetwork | None,
    imaging: ImagingModel,
    channels: int,
    noise: float | None,
    data_range: float,
    *,
    only_if_best: bool = False,
) -> UnrolledNetwork:
    """The network that `model` names, or else the best shipped one. A ValueError says why it does not suit.

    With `only_if_best`, an input to which it could be adapted, but on which `vb` does better, is refused too.
    """
    model = _BEST_SHIPPED.get(channels, _BEST_SHIPPED[1]) if model is None else model
    if not isinstance(model, str | os.PathLike | UnrolledNetwork):
        raise ValueError(f"model must be a shipped model's name, a model file or an UnrolledNetwork, not {model!r}")
    network = model if isinstance(model, UnrolledNetwork) else UnrolledNetwork.load(model)
    if channels % network.channels:
        raise ValueError(f"model {network.name} is for colour, but the frames are grey: use linescan-a or linescan-b")
    if reason := network.domain.mismatch(imaging, noise, data_range, BEST if only_if_best else USABLE):
        raise ValueError(f"model {network.name} {reason}: use the method 'vb', or train one with python -m mfsr.train")
    return network


def infer_data_range(frames: Array, dtype: DTypeLike) -> float:
    """White, for frames that were stored as `dtype`: 1, or the least of 8, 10, 12, 14 or 16 bits that holds them.

    Floats that are near none of these get twice their largest magnitude.
    """
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return 1.0
    if dtype.itemsize == 1:
        return 255.0 if dtype.kind == "u" else 127.0
    peak = float(abs(np.where(np.isfinite(frames), frames, 0)).max())
    if dtype.kind in "iu":
        return next((white for white in _WHITES if peak <= white), 2 * peak)
    return next((white for white in (1.0, *_WHITES) if white / 8 <= peak <= 1.25 * white), 2 * peak or 1.0)
