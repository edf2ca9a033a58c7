"""Training samples in one HDF5 file: frames, their truth, and what relates the two. See docs/datasets.md."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike

from .atomic import replacing
from .errors import Unusable, reading
from .header import check_fixed
from .levels import checked_white

SPLITS = ("train", "validation", "test")
_FIXED = {"format": "mfsr-dataset", "version": 1, "kind": "affine"}
_TEXT = h5py.string_dtype()
_FIELDS = {
    "frames": (np.float32, "(sample, channel, frame, row, col); white is 1"),
    "truth": (np.float32, "(sample, channel, row, col); white is 1"),
    "motion": (np.float64, "(sample, frame, 2, 3): from a frame's (row, col, 1) to the truth's (row, col)"),
    "psf": (np.float64, "(sample, channel, 2): a Gaussian's sigma along (row, col), in frame pixels"),
    "noise": (np.float64, "(sample,): standard deviation; white is 1"),
    "source": (_TEXT, "(sample,): the original that it shows; none is in two splits"),
    "rig": (_TEXT, "(sample,): the camera's name; /rigs has its rig file, if there is one"),
}
_CHUNK_BYTES = 1024


@dataclass(frozen=True)
class Batch:
    """N samples, with white at 1. The frames may see past the truth's edges."""

    frames: np.ndarray  # (N, C, P, h, w) float32
    truth: np.ndarray  # (N, C, H, W) float32
    motion: np.ndarray  # (N, P, 2, 3), into the truth's pixels
    psf: np.ndarray  # (N, C, 2): sigma along (row, col), in frame pixels
    noise: np.ndarray  # (N,)
    source: np.ndarray  # (N,) str
    rig: np.ndarray  # (N,) str

    def __len__(self) -> int:
        return len(self.frames)


class Dataset:
    """A dataset file, open for reading. Samples are read when asked for. Close it, or use it in a `with`.

    Attributes
    ----------
    sizes : the number of samples in each of "train", "validation" and "test"
    channels, frame_count, frame_shape, shape : C, P, (h, w) and (H, W), which all samples share
    scale, blur_after_sampling : for `ImagingModel`
    rigs : the text of each rig's file, by name
    attributes : all of the file's, such as `seed`
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise FileNotFoundError(f"{path}: no such dataset; `python -m mfsr.data_gen` makes one")
        with reading(path):
            self._file = h5py.File(path, "r")
            self.attributes = {key: np.asarray(value).tolist() for key, value in self._file.attrs.items()}
            if self.attributes.get("format") != _FIXED["format"]:
                raise Unusable("not an mfsr dataset; `python -m mfsr.data_gen` makes one")
            check_fixed(self.attributes, _FIXED)
            self._arrays = {split: {name: self._file[split][name] for name in _FIELDS} for split in SPLITS}
            self.rigs = dict(self._file["rigs"].attrs)
            self.scale: int = self.attributes["scale"]
            self.blur_after_sampling: bool = self.attributes["blur_after_sampling"]
        self.sizes = {split: len(arrays["frames"]) for split, arrays in self._arrays.items()}
        frames, truth = self._arrays["train"]["frames"], self._arrays["train"]["truth"]
        self.channels, self.frame_count = frames.shape[1:3]
        self.frame_shape, self.shape = frames.shape[3:], truth.shape[2:]

    def read(self, split: str, indices: Sequence[int] | np.ndarray | slice = slice(None)) -> Batch:
        """Some samples of a split, in the order given; by default all of them."""
        wanted = np.arange(self._size(split))[indices]
        fields = {}
        with reading(self.path):
            for name, array in self._arrays[split].items():
                reader = array.asstr() if array.dtype == _TEXT else array
                # One by one: given a list of samples, HDF5 visits every chunk between the first and the last.
                values = np.array([reader[index] for index in wanted.tolist()], array.dtype)
                fields[name] = values.reshape(len(wanted), *array.shape[1:])
        return Batch(**fields)

    def batches(self, split: str, size: int, rng: np.random.Generator | None = None) -> Iterator[Batch]:
        """One pass over a split: shuffled by `rng`, or in order. The last batch may be smaller."""
        if size < 1:
            raise ValueError(f"a batch's size must be at least 1, not {size}")
        order = rng.permutation(self._size(split)) if rng else np.arange(self._size(split))
        return (self.read(split, order[start : start + size]) for start in range(0, len(order), size))

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> "Dataset":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _size(self, split: str) -> int:
        if not self.sizes[_checked_split(split)]:
            raise ValueError(f"{self.path}: holds no {split} samples")
        return self.sizes[split]


class DatasetWriter:
    """Appends samples to a new dataset. `write_dataset` makes one."""

    def __init__(self, file: h5py.File, data_range: float) -> None:
        self._file, self._data_range = file, data_range
        self._arrays: dict[str, dict[str, h5py.Dataset]] = {}
        self._split_of: dict[str, str] = {}
        self.sizes = dict.fromkeys(SPLITS, 0)

    def add(
        self,
        frames: ArrayLike,
        truth: ArrayLike,
        motion: ArrayLike,
        psf: Any,
        noise: float,
        *,
        split: str = "train",
        source: str = "",
        rig: str = "",
    ) -> None:
        """Append one sample. All samples of a dataset have the same shapes.

        Parameters
        ----------
        frames, truth
            (P, h, w) and (H, W), or both with colour last.
        motion
            (P, 2, 3), from each frame's (row, col, 1) to the truth's pixels.
        psf
            A Gaussian's sigma in frame pixels, its (row, col), a pair for each channel, or a rig's `psf`.
        noise
            Standard deviation, in the frames' units.
        source, rig
            Names for the original and the camera. A named source may be in one split only.
        """
        values = self._checked(np.asarray(frames), np.asarray(truth), np.asarray(motion), psf, noise)
        values |= {"source": source, "rig": rig}
        _checked_split(split)
        self._arrays = self._arrays or {name: self._create(name, values) for name in SPLITS}
        arrays = self._arrays[split]
        for name in ("frames", "truth"):
            if values[name].shape != (first := arrays[name].shape[1:]):
                raise ValueError(f"{name}, channels first, is {values[name].shape}, but the first sample's is {first}")
        if source and (other := self._split_of.setdefault(source, split)) != split:
            raise ValueError(f"source {source!r} is already in {other}, so it would leak into {split}")
        for name, array in arrays.items():
            array.resize(self.sizes[split] + 1, axis=0)
            array[self.sizes[split]] = values[name]
        self.sizes[split] += 1

    def _checked(self, frames: np.ndarray, truth: np.ndarray, motion: np.ndarray, psf: Any, noise: float) -> dict:
        if (
            truth.ndim < 2
            or frames.ndim < 3
            or truth.shape[2:] not in ((), (3,))
            or frames.shape[3:] != truth.shape[2:]
        ):
            raise ValueError(f"frames and truth must be (P, h, w[, 3]) and (H, W[, 3]): {frames.shape}, {truth.shape}")
        if motion.shape != (len(frames), 2, 3):
            raise ValueError(f"motion must be ({len(frames)}, 2, 3), a matrix for each frame, not {motion.shape}")
        channels, sigma = 1 if truth.ndim == 2 else 3, np.asarray(getattr(psf, "sigma", psf))
        if sigma.shape not in ((), (2,), (1, 2), (channels, 2)) or sigma.dtype.kind not in "iuf" or (sigma < 0).any():
            raise ValueError(f"psf must be a Gaussian's sigma, its (row, col), or a pair for each channel, not {psf!r}")
        values = {
            "frames": np.moveaxis(frames.reshape(*frames.shape[:3], channels), -1, 0) / self._data_range,
            "truth": np.moveaxis(truth.reshape(*truth.shape[:2], channels), -1, 0) / self._data_range,
            "motion": motion,
            "psf": np.broadcast_to(sigma, (channels, 2)),
            "noise": noise / self._data_range,
        }
        for name, value in values.items():
            if not np.isfinite(value).all():
                raise ValueError(f"{name} holds NaN or infinity")
        if noise < 0:
            raise ValueError(f"noise must be at least 0, not {noise}")
        if max(values["truth"].max(), values["frames"].mean()) > 2:
            raise ValueError(
                f"the sample is far brighter than white, {self._data_range}: give write_dataset data_range"
            )
        scale = self._file.attrs["scale"]
        if not 0.3 < np.abs(np.linalg.det(motion[:, :, :2])).mean() / scale**2 < 2:
            raise ValueError(f"motion must map frame pixels to a truth that is {scale} times as fine, as scale says")
        return values

    def _create(self, split: str, sample: dict[str, Any]) -> dict[str, h5py.Dataset]:
        group = self._file.create_group(split)
        for name, (dtype, meaning) in _FIELDS.items():
            shape = np.shape(sample[name])
            count = max(1, _CHUNK_BYTES // (8 * np.size(sample[name])))
            array = group.create_dataset(name, (0, *shape), dtype, maxshape=(None, *shape), chunks=(count, *shape))
            array.attrs["meaning"] = meaning
        return dict(group)


@contextmanager
def write_dataset(
    path: str | os.PathLike[str],
    *,
    scale: int = 2,
    data_range: float = 1.0,
    blur_after_sampling: bool = False,
    rigs: Mapping[str, str] | None = None,
    **attributes: Any,
) -> Iterator[DatasetWriter]:
    """Give a writer to `add` samples to. The file appears, whole, when the `with` ends without an error.

    `data_range` is white in the samples' units. `rigs` holds rig files' text by name. Other keywords, such as `seed`,
    are stored as attributes.
    """
    checked_white(data_range)
    with replacing(Path(path)) as draft, h5py.File(draft, "w") as file:
        file.attrs.update(attributes | _FIXED | {"scale": scale, "blur_after_sampling": blur_after_sampling})
        file.create_group("rigs").attrs.update(rigs or {})
        writer = DatasetWriter(file, data_range)
        yield writer
        if not any(writer.sizes.values()):
            raise ValueError(f"{path}: no samples were added")


def _checked_split(split: str) -> str:
    if split not in SPLITS:
        raise ValueError(f"split must be one of {', '.join(SPLITS)}, not {split!r}")
    return split
