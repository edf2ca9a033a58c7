"""Chantas's Table 1, with our rows beside it."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import mfsr
from mfsr.data_gen.motion import random_motion
from mfsr.imaging.pairwise import register_pairwise

from .peers.alg1 import PeriodicModel, alg1
from .report import Figure, Rows, Section, require
from .settings import Settings

CAMERAMAN = Path("classic", "01.png")
BOX = np.full((5, 5), 1 / 25)
_SNRS = (40, 30, 20)
_PUBLISHED = {"MMTV": (85, 92, 141), "NSMAP": (78, 82, 113), "ALG1": (63, 72, 95), "ALG2": (62, 71, 97)}
_VB_TARGETS = (34, 58, 115)
_METHODS = ("vb", "sar", "alg1", "alg2", "mmtv", "nsmap")
# The paper's formula divides a frame's energy by the output's size, which may mean a quarter of the noise variance.
_READINGS = {"dB": 1.0, "dB, easier": 0.25}


def simulate(truth: np.ndarray, snr: float, variance_factor: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Eight frames at half the size, and their motion: periodic sinc shifts within 2 output pixels, a 5x5 box."""
    rng = np.random.default_rng(0)
    motion = random_motion(rng, 8, (truth.shape[0] // 2, truth.shape[1] // 2), 2, max_shift=1.0, max_rotation=0.0)
    clean = PeriodicModel(motion, BOX, truth.shape).forward(truth)
    noise = np.sqrt(variance_factor * clean[0].var() / 10 ** (snr / 10))
    return clean + rng.normal(0, noise, clean.shape), motion


def read_cameraman(data: Path) -> np.ndarray:
    with Image.open(require(data / CAMERAMAN)) as image:
        return np.asarray(image, dtype=np.float64)


def mse(image: np.ndarray, truth: np.ndarray) -> float:
    return float(np.mean((image - truth) ** 2))


def _by_default(method: str, frames: np.ndarray, motion: np.ndarray | None) -> np.ndarray:
    return mfsr.reconstruct(frames, 2, method=method, psf=BOX, motion=motion).image


def _as_published(method: str, frames: np.ndarray, motion: np.ndarray) -> np.ndarray:
    model = mfsr.ImagingModel(motion, frames.shape[1:], BOX, interpolation="sinc", boundary="wrap")
    return mfsr.VBSolver(model, method, robust=False).solve(frames).image


def run(settings: Settings) -> Iterator[Section]:
    methods = settings.chosen((*_METHODS, "plain"))
    truth = read_cameraman(settings.data)
    cases = {f"{snr} {name}": simulate(truth, snr, factor) for name, factor in _READINGS.items() for snr in _SNRS}
    rows: Rows = {f"paper: {name}": dict(zip(cases, row, strict=False)) for name, row in _PUBLISHED.items()}
    known = {case: motion for case, (_, motion) in cases.items()}
    unknown = dict.fromkeys(cases)

    def measure(solve: Callable[..., np.ndarray], motions: dict[str, Any]) -> dict[str, float]:
        row, seconds = {}, []
        for case, (frames, _) in cases.items():
            start = time.perf_counter()
            row[case] = mse(solve(frames, motions[case]), truth)
            seconds.append(time.perf_counter() - start)
        return row | {"median s": float(np.median(seconds))}

    ours = [method for method in methods if method != "plain"]
    rows |= {method: measure(partial(_by_default, method), unknown) for method in ours}
    if ours:
        registered = {case: register_pairwise(frames) for case, (frames, _) in cases.items()}
        rows |= {f"{method}, paper's set-up": measure(partial(_as_published, method), registered) for method in ours}
    figures = []
    if "vb" in methods:
        rows["vb, motion given"] = measure(partial(_by_default, "vb"), known)
        for case, most in zip(cases, _VB_TARGETS, strict=False):
            figures.append(Figure(f"Cameraman, vb, motion unknown, MSE at {case}", rows["vb"][case], at_most=most))
    if "plain" in methods:
        rows["plain NumPy ALG1, motion given"] = measure(
            lambda y, motion: alg1(y, PeriodicModel(motion, BOX, truth.shape)), known
        )
    if "alg2" in methods:
        figures.append(Figure("alg2, 256x256", rows["alg2"]["median s"], "s", at_most=15))
    yield Section(
        "Cameraman: MSE over the whole image",
        "8 frames, x2, a 5x5 box PSF, which is given. SNR is a noise-free frame's variance over the noise's; "
        "the easier reading of the paper's formula has 6 dB less noise. The paper's set-up is the periodic sinc warp, "
        "Gaussian noise, and eq. 16's motion, unrefined and not timed.",
        rows,
        figures,
    )
    if diverging := [method for method in ("alg1", "alg2", "nsmap") if method in methods]:
        frames, motion = simulate(truth, 30)
        solver = partial(mfsr.VBSolver, mfsr.ImagingModel(motion, frames.shape[1:], BOX), robust=False)
        rows = {
            method: {str(n): mse(solver(method, rounds=n).solve(frames).image, truth) for n in (1, 2, 5, 20)}
            for method in diverging
        }
        yield Section("Cameraman at 30 dB, with the true motion: MSE by rounds", rows=rows)
