"""How a result shows itself in a notebook."""

import base64
import html
import io

import numpy as np

_LONGEST = 1024  # pixels of a preview's side


def as_html(text: str, images: dict[str, np.ndarray | None]) -> str:
    """Previews of `images`, side by side under their names, and then `text`, which stays text."""
    figures = "".join(_figure(name, image) for name, image in images.items() if image is not None)
    return f'<div style="display: flex; flex-wrap: wrap; gap: 1em">{figures}</div><pre>{html.escape(text)}</pre>'


def _figure(name: str, image: np.ndarray) -> str:
    from PIL import Image

    # Thinning first keeps a huge image quick; the last factor of up to 4 is averaged.
    step = max(1, max(image.shape[:2]) // (2 * _LONGEST))
    thinned = image[::step, ::step].astype(np.float64)
    finite = thinned[np.isfinite(thinned)]
    black, white = np.percentile(finite, (0.1, 99.9)) if finite.size else (0, 0)
    levels = np.nan_to_num((thinned - black) / (white - black or 1)).clip(0, 1)
    picture, png = Image.fromarray(np.rint(255 * levels).astype(np.uint8)), io.BytesIO()
    picture.thumbnail((_LONGEST, _LONGEST))
    picture.save(png, "PNG")
    caption = html.escape(
        f"{name}, {image.shape[0]} x {image.shape[1]}, from {black:.3g} (black) to {white:.3g} (white)"
    )
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return f'<figure style="margin: 0"><figcaption>{caption}</figcaption><img src="{source}" alt="{caption}"></figure>'
