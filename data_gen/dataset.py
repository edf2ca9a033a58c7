"""A dataset of simulated line-scan patches: Klatzer, section 4.3."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from ..imaging.linescan import PRESETS, LineScanRig, as_rig
from ..io.dataset import SPLITS, write_dataset
from ..io.rig_file import rig_text
from ..kernels.threads import THREADS
from .burst import OVERSAMPLING, observe
from .linescan import blur_reach, covering_shape, patch_motion, photograph
from .motion import sample_positions
from .patterns import PATTERNS, printed_scene, with_defects
from .sources import find_images, read_scene, split_images

_PER_SHEET = 8  # patches cut from one sheet: a part of an image, or a generated scene, which is blurred only once
_SHEET = 5  # its side, in patches' sides


@dataclass
class Report:
    """What a dataset was made of."""

    sizes: dict[str, int] = field(default_factory=dict)
    images: dict[str, list[Path]] = field(default_factory=dict)
    too_small: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class _Sheet:
    split: str
    number: int
    patches: int
    rig: LineScanRig
    source: Path | str  # an image, or a pattern's name


def generate_dataset(
    path: str | os.PathLike[str],
    images: str | os.PathLike[str] | None = None,
    *,
    samples: int = 4000,
    rigs: Sequence[Any] = tuple(PRESETS),
    size: int = 96,
    colour: bool = False,
    generated: float | None = None,
    splits: Sequence[float] = (0.7, 0.1, 0.2),
    augment: bool = True,
    speed_error: float = 0.0,
    seed: int = 0,
    progress: Callable[[str, float], None] | None = None,
) -> Report:
    """Simulate acquisitions of random patches, at random sampling phases, and write them to a dataset file.

    Parameters
    ----------
    images
        A folder of scans, which are taken to be twice as fine as the truth.
    rigs
        Rigs, presets' names or rig files, which take turns.
    size
        The truth's side, in output pixels.
    generated
        The share of samples from generated scenes: by default 0.3, or all if there are no images.
    splits
        The shares of train, validation and test.
    augment
        Vary the orientation, contrast, polarity and colour of training samples, and give their images defects.
    speed_error
        Each sample's transport speed is off by up to this fraction. Its motion is the true one.
    """
    cameras = _checked_rigs(rigs)
    generated = (1.0 if images is None else 0.3) if generated is None else generated
    shares = np.asarray(splits, np.float64)
    if shares.shape != (3,) or not (shares >= 0).all() or not 0 < shares.sum() < np.inf:
        raise ValueError(f"splits must be the shares of train, validation and test, such as 0.7,0.1,0.2, not {splits}")
    if not 0 <= generated <= 1 or (images is None and generated < 1):
        raise ValueError(f"generated must be a share from 0 to 1, and 1 if there are no images, not {generated}")
    if samples < 1 or seed < 0 or not 16 <= size <= 1024 or not 0 <= speed_error <= 0.1:
        raise ValueError("samples must be at least 1, seed at least 0, size 16 to 1024, and speed_error 0 to 0.1")
    shares /= shares.sum()
    counts = np.diff(np.round(samples * np.cumsum(shares)).astype(int), prepend=0).tolist()
    camera = _Camera(cameras, size, 3 if colour else 1, augment, speed_error, seed)

    report = Report(images={split: [] for split in SPLITS})
    if images is not None and generated < 1:
        usable, report.too_small = find_images(Path(images), camera.smallest_scene)
        report.images = dict(zip(SPLITS, split_images(usable, shares, np.random.default_rng(seed)), strict=True))
    sheets = (
        sheet
        for split, total in zip(SPLITS, counts, strict=True)
        for sheet in _plan(split, total, report.images[split], generated, cameras, seed)
    )
    texts = {rig.name: rig_text(rig.values()) for rig in cameras}
    settings = {"seed": seed, "generated": generated, "augment": augment, "speed_error": speed_error}
    with (
        write_dataset(
            path, scale=cameras[0].scale, blur_after_sampling=cameras[0].blur_after_sampling, rigs=texts, **settings
        ) as writer,
        ThreadPoolExecutor(THREADS) as pool,
    ):
        while some := list(islice(sheets, 8 * THREADS)):
            for sheet, patches in zip(some, pool.map(camera.patches, some), strict=True):
                rig, source = sheet.rig, sheet.source
                name = source.relative_to(images or "").as_posix() if isinstance(source, Path) else None
                name = name or f"{source} {sheet.split} {sheet.number}"
                for patch in patches:
                    writer.add(*patch, rig.psf, rig.noise, split=sheet.split, source=name, rig=rig.name)
            if progress:
                progress("simulating", sum(writer.sizes.values()) / samples)
    report.sizes = writer.sizes
    return report


def _checked_rigs(rigs: Sequence[Any]) -> list[LineScanRig]:
    cameras = [as_rig(rig) for rig in rigs]
    if len({(rig.lines, rig.scale, rig.blur_after_sampling) for rig in cameras}) != 1:
        raise ValueError("a dataset needs one or more rigs that agree in lines, scale and blur_after_sampling")
    if len({rig.name for rig in cameras}) < len(set(cameras)):
        raise ValueError("the rigs of a dataset need different names")
    return cameras


def _plan(
    split: str, total: int, images: list[Path], generated: float, rigs: list[LineScanRig], seed: int
) -> Iterator[_Sheet]:
    """Sheets for `total` samples. Each source is seen by every rig in a row, and sources take turns."""
    order = np.random.default_rng(seed).permutation(len(images))
    for number in count():
        if number * _PER_SHEET >= total:
            return
        turn = number // len(rigs)
        drawn = round(turn * generated)
        if round((turn + 1) * generated) > drawn:
            source: Path | str = list(PATTERNS)[drawn % len(PATTERNS)]
        else:
            source = images[order[(turn - drawn) % len(images)]]
        yield _Sheet(split, number, min(_PER_SHEET, total - number * _PER_SHEET), rigs[number % len(rigs)], source)


class _Camera:
    """Makes a sheet's patches. They depend on the seed and the sheet alone, so threads do not change them."""

    def __init__(
        self, rigs: list[LineScanRig], size: int, channels: int, augment: bool, speed_error: float, seed: int
    ) -> None:
        self.size, self.channels, self.augment, self.speed_error, self.seed = size, channels, augment, speed_error, seed
        shapes = [covering_shape(rig.replace(step=rig.step * (1 - speed_error)), size) for rig in rigs]
        self.frame_shape = max(rows for rows, _ in shapes), max(cols for _, cols in shapes)
        reach = max(
            rig.scale * (blur_reach(rig) + (np.abs(linear) @ np.add(self.frame_shape, 1)).max() / 2)
            for rig in rigs
            for linear in [rig.replace(step=rig.step * (1 + speed_error)).placement()[0, :, :2]]
        )
        self.margin = math.ceil(reach - size / 2)
        self.smallest_scene = OVERSAMPLING * (size + 2 * self.margin)

    def patches(self, sheet: _Sheet) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each patch's frames, truth and motion."""
        rng = np.random.default_rng([self.seed, SPLITS.index(sheet.split), sheet.number])
        augment, rig = self.augment and sheet.split == "train", sheet.rig
        scene = self._scene(sheet.source, augment, rng)
        shape = scene.shape[0] // OVERSAMPLING, scene.shape[1] // OVERSAMPLING
        room = np.subtract(shape, self.size + self.margin)
        places = rng.integers(self.margin, room, (sheet.patches, 2), endpoint=True)[:, :, None, None]
        steps = rig.step * (1 + self.speed_error * rng.uniform(-1, 1, sheet.patches))
        motions = [patch_motion(rig.replace(step=step), self.size, self.frame_shape, rng.random(2)) for step in steps]

        positions = [
            sample_positions(motion, self.frame_shape) + at for motion, at in zip(motions, places, strict=True)
        ]
        seen = np.split(photograph(scene, rig, shape, np.concatenate(positions)), sheet.patches)
        truths = observe(scene, shape, np.indices((self.size, self.size)) + places, 0.0)
        patches = []
        for frames, truth, motion in zip(seen, truths, motions, strict=True):
            black, white = _levels(rng, self.channels) if augment else (0, 1)
            frames, truth = black + (white - black) * frames, black + (white - black) * truth
            frames += rig.noise * rng.standard_normal(frames.shape, np.float32)
            patches.append((frames, truth, motion) if self.channels > 1 else (frames[..., 0], truth[..., 0], motion))
        return patches

    def _scene(self, source: Path | str, augment: bool, rng: np.random.Generator) -> np.ndarray:
        side = max(_SHEET * self.size, self.smallest_scene)
        if isinstance(source, str):
            scene = with_defects(rng, printed_scene(rng, source, side, self.channels))
        else:
            scene = read_scene(source, side, self.channels, rng)
            scene = with_defects(rng, scene) if augment and rng.random() < 0.3 else scene
        if augment:
            scene = np.rot90(scene[:: rng.choice([-1, 1])], int(rng.integers(4)))[..., rng.permutation(self.channels)]
        return scene


def _levels(rng: np.random.Generator, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """What black and white become in each channel: often themselves, else paler, tinted, and at times swapped."""
    black, white = np.zeros(channels), np.ones(channels)
    if rng.random() < 0.6:
        lost = rng.uniform(0, 0.5) + rng.uniform(0, 0.35) * rng.random(channels)
        black = lost * rng.random()
        white = black + 1 - lost
    return (white, black) if rng.random() < 0.25 else (black, white)
