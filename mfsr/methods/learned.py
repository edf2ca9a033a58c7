"""Which trained model suits an input."""

import os

from ..imaging.model import ImagingModel
from .unrolled import UnrolledNetwork
from .unrolled.domain import BEST, USABLE

_BEST_SHIPPED = {1: "linescan-b", 3: "linescan-c"}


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
