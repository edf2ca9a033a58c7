"""What allowing for outliers costs where there are none: the default solver against `VBSolver(robust=False)`."""

import time
from collections.abc import Iterator

import numpy as np

import mfsr
from mfsr.data_gen.burst import Burst, simulate_burst
from mfsr.data_gen.scores import psnr
from mfsr.imaging.alignment import KINDS

from .images import grey, load_scenes
from .metrics import burst_overlap
from .report import Figure, Section, track
from .settings import Settings

_CROP, _LIMIT, _REPEATS = 512, 8, 3


def run(settings: Settings) -> Iterator[Section]:
    scenes = load_scenes(settings.image_folder, settings.crop or _CROP, settings.limit or _LIMIT)
    rows = {
        name: _measure(simulate_burst(grey(scene), seed=seed))
        for seed, (name, scene) in enumerate(track(scenes.items(), "robustness"))
    }
    losses = [row["plain dB"] - row["robust dB"] for row in rows.values()]
    ratios = [row["robust s"] / row["plain s"] for row in rows.values()]
    yield Section(
        "The robust default against the plain solver, on clean grey bursts",
        f"The burst protocol. Both refine the same registration. Times are the solve's alone, the best of {_REPEATS}.",
        rows,
        [
            Figure("robust default: loss on clean bursts", float(np.mean(losses)), "dB", at_most=0.1, samples=losses),
            Figure(
                "robust default: time over the plain solver's", float(np.mean(ratios)), "x", at_most=1.5, samples=ratios
            ),
        ],
    )


def _measure(burst: Burst) -> dict[str, float]:
    model = mfsr.ImagingModel(mfsr.register(burst.frames), burst.frames.shape[1:], burst.psf)
    row: dict[str, float] = {}
    for name, robust in (("plain", False), ("robust", True)):
        solver, seconds = mfsr.VBSolver(model, refine=KINDS, robust=robust), []
        for _ in range(_REPEATS):
            start = time.perf_counter()
            image = solver.solve(burst.frames).image
            seconds.append(time.perf_counter() - start)
        row |= {f"{name} dB": psnr(image, burst.truth, burst_overlap(burst)), f"{name} s": min(seconds)}
    return row
