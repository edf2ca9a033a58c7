"""The demo's picture."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_ZOOM = 2  # so that a viewer need not interpolate to show single pixels
_GAP = 12
_CAPTION = 36
_COLUMNS = 2


def enlarge(frame: np.ndarray, shape: tuple[int, ...], interpolation: str) -> np.ndarray:
    """Resize a grey float32 image, aligned by area as a reconstruction is."""
    return np.asarray(Image.fromarray(frame).resize((shape[1], shape[0]), Image.Resampling[interpolation.upper()]))


def labelled_grid(panels: dict[str, np.ndarray]) -> np.ndarray:
    """Lay out grey images of one size, in 0..1, each under its label, as one uint8 image."""
    rows, cols = (_ZOOM * side for side in next(iter(panels.values())).shape)
    pitch_x, pitch_y = cols + _GAP, rows + _CAPTION
    sheet = Image.new("L", (_COLUMNS * pitch_x + _GAP, -(-len(panels) // _COLUMNS) * pitch_y + _GAP), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(20)
    for k, (label, image) in enumerate(panels.items()):
        x, y = _GAP + k % _COLUMNS * pitch_x, _CAPTION + k // _COLUMNS * pitch_y
        pixels = (image.clip(0, 1) * 255).round().astype(np.uint8)
        sheet.paste(Image.fromarray(pixels.repeat(_ZOOM, 0).repeat(_ZOOM, 1)), (x, y))
        draw.text((x, y - _CAPTION + 9), label, "black", font)
    return np.asarray(sheet)
