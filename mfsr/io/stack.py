"""The frames of one array, in a file or in memory."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .errors import Unusable
from .layout import Axes
from .metadata import Metadata

MAX_FRAME_PIXELS = 2**32


@dataclass(frozen=True)
class Stack:
    """What a format's reader learns from a header. No file is held open, so a burst may have thousands."""

    name: str
    shape: tuple[int, ...]
    """As stored."""
    dtype: np.dtype
    axes: Axes
    open: Callable[[], AbstractContextManager[Any]]
    """Gives an array: an object that takes a tuple of integers and slices, one per axis."""
    alpha: bool = False
    """Whether a second or fourth channel is opacity."""
    metadata: Metadata = field(default_factory=Metadata)
    pick: Callable[[Any], Any] | None = None
    """For a file of many stacks, which share one `open`: finds this one's array in what that gives."""
    windowed: bool = False
    """Whether a window can be read without decoding the rest of the frame."""

    def __post_init__(self) -> None:
        if self.dtype.kind not in "buif":
            raise Unusable(f"pixels must be real numbers, not {self.dtype}")
        if 0 in self.shape:
            raise Unusable(f"no pixels: the shape is {self.shape}")
        if self.size("H") * self.size("W") > MAX_FRAME_PIXELS:
            raise Unusable(f"claims {self.size('H')}x{self.size('W')} pixels a frame; the limit is {MAX_FRAME_PIXELS}")
        if self.size("C") - self.has_alpha not in (1, 3):
            raise Unusable(
                f"shape {self.shape} read as {''.join(map(str, self.axes))} has {self.size('C')} channels, not 1 or 3; "
                "name the axes with layout= (--layout), where a number in place of C picks one channel"
            )

    def size(self, axis: str) -> int:
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    @property
    def has_alpha(self) -> bool:
        return self.alpha and self.size("C") in (2, 4)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return (self.size("H"), self.size("W"), 3)[: 3 if self.size("C") >= 3 else 2]

    def read(self, opened: Any, frame: int, window: tuple[slice, slice]) -> tuple[Any, np.ndarray | None]:
        """A frame's window, (h, w) or (h, w, 3), and where it is good, or None for everywhere."""
        array = self.pick(opened) if self.pick else opened
        picks = {"P": frame, "H": window[0], "W": window[1], "C": slice(None)}
        pixels = array[tuple(picks[axis] if isinstance(axis, str) else axis for axis in self.axes)]
        kept = [axis for axis in self.axes if axis in ("H", "W", "C")]
        return self._split(pixels, [kept.index(axis) for axis in "HWC" if axis in kept])

    def _split(self, pixels: Any, order: list[int]) -> tuple[Any, np.ndarray | None]:
        good: Any = None
        if np.ma.isMaskedArray(pixels):
            good = ~np.atleast_3d(np.ma.getmaskarray(pixels).transpose(order)).any(axis=2)
        if not hasattr(pixels, "__cuda_array_interface__"):
            pixels = np.asarray(pixels)
        pixels = pixels.transpose(order)
        if self.has_alpha:
            good = pixels[..., -1] > 0
        if pixels.ndim == 3:
            pixels = pixels[..., :3] if self.size("C") >= 3 else pixels[..., 0]
        return pixels, good
