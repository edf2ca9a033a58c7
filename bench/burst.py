"""The burst protocol: 8 simulated frames at x2 with the PSF given and the motion unknown, beside the peers."""

import time
from collections.abc import Iterator

import numpy as np

import mfsr
from mfsr.data_gen.burst import Burst, simulate_burst
from mfsr.data_gen.scores import psnr, ssim

from .images import grey, load_scenes
from .metrics import burst_overlap, motion_error
from .peers.bicubic import bicubic
from .peers.tv import best_tv
from .peers.vidsr import run_vidsr
from .report import Figure, Section, track
from .settings import Settings

_CROP = 512
_SCALE = 2
_METHODS = ("bicubic", "average", "vidsr", "vidsr tuned", "TV", "vb", "mfsr")


def run(settings: Settings) -> Iterator[Section]:
    kinds = settings.chosen(("grey", "colour"))
    crop = settings.crop or _CROP
    scenes = load_scenes(settings.image_folder, crop, settings.limit)
    for kind in kinds:
        results = {
            name: _measure(simulate_burst(grey(scene) if kind == "grey" else scene, seed=seed), settings.tune_vidsr)
            for seed, (name, scene) in enumerate(track(scenes.items(), kind))
        }
        yield _summarise(kind, crop, results)


def peer_images(burst: Burst, tune_vidsr: bool = False) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """Each peer's best image, and notes on how TV's was found."""
    valid = burst_overlap(burst)

    def best_vidsr(*back_projections: int | None) -> np.ndarray:
        runs = [run_vidsr(burst.frames, _SCALE, burst.psf, count) for count in back_projections]
        return max((image for run in runs for image in run.values()), key=lambda image: psnr(image, burst.truth, valid))

    tv = best_tv(burst.frames, burst.motion, burst.psf * _SCALE, burst.truth, valid)
    images = {"bicubic": bicubic(burst.frames[0], _SCALE), "vidsr": best_vidsr(None), "TV": tv["image"]}
    if tune_vidsr:
        images["vidsr tuned"] = best_vidsr(None, 40, 100)
    return images, {"TV weight": float(tv["weight"]), "TV drift": float(tv["drift"])}


def _measure(burst: Burst, tune_vidsr: bool) -> dict[str, float]:
    images, row = peer_images(burst, tune_vidsr)
    images |= {m: mfsr.reconstruct(burst.frames, _SCALE, m, psf=burst.psf).image for m in ("average", "vb")}
    start = time.perf_counter()
    result = mfsr.reconstruct(burst.frames, _SCALE, psf=burst.psf)
    row["seconds"] = time.perf_counter() - start
    images["mfsr"] = result.image
    row["mfsr.register"] = motion_error(mfsr.register(burst.frames, _SCALE), burst)
    row["result.motion"] = motion_error(result.motion, burst)
    valid = burst_overlap(burst)
    for method, image in images.items():
        row[method], row[f"SSIM {method}"] = psnr(image, burst.truth, valid), ssim(image, burst.truth, valid)
    return row


def _summarise(kind: str, crop: int, results: dict[str, dict[str, float]]) -> Section:
    column = {key: np.array([row[key] for row in results.values()]) for key in next(iter(results.values()))}
    methods = [method for method in _METHODS if method in column]
    shown = (*methods, "TV weight", "mfsr.register", "result.motion", "seconds")
    rows = {name: {key: row[key] for key in shown} for name, row in results.items()}
    rows["mean"] = {key: column[key].mean() for key in shown}
    rows["mean SSIM"] = {method: column[f"SSIM {method}"].mean() for method in methods}
    figures = [
        Figure(f"burst, {kind}: over {peer}", (column["mfsr"] - column[peer]).mean(), "dB", at_least=least)
        for peer, least in (("TV", 1), ("vidsr", 2), ("vb", 0))
    ] + [
        Figure(f"burst, {kind}: rms error of {source}", np.sqrt(np.mean(column[source] ** 2)), "px", at_most=0.02)
        for source in ("mfsr.register", "result.motion")
    ]
    figures.append(Figure("TV's largest change under a 10x closer solve", np.abs(column["TV drift"]).max(), "dB"))
    return Section(
        f"Burst protocol, {kind}: PSNR in dB, and motion errors in frame pixels",
        f"Each scene is the central {crop}x{crop} pixels of its image, twice as fine as the output. TV has the true "
        "motion and its best weight per image. vidsr has its cosmetic filters off, and Richardson-Lucy where it helps.",
        rows,
        figures,
    )
