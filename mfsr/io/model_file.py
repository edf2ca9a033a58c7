"""Trained models and training checkpoints, as HDF5: arrays, and a JSON attribute. See docs/files.md."""

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .atomic import replacing
from .errors import Unusable, reading
from .hdf5 import numeric_datasets
from .header import check_fixed

Arrays = dict[str, np.ndarray]

_VERSION = 1


def write_model(path: Path, parameters: Arrays, facts: dict[str, Any]) -> None:
    _write(path, "model", parameters, facts)


def read_model(path: Path) -> tuple[Arrays, dict[str, Any]]:
    """The parameters, and the facts: the RBFs' `limits`, the `domain` and the `history`."""
    parameters, facts = _read(path, "model")
    with reading(path):
        if missing := {"limits", "domain", "history"} - set(facts):
            raise Unusable(f"the model's facts lack {', '.join(sorted(missing))}")
        steps = parameters["mix"].shape[:1] if "mix" in parameters else parameters["lambdas"].shape
        for prefix in ("", "data_")[: 1 + ("data_filters" in parameters)]:
            filters, weights, linear = (parameters[prefix + name] for name in ("filters", "weights", "linear"))
            if filters.ndim != 5 or {filters.shape[:2], weights.shape[:-1], linear.shape} != {steps + linear.shape[1:]}:
                raise Unusable(f"the shapes of its {prefix}filters, weights, linear terms and steps disagree")
            if not 0 < facts["limits"][prefix] < np.inf:
                raise Unusable("its limits must be positive numbers")
        if not all(np.isfinite(values).all() for values in parameters.values()):
            raise Unusable("its parameters hold NaN or infinity")
    return parameters, facts


def write_checkpoint(path: Path, groups: dict[str, Arrays], facts: dict[str, Any]) -> None:
    arrays = {f"{group}/{name}": values for group, members in groups.items() for name, values in members.items()}
    _write(path, "checkpoint", arrays, facts)


def read_checkpoint(path: Path) -> tuple[dict[str, Arrays], dict[str, Any]]:
    arrays, facts = _read(path, "checkpoint")
    groups: dict[str, Arrays] = {}
    for key, values in arrays.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = values
    return groups, facts


def _write(path: Path, kind: str, arrays: Arrays, facts: dict[str, Any]) -> None:
    with replacing(path) as draft, h5py.File(draft, "w", libver=("v110", "v110")) as file:
        file.attrs.update({"format": f"mfsr-{kind}", "version": _VERSION, "facts": json.dumps(facts)})
        for name, values in arrays.items():
            file.create_dataset(name, data=values, chunks=values.shape, fletcher32=True)


def _read(path: Path, kind: str) -> tuple[Arrays, dict[str, Any]]:
    with reading(path), h5py.File(path, "r") as file:
        if file.attrs.get("format") != f"mfsr-{kind}":
            raise Unusable(f"not an mfsr {kind}; `python -m mfsr.train` makes one")
        check_fixed({"version": np.asarray(file.attrs.get("version")).tolist()}, {"version": _VERSION})
        arrays = {name: dataset[()] for name, dataset in numeric_datasets(file).items()}
        return arrays, json.loads(file.attrs["facts"])
