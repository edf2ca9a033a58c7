"""MATLAB files, with frames on the last axis. Version 7.3 is HDF5, with the axes in reverse."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

import h5py
import scipy.io

from .errors import Unusable
from .hdf5 import choose_array, numeric_datasets, open_dataset
from .layout import Axes, ambiguous, by_rank, parse_layout
from .stack import Stack

_NUMERIC = {"double", "single", "logical"} | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def scan(path: Path, part: str | None, layout: str | None) -> list[Stack]:
    return [(_scan_hdf5 if h5py.is_hdf5(path) else _scan_v5)(path, part, layout)]


def _scan_v5(path: Path, part: str | None, layout: str | None) -> Stack:
    name = _choose(path, part, {name: shape for name, shape, kind in scipy.io.whosmat(path) if kind in _NUMERIC})
    # MATLAB packs a double array of small whole numbers into integers. Asking SciPy to undo that (mat_dtype=True)
    # would also drop an imaginary part, so it is undone here.
    array = scipy.io.loadmat(path, variable_names=[name])[name]
    kind = next(kind for found, _, kind in scipy.io.whosmat(path) if found == name)
    if array.dtype.kind != "c":
        array = array.astype("bool" if kind == "logical" else kind, copy=False)
    return Stack(str(path), array.shape, array.dtype, _axes(array.shape, layout), partial(nullcontext, array))


def _scan_hdf5(path: Path, part: str | None, layout: str | None) -> Stack:
    with h5py.File(path, "r") as file:
        shapes = {
            name: dataset.shape[::-1]
            for name, dataset in numeric_datasets(file).items()
            if not name.startswith("#") and dataset.attrs.get("MATLAB_class") not in (b"char", "char")
        }
        name = _choose(path, part, shapes)
        axes = _axes(shapes[name], layout)[::-1]
        return Stack(str(path), file[name].shape, file[name].dtype, axes, partial(open_dataset, path, name))


def _choose(path: Path, part: str | None, shapes: dict[str, tuple[int, ...]]) -> str:
    if part is not None and part not in shapes:
        raise Unusable(f"has no numeric variable {part!r}; it has: {', '.join(shapes)}")
    return part or choose_array(path, shapes)


def _axes(shape: tuple[int, ...], layout: str | None) -> Axes:
    if layout is None and shape[2:] == (3,):
        raise ambiguous(shape, "HWP", "HWC")
    return parse_layout(layout or by_rank(shape, "HWP", "HWCP"), shape)
