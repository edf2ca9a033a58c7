"""The pixels of a TIFF series, as an array that decodes only the pages asked for."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from .errors import TRUNCATED
from .orientation import TAG, upright


class Pages:
    """A series as it is meant to be seen: palette applied, black at zero, upright."""

    def __init__(self, series: tifffile.TiffPageSeries) -> None:
        self._series = series
        self._page = page = series.keyframe
        self._palette = _palette(page)
        # The leading axes count pages; the others lie within one.
        self._leading = next(k for k in range(series.ndim + 1) if math.prod(series.shape[k:]) == page.size)
        self._row_axis = series.axes.index("Y") - self._leading
        self._mapped = None
        if series.dataoffset is not None:
            file = page.parent
            dtype = series.dtype.newbyteorder(file.byteorder)
            self._mapped = file.filehandle.memmap_array(dtype, series.shape, series.dataoffset)

        pixel = np.zeros((), series.dtype)
        self.dtype = self._values(pixel).dtype
        within = self._upright(np.broadcast_to(pixel, series.shape[self._leading :])).shape
        self.shape = (*series.shape[: self._leading], *within, *self._values(pixel).shape)
        self.labels = series.axes + "S" * (len(self.shape) - series.ndim)

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        outer = self._series.shape[: self._leading]
        numbers = np.arange(math.prod(outer)).reshape(outer)[index[: self._leading]]
        within, channel = index[self._leading : self._series.ndim], index[self._series.ndim :]
        planes = [self._values(self._upright(self._stored(k))[within])[..., *channel] for k in np.ravel(numbers)]
        return np.reshape(planes, np.shape(numbers) + planes[0].shape)

    def _stored(self, number: int) -> np.ndarray:
        shape = self._series.shape[self._leading :]
        if self._mapped is not None:
            return self._mapped.reshape(-1, *shape)[number]
        page = self._series[int(number)]
        if page is None:
            raise OSError(TRUNCATED)
        return page.asarray().reshape(shape)

    def _upright(self, plane: np.ndarray) -> np.ndarray:
        return upright(plane, self._page.tags.valueof(TAG, 1), self._row_axis)

    def _values(self, stored: np.ndarray) -> np.ndarray:
        if self._palette is not None:
            return self._palette[stored.astype(np.intp)]
        if self._page.photometric == PHOTOMETRIC.MINISWHITE and stored.dtype.kind in "bu":
            return stored ^ stored.dtype.type(2**self._page.bitspersample - 1)
        return stored


@contextmanager
def open_series(path: Path) -> Iterator[Callable[[int, int], Pages]]:
    """Give a function from (series, level) to its pages."""
    with tifffile.TiffFile(path) as file:
        yield lru_cache(1)(lambda series, level: Pages(file.series[series].levels[level]))


def _palette(page: tifffile.TiffPage) -> np.ndarray | None:
    """(entries,) if grey, else (entries, 3)."""
    # ImageJ's palette only tints the display: its pixel values are the measurement.
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None or page.parent.is_imagej:
        return None
    colours = page.colormap.T
    # TIFF stores every palette in 16 bits, though nearly all have 8.
    if (colours % 257 == 0).all() or (colours % 256 == 0).all():
        colours = (colours >> 8).astype(np.uint8)
    return colours[:, 0] if (colours == colours[:, :1]).all() else colours
