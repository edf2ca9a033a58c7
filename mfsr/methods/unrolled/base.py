"""What all trained networks share: their parameters, and how they are stored."""

import copy
import os
from abc import ABC, abstractmethod
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike

from ...io.errors import reading
from ...io.model_file import read_model, write_model
from ...kernels.device import Array, Device, to_host

Parameters = dict[str, Array]

SHIPPED = Path(__file__).parents[2] / "models"
_read_shipped = cache(read_model)


class Network(ABC):
    """Steps that each pass an image through a filter bank, RBF activations and the transposed bank.

    Attributes
    ----------
    parameters
        Arrays with the step as first axis. Among them are `filters` (T, K, C, h, w), the RBFs' `weights` (T, K, J) and
        each activation's `linear` term (T, K).
    domain
        The inputs that it was trained for.
    history
        How it was trained: a record of each run.
    """

    parameters: Parameters
    limits: dict[str, float]
    domain: Any
    history: list[dict[str, Any]]
    name: str

    _DOMAIN: ClassVar[Any]
    _MARK: ClassVar[str]  # a parameter that no other family has

    @property
    @abstractmethod
    def kind(self) -> str: ...

    @property
    @abstractmethod
    def channels(self) -> int:
        """How many colour channels it takes together."""

    def _check(self) -> None:  # noqa: B027
        """Raise `Unusable` if the shapes that are this family's own disagree."""

    @classmethod
    def load(cls, model: str | os.PathLike[str]) -> Any:
        """A model file, or a shipped model such as "burst" or "linescan-a", as the class that it is of."""
        shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.h5"))}
        path = shipped.get(str(model), Path(model))
        if not path.is_file():
            raise ValueError(f"model must be {', '.join(shipped)} or a model file; there is no {model}")
        parameters, facts = copy.deepcopy(_read_shipped(path)) if str(model) in shipped else read_model(path)
        family = next(family for family in Network.__subclasses__() if family._MARK in parameters)
        network = object.__new__(family)
        network.parameters, network.limits, network.history = parameters, facts["limits"], facts["history"]
        with reading(path):
            network.domain, network.name = family._DOMAIN(**facts["domain"]), path.stem
            network._check()
        return network

    def save(self, path: str | os.PathLike[str]) -> None:
        facts = {"limits": self.limits, "domain": self.domain._asdict(), "history": self.history}
        write_model(Path(path), {name: to_host(values) for name, values in self.parameters.items()}, facts)

    def replace(self, **changes: Any) -> Self:
        """This network with some of its attributes changed."""
        network = copy.copy(self)
        vars(network).update(changes)
        return network

    def on(self, device: Device, dtype: DTypeLike = np.float32) -> Self:
        """This network with its parameters on `device`."""
        return self.replace(parameters={name: device.asarray(array, dtype) for name, array in self.parameters.items()})

    def bank(self, step: int, prefix: str = "") -> dict[str, Any]:
        """The arguments of `kernels.filter_bank_rbf` for a step's regulariser, or with "data_" for its data term."""
        bank = {name: self.parameters[prefix + name][step] for name in ("filters", "weights", "linear")}
        return bank | {"limits": (-self.limits[prefix], self.limits[prefix])}
