"""A canvas for drawing scenes."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

_SUPERSAMPLING = 3


class Page:
    """A supersampled canvas. Points are complex numbers, col + i row, in scene pixels. Shades are 0..255."""

    def __init__(self, rows: int, cols: int, paper: int = 255, ink: int = 0) -> None:
        self.rows, self.cols, self._ink = rows, cols, ink
        self._image = Image.new("L", (cols * _SUPERSAMPLING, rows * _SUPERSAMPLING), paper)
        self._draw = ImageDraw.Draw(self._image)

    def line(self, points: ArrayLike, width: float, shade: int | None = None) -> None:
        fill = self._ink if shade is None else shade
        self._draw.line(self._flatten(points), fill=fill, width=round(width * _SUPERSAMPLING))

    def polygon(self, points: ArrayLike) -> None:
        self._draw.polygon(self._flatten(points), fill=self._ink)

    def text(self, point: complex, text: str, size: int, anchor: str = "la", bold: bool = False) -> None:
        font = ImageFont.load_default(size * _SUPERSAMPLING)
        place = (point.real * _SUPERSAMPLING, point.imag * _SUPERSAMPLING)
        self._draw.text(place, text, fill=self._ink, font=font, anchor=anchor, stroke_width=bold * size // 10)

    def pixels(self) -> np.ndarray:
        """What is drawn: float32, (rows, cols), in 0..1."""
        return np.asarray(self._image.reduce(_SUPERSAMPLING), dtype=np.float32) / np.float32(255)

    @staticmethod
    def _flatten(points: ArrayLike) -> list[float]:
        return np.rint(np.array(points, dtype=np.complex128).view(np.float64) * _SUPERSAMPLING).tolist()


def circle(steps: int) -> np.ndarray:
    """Points around the unit circle, ending where they began."""
    return np.exp(2j * np.pi * np.arange(steps + 1) / steps)
