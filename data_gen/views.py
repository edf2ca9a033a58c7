"""Random scenes with the statistics of what cameras are pointed at: float32, (size, size, channels), in about 0..1."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage

from .page import circle
from .patterns import log_uniform, smooth_field

_SUPERSAMPLING = 3

Shapes = Iterator[tuple[np.ndarray, np.ndarray]]  # each an outline, as col + i row, and its colour


def leaves(rng: Generator, size: int, channels: int) -> np.ndarray:
    """Shapes of all sizes that lie on each other, which have the edges and the spectrum of a photograph."""

    def shapes() -> Shapes:
        least, palette = log_uniform(rng, 2.5, 12), _colours(rng, 64)
        for radius in np.sort(least / np.sqrt(rng.uniform(1e-3, 1, int(size**2 / (12 * least**2)) + 3)))[::-1]:
            outline = circle(int(rng.choice([3, 4, 40])))
            outline = radius * (outline.real * log_uniform(rng, 1, 5) + 1j * outline.imag * log_uniform(rng, 0.1, 1))
            turn = np.exp(2j * np.pi * rng.random())
            yield size * complex(*rng.random(2)) + turn * outline, palette[rng.integers(64)]

    return _painted(rng, shapes(), size, channels)


def facades(rng: Generator, size: int, channels: int) -> np.ndarray:
    """Walls in perspective, with rows of windows, and the bars between them."""

    def shapes() -> Shapes:
        box = np.array([0, 1, 1 + 1j, 1j])
        for reach in size * np.array([0.9, 0.4, 0.3, 0.2]):
            centre, tilt = size * complex(*rng.uniform(0.2, 0.8, 2)), complex(*rng.uniform(-0.3, 0.3, 2))
            axes = reach * np.exp(1j * rng.normal([0, np.pi / 2], [0.3, 0.05]))
            across, down = (max(1, round(2 * reach / log_uniform(rng, *cell))) for cell in ((7, 70), (14, 90)))
            (wall, pane, frame), fill = _colours(rng, 3), rng.uniform(0.5, 0.95, 2)
            parts = [((-1 - 1j) + 2 * box, wall)]
            for col, row in np.ndindex(across, down):
                for share, colour in ((fill, frame), (0.8 * fill, pane + rng.normal(0, 0.05))):
                    inside = (col + share[0] * box.real) / across + 1j * (row + share[1] * box.imag) / down
                    parts.append((2 * inside - (1 + 1j), colour))
            for outline, colour in parts:
                depth = 1 + (outline * tilt).real
                yield centre + (outline.real * axes[0] + outline.imag * axes[1]) / depth, colour

    return _painted(rng, shapes(), size, channels)


def points(rng: Generator, size: int, channels: int) -> np.ndarray:
    """Stars or beads of all brightnesses, over a faint haze."""
    count = int(size**2 / log_uniform(rng, 200, 3000)) + 1
    scene = np.zeros((size, size, channels), np.float32)
    scene[tuple(rng.integers(size, size=(2, count)))] = rng.random((count, 1)) ** 4 * rng.uniform(
        0.6, 1, (count, channels)
    )
    scene = ndimage.gaussian_filter(scene, log_uniform(rng, 0.5, 2.5), axes=(0, 1))
    return 0.9 * scene / scene.max() + np.float32(0.1 * rng.random() ** 2) * smooth_field(rng, size, 5)[..., None]


VIEWS: dict[str, Callable[[Generator, int, int], np.ndarray]] = {
    view.__name__: view for view in (leaves, facades, points)
}


def _colours(rng: Generator, count: int) -> np.ndarray:
    """(count, 3). As in photographs, they differ in brightness more than in hue."""
    return rng.uniform(0.05, 0.95, (count, 1)) + rng.normal(0, log_uniform(rng, 0.01, 0.15), (count, 3))


def _painted(rng: Generator, shapes: Shapes, size: int, channels: int) -> np.ndarray:
    """The shapes in turn, under an uneven light and with a grain."""
    canvas = Image.new("RGB", (_SUPERSAMPLING * size,) * 2, "grey")
    draw = ImageDraw.Draw(canvas)
    for outline, colour in shapes:
        draw.polygon(
            (_SUPERSAMPLING * outline).view(np.float64).tolist(), tuple(int(255 * c) for c in colour.clip(0, 1))
        )
    scene = np.asarray(canvas.reduce(_SUPERSAMPLING), np.float32)[..., :channels] / 255
    grain = smooth_field(rng, size, int(size / log_uniform(rng, 1, 8)) + 2) - 0.5
    light = 1 - 0.5 * rng.random() * smooth_field(rng, size, 6) + log_uniform(rng, 0.003, 0.15) * grain
    return scene * light[..., None].astype(np.float32)
