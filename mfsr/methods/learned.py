"""Which trained model suits an input."""

import os

from ..imaging.model import ImagingModel
from .unrolled import BurstNetwork, Network
from .unrolled.domain import BEST, USABLE

_BEST_FOR_SCANS = {1: "linescan-b", 3: "linescan-c"}


def best_shipped(imaging: ImagingModel, channels: int, scan: bool, psf_known: bool) -> Network:
    """The model to try. "burst-x2" is "burst", fine-tuned for the commonest case."""
    if scan:
        return Network.load(_BEST_FOR_SCANS.get(channels, _BEST_FOR_SCANS[1]))
    if psf_known and (tuned := Network.load("burst-x2")).domain.mismatch(imaging) is None:
        return tuned
    return Network.load("burst")


def as_network(model: str | os.PathLike[str] | Network) -> Network:
    if not isinstance(model, str | os.PathLike | Network):
        raise ValueError(f"model must be a shipped model's name, a model file or a network, not {model!r}")
    return model if isinstance(model, Network) else Network.load(model)


def check_suits(
    network: Network,
    imaging: ImagingModel,
    channels: int,
    noise: float | None = None,
    data_range: float = 1.0,
    *,
    only_if_best: bool = False,
) -> None:
    """A ValueError says why the network does not suit. Only one for line scans needs the `noise` and `data_range`.

    With `only_if_best`, an input to which it could be adapted, but on which `vb` does better, is refused too.
    """
    if channels % network.channels:
        raise ValueError(f"model {network.name} is for colour, but the frames are grey: use linescan-a or linescan-b")
    levels = () if isinstance(network, BurstNetwork) else (noise, data_range, BEST if only_if_best else USABLE)
    if reason := network.domain.mismatch(imaging, *levels):
        advice = "" if only_if_best else ": use the method 'vb', or train one with python -m mfsr.train"
        raise ValueError(f"model {network.name} {reason}{advice}")
