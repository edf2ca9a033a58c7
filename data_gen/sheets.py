"""Patches are cut from sheets: parts of the images, or generated scenes, which take turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..io.dataset import SPLITS

_PER_SHEET = 8  # patches


@dataclass(frozen=True)
class Sheet:
    """What its patches are depends on this and the seed alone, so threads do not change them."""

    split: str
    number: int
    patches: int
    rig: str
    source: Path | str  # an image, or the name of a generated scene

    def rng(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, SPLITS.index(self.split), self.number])


class Patch(NamedTuple):
    """The arguments of `DatasetWriter.add`, with colour last even if there is one channel."""

    frames: np.ndarray
    truth: np.ndarray
    motion: np.ndarray
    psf: Any
    noise: float


class Camera(Protocol):
    """Photographs sheets with each of its `rigs`. `facts` are the arguments of `write_dataset` that describe it."""

    rigs: Sequence[str]
    scenes: Sequence[str]
    smallest_scene: int
    facts: dict[str, Any]

    def patches(self, sheet: Sheet, rng: np.random.Generator) -> list[Patch]: ...


def plan_sheets(
    split: str, total: int, images: list[Path], generated: float, camera: Camera, seed: int
) -> Iterator[Sheet]:
    """Sheets for `total` samples. Each source is seen by every rig in a row, and sources take turns."""
    order = np.random.default_rng(seed).permutation(len(images))
    for number in count():
        if number * _PER_SHEET >= total:
            return
        turn, rig = divmod(number, len(camera.rigs))
        drawn = round(turn * generated)
        if round((turn + 1) * generated) > drawn:
            source: Path | str = camera.scenes[drawn % len(camera.scenes)]
        else:
            source = images[order[(turn - drawn) % len(images)]]
        yield Sheet(split, number, min(_PER_SHEET, total - number * _PER_SHEET), camera.rigs[rig], source)


def turned(scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(H, W, C) at one of its eight orientations, with its channels in any order."""
    return np.rot90(scene[:: rng.choice([-1, 1])], int(rng.integers(4)))[..., rng.permutation(scene.shape[2])]


def random_levels(rng: np.random.Generator, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """What black and white become in each channel: often themselves, else paler, tinted, and at times swapped."""
    black, white = np.zeros(channels), np.ones(channels)
    if rng.random() < 0.6:
        lost = rng.uniform(0, 0.5) + rng.uniform(0, 0.35) * rng.random(channels)
        black = lost * rng.random()
        white = black + 1 - lost
    return (white, black) if rng.random() < 0.25 else (black, white)
