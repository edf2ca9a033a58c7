"""Random scenes like those of security print. A pattern is float32 (size, size): 1 for paper and 0 for ink.

Lengths are in scene pixels, of which an output pixel has two. The finest periods, 6, are beyond what one frame
resolves at x2.
"""

import string
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image

from .burst import OVERSAMPLING
from .page import Page, circle

_LETTERS = list(string.ascii_uppercase + string.digits + string.ascii_lowercase + " " * 8)


def guilloche(rng: Generator, size: int) -> np.ndarray:
    """Rings of interlaced sinusoids about a point on or off the page."""
    page, width = Page(size, size), rng.uniform(1.3, 3.5)
    centre = size * complex(*rng.uniform(-0.1, 1.1, 2))
    radius = rng.uniform(20, 60)
    while radius < 1.2 * size:
        depth, wavelength = rng.uniform(10, 45), rng.uniform(50, 160)
        turn, lobes = circle(round(radius + depth + 60)), max(3, round(2 * np.pi * radius / wavelength))
        ripple = rng.uniform(0, 0.3) * (turn ** (lobes * rng.integers(2, 4))).imag
        for phase in circle(max(2, round(wavelength / (width * rng.uniform(4, 9)))))[:-1]:
            page.line(centre + turn * (radius + depth * ((phase * turn**lobes).real + ripple)), width)
        radius += depth * rng.uniform(1.5, 2.6)
    return page.pixels()


def microtext(rng: Generator, size: int) -> np.ndarray:
    """Lines of random characters, from barely legible up."""
    page, top = Page(size, size), -rng.uniform(0, 10)
    while top < size:
        height = round(log_uniform(rng, 12, 44))
        text = "".join(rng.choice(_LETTERS, round(2 * size / height)))
        page.text(complex(-rng.uniform(0, height), top), text, height, bold=rng.random() < 0.4)
        top += height * rng.uniform(0.95, 1.5)
    return page.pixels()


def hatching(rng: Generator, size: int) -> np.ndarray:
    """An engraver's bent lines, which swell with the tone, and cross where it is dark."""
    tone = smooth_field(rng, size, rng.integers(4, 12))
    paper = np.ones((size, size), np.float32)
    for darkest in (rng.uniform(0.5, 0.8), rng.uniform(0, 0.5)):
        period = log_uniform(rng, 6, 24)
        position = _ramp(size, rng.uniform(0, np.pi)) + log_uniform(rng, 2, 60) * smooth_field(rng, size, 4)
        distance = np.abs(position % period - period / 2)
        paper *= _edge(distance - darkest * tone * period / 2)
        tone = np.clip(2 * tone - 0.8, -0.3, 1)
    return paper


def halftone(rng: Generator, size: int) -> np.ndarray:
    """A turned screen of dots, whose sizes follow a smooth tone."""
    period, angle = log_uniform(rng, 7, 24), rng.uniform(0, np.pi / 2)
    down, across = (_ramp(size, turn) % period - period / 2 for turn in (angle, angle + np.pi / 2))
    return _edge(np.hypot(down, across) - 0.65 * period * smooth_field(rng, size, rng.integers(4, 16)))


def calibration_sheet(rng: Generator, size: int) -> np.ndarray:
    """Slanted squares, Siemens stars, bar groups and rings, on a grid."""
    page, cells = Page(size, size), max(1, size // int(rng.integers(90, 170)))
    pitch = size / cells
    for row, col in np.ndindex(cells, cells):
        centre, reach = pitch * complex(col + 0.5, row + 0.5), 0.45 * pitch
        turn, period = np.exp(1j * rng.normal(0, 0.1)) * 1j ** rng.integers(2), log_uniform(rng, 6, 20)
        match rng.integers(4):
            case 0:
                page.polygon(centre + reach * turn * circle(4) * np.exp(0.25j * np.pi))
            case 1:
                rim = centre + reach * turn * circle(2 * int(rng.integers(8, 24)))
                for start, end in zip(rim[:-1:2], rim[1::2], strict=True):
                    page.polygon([centre, start, end])
            case 2:
                for offset in np.arange(-0.9 * reach, 0.9 * reach, period):
                    page.line(centre + turn * (offset + np.array([-0.9j, 0.9j]) * reach), period / 2)
            case _:
                for radius in np.arange(period, reach, period):
                    page.line(centre + radius * circle(90), period * 0.4)
    return page.pixels()


PATTERNS: dict[str, Callable[[Generator, int], np.ndarray]] = {
    pattern.__name__: pattern for pattern in (guilloche, microtext, hatching, halftone, calibration_sheet)
}


def printed_scene(rng: Generator, pattern: str, size: int, channels: int = 1) -> np.ndarray:
    """A pattern in ink on grainy paper, often over a second, paler one: float32, (size, size, channels), in 0..1."""
    grain = smooth_field(rng, size, size // rng.integers(3, 10))[..., None]
    scene = (rng.uniform(0.8, 1) - rng.uniform(0, 0.15, channels)) * (1 - rng.uniform(0, 0.06) * grain)
    layers = [(pattern, rng.uniform(0, 0.25) + rng.uniform(0, 0.6) * rng.random(channels) ** 2)]
    if rng.random() < 0.4:
        layers.append((rng.choice(["guilloche", "hatching", "halftone"]), rng.uniform(0.5, 1, channels)))
    for name, ink in layers:
        scene = scene * (ink + (1 - ink) * PATTERNS[name](rng, size)[..., None])
    return scene.astype(np.float32)


def with_defects(rng: Generator, scene: np.ndarray) -> np.ndarray:
    """Add specks of about one output pixel, and hairline scratches that break lines, to (H, W, C)."""
    rows, cols = scene.shape[:2]
    for shade in (scene.min(axis=(0, 1)), scene.max(axis=(0, 1))):
        page = Page(rows, cols)
        for _ in range(rng.poisson(rows * cols / 5000)):
            place = complex(rng.uniform(0, cols), rng.uniform(0, rows))
            heading = OVERSAMPLING * np.exp(2j * np.pi * rng.random())
            if rng.random() < 0.7:
                page.polygon(place + rng.uniform(0.4, 0.8) * heading * circle(6))
            else:
                page.line([place, place + log_uniform(rng, 3, 25) * heading], OVERSAMPLING * rng.uniform(0.5, 1.1))
        scene = shade + (scene - shade) * page.pixels()[..., None]
    return scene


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def smooth_field(rng: Generator, size: int, knots: int | np.integer) -> np.ndarray:
    """A smooth random image in about 0..1."""
    coarse = Image.fromarray(rng.random((knots, knots), np.float32))
    return np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC))


def _ramp(size: int, angle: float) -> np.ndarray:
    steps = np.arange(size)
    return np.add.outer(steps * np.sin(angle), steps * np.cos(angle)).astype(np.float32)


def _edge(distance: np.ndarray) -> np.ndarray:
    """The share of a pixel that is paper, at a signed distance from the ink's edge."""
    return np.clip(distance + 0.5, 0, 1)
