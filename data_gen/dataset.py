"""A dataset of simulated patches, of line scans or of bursts."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..imaging.linescan import PRESETS
from ..io.dataset import SPLITS, write_dataset
from ..kernels.threads import THREADS
from .burst_patches import BurstCamera
from .scan_patches import ScanCamera
from .sheets import Camera, Patch, Sheet, plan_sheets
from .sources import find_images, split_images


@dataclass
class Report:
    """What a dataset was made of."""

    sizes: dict[str, int] = field(default_factory=dict)
    images: dict[str, list[Path]] = field(default_factory=dict)
    too_small: list[Path] = field(default_factory=list)


def generate_dataset(
    path: str | os.PathLike[str],
    images: str | os.PathLike[str] | None = None,
    *,
    samples: int = 4000,
    rigs: Sequence[Any] | None = None,
    burst: int | None = None,
    scale: int | None = None,
    psf: Sequence[float] | None = None,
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
        Rigs, presets' names or rig files, which take turns: by default the presets.
    burst, scale
        In place of line scans, bursts of this many frames, at this scale: by default 2.
    psf
        The least and the greatest sigma of the bursts' PSFs, for cameras whose PSF will be known.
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
    generated = (1.0 if images is None else 0.3) if generated is None else generated
    shares = np.asarray(splits, np.float64)
    if shares.shape != (3,) or not (shares >= 0).all() or not 0 < shares.sum() < np.inf:
        raise ValueError(f"splits must be the shares of train, validation and test, such as 0.7,0.1,0.2, not {splits}")
    if not 0 <= generated <= 1 or (images is None and generated < 1):
        raise ValueError(f"generated must be a share from 0 to 1, and 1 if there are no images, not {generated}")
    if samples < 1 or seed < 0 or not 16 <= size <= 1024:
        raise ValueError("samples must be at least 1, seed at least 0, and size 16 to 1024")
    camera: Camera
    if burst is None:
        if scale is not None or psf is not None:
            raise ValueError("scale and psf are for bursts: a rig has its own")
        camera = ScanCamera(list(PRESETS) if rigs is None else rigs, size, 3 if colour else 1, augment, speed_error)
    elif rigs or speed_error:
        raise ValueError("rigs and speed_error are for line scans, not for bursts")
    else:
        camera = BurstCamera(2 if scale is None else scale, burst, size, 3 if colour else 1, augment, psf)
    shares /= shares.sum()
    counts = np.diff(np.round(samples * np.cumsum(shares)).astype(int), prepend=0).tolist()

    report = Report(images={split: [] for split in SPLITS})
    if images is not None and generated < 1:
        usable, report.too_small = find_images(Path(images), camera.smallest_scene)
        report.images = dict(zip(SPLITS, split_images(usable, shares, np.random.default_rng(seed)), strict=True))
    sheets = (
        sheet
        for split, total in zip(SPLITS, counts, strict=True)
        for sheet in plan_sheets(split, total, report.images[split], generated, camera, seed)
    )

    def patches_of(sheet: Sheet) -> list[Patch]:
        return camera.patches(sheet, sheet.rng(seed))

    with (
        write_dataset(path, seed=seed, generated=generated, augment=augment, **camera.facts) as writer,
        ThreadPoolExecutor(THREADS) as pool,
    ):
        while some := list(islice(sheets, 8 * THREADS)):
            for sheet, patches in zip(some, pool.map(patches_of, some), strict=True):
                source = sheet.source
                name = source.relative_to(images or "").as_posix() if isinstance(source, Path) else None
                name = name or f"{source} {sheet.split} {sheet.number}"
                for frames, truth, motion, psf, noise in patches:
                    frames, truth = (frames, truth) if colour else (frames[..., 0], truth[..., 0])
                    writer.add(frames, truth, motion, psf, noise, split=sheet.split, source=name, rig=sheet.rig)
            if progress:
                progress("simulating", sum(writer.sizes.values()) / samples)
    report.sizes = writer.sizes
    return report
