"""A temporary, uncompressed copy of frames whose format cannot give a window without decoding the whole frame."""

import math
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from .atomic import writing
from .room import check_disk
from .source import FrameSource
from .stack import Stack


def spooled(source: FrameSource, frames: Sequence[int], window: tuple[slice, slice]) -> FrameSource:
    """A source of the `window` of these `frames` alone, each decoded once. What was transparent still is."""
    rows, cols = source.window_shape(window)
    channels = math.prod(source.shape[3:])
    shape = (len(frames), rows, cols, channels + source.has_alpha)
    frame_bytes = math.prod(shape[1:]) * source.dtype.itemsize
    with writing("a temporary copy of the frames (TMPDIR says where)"):
        check_disk(len(frames) * frame_bytes, Path(tempfile.gettempdir()))
        spool = _Spool(shape, source.dtype)
        for slot, pixels, good in source.decode(frames, [window] * len(frames)):
            planes = [pixels, np.ones((rows, cols), bool) if good is None else good][: 1 + source.has_alpha]
            spool.file.seek(slot * frame_bytes)
            spool.file.write(np.dstack(planes).astype(source.dtype, copy=False).ravel().data)
        spool.file.flush()
    axes = ("P", "H", "W", "C")
    return FrameSource([Stack("the frames' copy", shape, source.dtype, axes, spool.mapped, alpha=True, windowed=True)])


class _Spool:
    """An array in a nameless file, which goes when this object does, or its process."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self._shape, self._dtype, self._lock = shape, dtype, threading.Lock()
        weakref.finalize(self, self.file.close)

    @contextmanager
    def mapped(self) -> Iterator[np.ndarray]:
        """A map of its own for each read, so that the pages do not stay in the process."""
        with self._lock:  # NumPy seeks in the file to learn its size
            array = np.memmap(self.file, self._dtype, "r", shape=self._shape)
        yield array
