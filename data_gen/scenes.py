"""Generated scenes, so that a demo or a test needs no image files."""

import numpy as np

from .page import Page, circle

_PAPER, _GREY, _INK = 236, 75, 20
_TEXT = (
    "Each frame samples the scene a little differently.",
    "One alone is blurred, noisy and aliased;",
    "together they hold detail that none of them shows.",
    "The quick brown fox jumps over the lazy dog 0123456789",
    "Sphinx of black quartz, judge my vow. Pack my box with five dozen jugs.",
)


def demo_scene(shape: tuple[int, int]) -> np.ndarray:
    """Draw a page of engraved line work and small text: float32, (H, W), in 0..1.

    The layout follows ``shape``, but line widths, spacings and type sizes are in pixels. The finest periods are 6 to 7
    pixels, so frames four times coarser alias them and a x2 reconstruction resolves them.
    """
    rows, cols = shape
    if min(rows, cols) < 1:
        raise ValueError(f"shape must be two positive sizes, not {shape}")
    page = Page(rows, cols, _PAPER, _INK)
    radius = 0.195 * min(rows, cols)
    _waves(page, top=0.0, bottom=0.115 * rows)
    _rosette(page, centre=complex(0.28 * cols, 0.355 * rows), radius=radius)
    _star(page, centre=complex(0.72 * cols, 0.355 * rows), radius=radius)
    _hatching(page, top=0.59 * rows, bottom=0.68 * rows)
    _text(page, top=0.705 * rows, bottom=0.875 * rows)
    _waves(page, top=0.9 * rows, bottom=rows)
    return page.pixels()


def _waves(page: Page, top: float, bottom: float) -> None:
    """A band of parallel waves."""
    cols = np.arange(0, page.cols + 4, 4)
    for row in np.arange(top - 7, bottom - 7, 7):
        page.line(cols + 1j * (row + 7 * np.sin(cols / 26 + row / 30)), width=3, shade=_GREY)


def _rosette(page: Page, centre: complex, radius: float) -> None:
    """Guilloche: rings of interlaced sinusoids."""
    turn = circle(480)
    for middle, depth, lobes in ((0.82, 0.18, 12), (0.47, 0.14, 8), (0.17, 0.13, 5)):
        strands = max(2, round(2 * np.pi * middle * radius / (lobes * 14)))
        for phase in circle(strands)[:-1]:
            page.line(centre + radius * turn * (middle + depth * (phase * turn**lobes).real), width=2)


def _star(page: Page, centre: complex, radius: float) -> None:
    """A Siemens star whose period is 20 pixels at the rim."""
    rim = centre + radius * circle(2 * max(4, round(2 * np.pi * radius / 20)))
    for start, end in zip(rim[:-1:2], rim[1::2], strict=True):
        page.polygon([centre, start, end])
    page.line(centre + (radius + 7) * circle(240), width=3)


def _hatching(page: Page, top: float, bottom: float) -> None:
    """Swatches of ever finer ruling, upright and lying in turn."""
    periods = (10, 9, 8, 7, 6.5, 6)
    pitch = 0.84 * page.cols / len(periods)
    for index, period in enumerate(periods):
        left = 0.08 * page.cols + (index + 0.06) * pitch
        right = left + 0.88 * pitch
        if index % 2:
            for row in np.arange(top, bottom, period):
                page.line([complex(left, row), complex(right, row)], width=period / 2)
        else:
            for col in np.arange(left, right, period):
                page.line([complex(col, top), complex(col, bottom)], width=period / 2)


def _text(page: Page, top: float, bottom: float) -> None:
    """Lines of ever smaller type; where not all of them fit, the smallest."""
    lines = list(zip(_TEXT, (32, 27, 23, 20, 18), strict=True))
    while len(lines) > 1 and sum(1.3 * size for _, size in lines) > bottom - top:
        del lines[0]
    for text, size in lines:
        page.text(complex(page.cols / 2, top), text, size, anchor="ma")
        top += 1.3 * size
