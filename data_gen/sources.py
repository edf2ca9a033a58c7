"""The images that a dataset is made from, and which split each goes to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..io import open_frames
from ..io.formats import FORMATS, suffix
from ..io.levels import white_level
from ..io.paths import natural_order

_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)


def find_images(folder: Path, smallest: int) -> tuple[list[Path], list[Path]]:
    """The images in and below a folder: those with both sides at least `smallest`, and the others."""
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder}: no such folder")
    named = (path for path in folder.rglob("*") if suffix(path) in FORMATS and not path.name.startswith("."))
    # An earlier dataset may lie among the scans.
    paths = sorted((p for p in named if p.is_file() and suffix(p) not in (".h5", ".hdf5")), key=natural_order)
    fits = {path: min(open_frames(path).shape[1:3]) >= smallest for path in paths}
    if not any(fits.values()):
        raise ValueError(f"{folder}: holds no image of at least {smallest} pixels a side; try a smaller --size")
    return [path for path in paths if fits[path]], [path for path in paths if not fits[path]]


def split_images(paths: Sequence[Path], shares: np.ndarray, rng: np.random.Generator) -> list[list[Path]]:
    """Deal images out to splits of about the given shares, keeping each work together.

    A work is the files of one folder whose names agree up to the first "_", "-" or space, as `dore_p58.png` and
    `dore_c32.png` do. Where there are too few works, each file counts as one.
    """
    wanted = np.flatnonzero(shares)
    by_name = defaultdict(list)
    for path in paths:
        by_name[path.parent, re.split(r"[_\- ]", path.stem)[0].casefold()].append(path)
    works = list(by_name.values()) if len(by_name) >= len(wanted) else [[path] for path in paths]
    if len(works) < len(wanted):
        raise ValueError(f"{len(paths)} images cannot fill {len(wanted)} splits: add images, or set --splits to 1,0,0")
    works = sorted((works[number] for number in rng.permutation(len(works))), key=len, reverse=True)
    splits: list[list[Path]] = [[] for _ in shares]
    for number, work in enumerate(works):
        empty = [split for split in wanted if not splits[split]]
        choices = empty if len(empty) >= len(works) - number else wanted
        splits[max(choices, key=lambda split: shares[split] * len(paths) - len(splits[split]))] += work
    return splits


def read_scene(path: Path, size: int, channels: int, rng: np.random.Generator) -> np.ndarray:
    """A random part of an image, at most `size` a side: float32, (H, W, channels), with white at 1."""
    source = open_frames(path)
    top, left = (rng.integers(max(1, side - size + 1)) for side in source.shape[1:3])
    pixels = source.read([int(rng.integers(len(source)))], (slice(top, top + size), slice(left, left + size)))[0][0]
    if not np.isfinite(pixels).all():
        raise ValueError(f"{path}: holds NaN or infinity")
    scene = np.atleast_3d(pixels).astype(np.float32) / np.float32(white_level(pixels))
    return scene @ _LUMA if scene.shape[2] > channels else np.broadcast_to(scene, (*scene.shape[:2], channels))
