"""A lazy source of frames, whatever they are stored in."""

import math
import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import array_stack, is_array
from .errors import reading
from .formats import scan_file
from .metadata import Metadata
from .paths import expand
from .room import check_memory
from .stack import Stack

Window = tuple[slice, slice]


class FrameSource:
    """Frames of one size and type, decoded when asked for. `open_frames` makes one.

    Attributes
    ----------
    shape : (P, H, W) or (P, H, W, 3)
    dtype : the files' own, in this machine's byte order
    paths : the files that the frames are in
    windowed : whether a window can be read without decoding whole frames
    """

    def __init__(self, stacks: Sequence[Stack], paths: Sequence[Path] = ()) -> None:
        first = stacks[0]
        for stack in stacks[1:]:
            if stack.frame_shape != first.frame_shape:
                raise ValueError(
                    f"{stack.name} has shape {stack.frame_shape}, but {first.name} has {first.frame_shape}; "
                    "all frames must have the same shape"
                )
            if stack.dtype.name != first.dtype.name and not stack.dtype.kind == first.dtype.kind == "f":
                raise ValueError(
                    f"{stack.name} is {stack.dtype.name}, but {first.name} is {first.dtype.name}; "
                    "all frames must have the same depth"
                )
        self._stacks = stacks
        self._starts = list(accumulate((stack.size("P") for stack in stacks), initial=0))
        self.shape: tuple[int, ...] = (self._starts[-1], *first.frame_shape)
        self.dtype: np.dtype = np.result_type(*{stack.dtype.name for stack in stacks})
        self.paths = tuple(paths)
        self.windowed = all(stack.windowed for stack in stacks)
        self.has_alpha = any(stack.has_alpha for stack in stacks)
        if not self.windowed:
            size = math.prod(first.frame_shape) * self.dtype.itemsize
            check_memory(size, f"{first.name}: one frame", "store it as .npy, uncompressed TIFF or HDF5")

    def __len__(self) -> int:
        return self.shape[0]

    def metadata(self, frame: int = 0) -> Metadata:
        """What the file that holds `frame` says about it."""
        return self._locate(range(len(self))[frame])[0].metadata

    def read(
        self, frames: slice | Sequence[int] | None = None, window: Window | list[Window] | None = None
    ) -> tuple[Any, np.ndarray | None]:
        """Read some frames, or all, within a (rows, columns) window, or a list of one for each, all of one size.

        Returns
        -------
        pixels : (p, h, w) or (p, h, w, 3)
            A new C-contiguous array: CuPy's if the frames are, else NumPy's.
        good : (p, h, w) bool, or None
            False where a pixel is transparent or masked; None if none is.
        """
        wanted = self._indices(frames)
        windows = window if isinstance(window, list) else [window or (slice(None), slice(None))] * len(wanted)
        size = math.prod((len(wanted), *self.window_shape(windows[0]), *self.shape[3:])) * self.dtype.itemsize
        check_memory(size, f"{self._stacks[0].name}: the frames", "read fewer, or a window of them")
        pixels: Any = None
        good = None
        for slot, frame, frame_good in self.decode(wanted, windows):
            if pixels is None:
                pixels = np.empty_like(frame, dtype=self.dtype, order="C", shape=(len(wanted), *frame.shape))
            pixels[slot] = frame
            if frame_good is not None and not frame_good.all():
                if good is None:
                    good = np.ones(pixels.shape[:3], bool)
                good[slot] = frame_good
        return pixels, good

    def window_shape(self, window: Window) -> tuple[int, ...]:
        """The rows and columns of a frame that lie within `window`."""
        return tuple(len(range(size)[part]) for size, part in zip(self.shape[1:3], window, strict=True))

    def decode(self, wanted: Sequence[int], windows: Sequence[Window]) -> Iterator[tuple[int, Any, Any]]:
        """Yield (place in `wanted`, pixels, good) in stored order: a file is opened once, a video played once."""
        requests = [(slot, *self._locate(wanted[slot])) for slot in np.argsort(wanted).tolist()]
        for opener, group in groupby(requests, key=lambda request: request[1].open):
            in_file = list(group)
            with reading(in_file[0][1].name), opener() as opened:
                for slot, stack, frame in in_file:
                    yield slot, *stack.read(opened, frame, windows[slot])

    def _indices(self, frames: slice | Sequence[int] | None) -> Sequence[int]:
        everything = range(len(self))
        if frames is None:
            return everything
        try:
            wanted = everything[frames] if isinstance(frames, slice) else [everything[frame] for frame in frames]
        except IndexError:
            raise ValueError(f"a frame's index is out of range: there are {len(self)} frames") from None
        if not wanted:
            raise ValueError(f"the selection holds none of the {len(self)} frames")
        return wanted

    def _locate(self, frame: int) -> tuple[Stack, int]:
        number = bisect_right(self._starts, frame) - 1
        return self._stacks[number], frame - self._starts[number]


def open_frames(frames: Any, layout: str | None = None) -> FrameSource:
    """Open frames without decoding them. The arguments are those of `read_frames`."""
    if isinstance(frames, FrameSource):
        return frames
    if is_array(frames):
        return FrameSource([array_stack("frames", frames, layout)])
    if isinstance(frames, str | os.PathLike):
        frames = [frames]
    items = list(frames) if np.iterable(frames) else [frames]
    if not items:
        raise ValueError("frames is empty")
    if all(isinstance(item, str | os.PathLike) for item in items):
        files = [file for item in items for file in expand(item)]
        stacks = [stack for path, part in files for stack in scan_file(path, part, layout)]
        return FrameSource(stacks, [path for path, _ in files])
    if all(is_array(item) for item in items):
        # Each item is one frame, so a third axis is colour.
        layouts = [layout or ("HWC" if item.ndim == 3 else "HW") for item in items]
        return FrameSource([array_stack(f"frames[{k}]", item, layouts[k]) for k, item in enumerate(items)])
    raise ValueError("frames must be an array, a list of arrays, a path or a list of paths")


def read_frames(frames: Any, layout: str | None = None) -> np.ndarray:
    """Read frames as (P, H, W) or (P, H, W, 3), in the files' own dtype. Alpha is left out.

    Parameters
    ----------
    frames
        A file, a folder, a glob pattern or a list of these; an array; or a list of arrays, one per frame.
        ``"scan.h5::name"`` picks one array of a file that has several.
    layout
        The stored axes, where they are ambiguous or unusual: P (frames), H, W and C (colour) in order, such as
        ``"HWC"`` or ``"HWP"``. A number picks one plane: ``"P1HW"`` is the second channel of a hyperstack.

    Raises
    ------
    ValueError
        If the content is not usable as frames.
    OSError
        If a file is missing or damaged.
    """
    return open_frames(frames, layout).read()[0]


def open_mask(masks: Any, shape: tuple[int, ...]) -> FrameSource:
    """Open masks for frames of `shape`: one for each, or one for all."""
    source = open_frames(masks)
    if source.shape[1:3] != shape[1:3] or len(source) not in (1, shape[0]):
        raise ValueError(
            f"{source.paths[0] if source.paths else 'mask'}: the masks have shape {source.shape[:3]}, but the frames "
            f"have {shape[:3]}; give one mask for each frame, or one for all"
        )
    return source


def read_mask(masks: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Read masks for frames of `shape`, one for each or one for all: (P, H, W), True where not zero or transparent."""
    return np.broadcast_to(as_mask(*open_mask(masks, shape).read()), shape[:3]).copy()


def as_mask(pixels: Any, opaque: np.ndarray | None) -> Any:
    """What `FrameSource.read` gave, as True where it is not zero or transparent."""
    good = pixels.any(axis=3) if pixels.ndim == 4 else pixels != 0
    return good if opaque is None else good & opaque
