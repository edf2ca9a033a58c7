"""The burst model beside `vb`, over the whole range of frames, scales, noise and blur that `auto` gives it."""

import time
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

import mfsr
from mfsr.data_gen.burst import Burst, simulate_burst
from mfsr.data_gen.scores import psnr, scored_region

from .images import grey, load_scenes
from .metrics import burst_overlap
from .report import Figure, Rows, Section, track
from .settings import Settings

_CROP, _IMAGES = 384, 5
_SCALES, _FRAMES, _NOISES, _PSFS = (2, 3, 4), (2, 8, 32), (0.5, 3, 15), (0.3, 0.6, 0.9)  # noise of 255


def run(settings: Settings) -> Iterator[Section]:
    scenes = list(load_scenes(settings.image_folder, settings.crop or _CROP, settings.limit or _IMAGES).values())
    cells = list(product(_SCALES, _FRAMES, _NOISES, _PSFS))
    _measure(simulate_burst(grey(scenes[0])), 2)  # loads the kernels
    rows: Rows = {}
    found = []
    for scale, frames, noise, psf in track(cells, "cells"):
        options: dict[str, Any] = {"frames": frames, "scale": scale, "noise": noise / 255, "psf": psf}
        bursts = (simulate_burst(grey(scene), seed=seed, **options) for seed, scene in enumerate(scenes))
        found.append(np.mean([_measure(burst, scale) for burst in bursts], axis=0))
        rows.setdefault(f"x{scale}, {frames} frames", {})[f"{noise:g}, {psf}"] = found[-1][0]
    lead, time_ratio, misfit, held = np.transpose(found)
    yield Section(
        "The burst model's PSNR over vb's, in dB",
        f"Columns are the noise, of 255, and the PSF, which is given. Each cell is a mean over {len(scenes)} images.",
        rows,
        [
            Figure("learned: lead over vb in the worst cell", lead.min(), "dB", at_least=-0.1),
            Figure("learned: mean lead over vb", lead.mean(), "dB"),
            Figure("learned: time over vb's, in the median cell", np.median(time_ratio), at_most=1),
            Figure("learned: time over vb's, in the worst cell", time_ratio.max()),
            Figure("learned: misfit to the frames over vb's, in the worst cell", misfit.max()),
            Figure("learned: pixels within their 95% interval", 100 * held.mean(), "%", at_least=90, at_most=98),
            Figure("learned: the same in the worst cell", 100 * held.min(), "%"),
        ],
    )


def _measure(burst: Burst, scale: int) -> tuple[float, float, float, float]:
    """Against `vb`: the lead in PSNR, and the ratios of the time and of the misfit. Then the intervals' coverage."""
    valid, results = burst_overlap(burst), []
    for method in ("learned", "vb"):
        start = time.perf_counter()
        result = mfsr.reconstruct(burst.frames, scale, method, psf=burst.psf, uncertainty=True)
        seconds = time.perf_counter() - start
        predicted = mfsr.ImagingModel(burst.motion, burst.frames.shape[1:], burst.psf).forward(result.image)
        misfit = max((burst.frames - predicted)[:, 8:-8, 8:-8].std(), burst.noise)
        assert result.std is not None
        held = (np.abs(result.image - burst.truth) < 1.96 * result.std)[scored_region(valid.shape, valid)].mean()
        results.append((psnr(result.image, burst.truth, valid), seconds, misfit, held))
    ours, vb = results
    return ours[0] - vb[0], ours[1] / vb[1], ours[2] / vb[2], ours[3]
