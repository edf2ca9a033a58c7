"""What goes wrong in real bursts, one fault at a time, on simulated ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..images import load_scenes
from ..report import Figure, Section, track
from ..settings import Settings
from . import estimates, fidelity, frames, motion, pixels
from .trial import Trial

Case = Callable[[Trial], Iterator[Figure]]
CASES: dict[str, Case] = {
    case.__name__: case for module in (estimates, pixels, frames, motion, fidelity) for case in module.CASES
}
_CROP = 320
_LIMIT = 4


def run(settings: Settings) -> Iterator[Section]:
    names = settings.chosen(CASES)
    crop = settings.crop or _CROP
    scenes = load_scenes(settings.image_folder, crop, settings.limit or _LIMIT)
    trials = [Trial(scene, seed, settings.psf_given) for seed, scene in enumerate(scenes.values())]
    yield Section(
        f"Stress cases, x2, PSF {'given' if settings.psf_given else 'estimated'}",
        f"Means over the central {crop}x{crop} pixels of {', '.join(scenes)}. "
        "A cost is the PSNR lost against the same burst without the fault.",
    )
    for name in names:
        yield _run_case(name, trials)


def _run_case(name: str, trials: list[Trial]) -> Section:
    title = f"{name}: {CASES[name].__doc__}"
    try:
        results = [list(CASES[name](trial)) for trial in track(trials, name)]
    except ValueError as error:
        return Section(title, f"Refused: {error}", figures=[Figure(f"{name}: refusals", 1, at_most=0)])
    return Section(title, figures=[_mean(name, figures) for figures in zip(*results, strict=True)])


def _mean(case: str, figures: tuple[Figure, ...]) -> Figure:
    values = [float(figure.value) for figure in figures]
    return replace(figures[0], name=f"{case}: {figures[0].name}", value=float(np.mean(values)), samples=values)
