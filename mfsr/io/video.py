"""Video, through PyAV. Frames are decoded in order from the start, since seeking is not exact in every container."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np

from .errors import BAYER, TRUNCATED, Unusable
from .stack import Stack

_GREY = {"gray", "gray10le", "gray12le", "gray16le", "gray16be"}


def scan(path: Path, part: None, layout: str | None) -> list[Stack]:
    count = _count_frames(path)
    with _decoded(path) as frames:
        first = next(frames, None)
        if first is None:
            raise Unusable("holds no frame that can be decoded")
        if first.format.is_bayer:
            raise Unusable(BAYER)
        sample = _pixels(first)
        # Grey cameras are often recorded in a colour format. A colour video ends this search at once.
        grey = sample.shape[2] == 1 or all(_is_grey(_pixels(frame)) for frame in chain([first], frames))
    axes = ("P", "H", "W", 0 if grey else "C")
    return [Stack(str(path), (count, *sample.shape), sample.dtype, axes, partial(_player, path, sample.shape))]


class _Player:
    """Gives frames by index, going forward only."""

    def __init__(self, frames: Iterator[av.VideoFrame], shape: tuple[int, ...]) -> None:
        self._frames = enumerate(frames)
        self._shape = shape
        self._position = -1

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        if index[0] != self._position:
            frame = next((frame for position, frame in self._frames if position == index[0]), None)
            if frame is None:
                raise OSError(f"the video ends before frame {index[0]}")
            self._position, self._current = index[0], _pixels(frame)
        if self._current.shape != self._shape:
            raise Unusable(f"the frame size changes at frame {index[0]}")
        return self._current[index[1:]]


@contextmanager
def _player(path: Path, shape: tuple[int, ...]) -> Iterator[_Player]:
    with _decoded(path) as frames:
        yield _Player(frames, shape)


@contextmanager
def _decoded(path: Path) -> Iterator[Iterator[av.VideoFrame]]:
    with av.open(str(path.absolute())) as container:
        yield container.decode(video=0)


def _count_frames(path: Path) -> int:
    """Count packets, which needs no decoding. The header's own count is often absent."""
    with av.open(str(path.absolute())) as container:
        if not container.streams.video:
            raise Unusable("holds no video")
        stream = container.streams.video[0]
        count, last_index, seconds = 0, 0, 0.0
        for packet in container.demux():
            if packet.is_corrupt:
                raise OSError(TRUNCATED)
            if packet.pts is not None and packet.time_base:
                seconds = max(seconds, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is stream and packet.size:
                count += not packet.is_discard
                last_index = packet.dts or 0
        # An AVI's timestamps are frame numbers, which count dropped frames as its header does.
        if container.format.name == "avi" and last_index + 1 < stream.frames:
            raise OSError(TRUNCATED)
        # Matroska states only a duration, and not every packet has one of its own.
        if "matroska" in container.format.name and seconds < 0.9 * (container.duration or 0) / av.time_base:
            raise OSError(TRUNCATED)
        return count


def _pixels(frame: av.VideoFrame) -> np.ndarray:
    """(H, W, 1 or 3), upright, at the video's own depth."""
    if frame.format.name in _GREY:
        pixels = frame.to_ndarray()[..., None]
    else:
        deep = frame.format.components[0].bits > 8
        pixels = frame.to_ndarray(format="rgb48le" if deep else "rgb24", src_color_range=frame.color_range)
    return np.rot90(pixels, round(frame.rotation / 90))


def _is_grey(pixels: np.ndarray) -> bool:
    return np.array_equal(pixels[..., 0], pixels[..., 1]) and np.array_equal(pixels[..., 0], pixels[..., 2])
