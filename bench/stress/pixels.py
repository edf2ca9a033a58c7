"""Pixels that are wrong or missing."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

import mfsr
from mfsr.data_gen.burst import Burst
from mfsr.data_gen.scores import scored_region

from ..metrics import burst_overlap, motion_error
from ..report import Figure
from .trial import SCALE, Trial

_COST = 0.7


def hot_pixels(trial: Trial) -> Iterator[Figure]:
    """One pixel in 200 is white: the same ones in every frame, or others in each."""
    burst = trial.burst()
    for label, shape in (("fixed", burst.frames.shape[1:]), ("random", burst.frames.shape)):
        yield from _outliers(trial, burst, np.where(trial.rng().random(shape) < 0.005, 1, burst.frames), f"{label} ")


def moving_object(trial: Trial) -> Iterator[Figure]:
    """A black or white square of 5 pixels crosses all the frames, the first included."""
    burst = trial.burst()
    frames = burst.frames.copy()
    corners = np.outer(np.linspace(0.15, 0.75, len(frames)), frames.shape[1:]).astype(int)
    for frame, (row, col) in zip(frames, corners, strict=True):
        frame[row : row + 5, col : col + 5] = burst.truth.mean() < 0.5
    yield from _outliers(trial, burst, frames)


def cloud(trial: Trial) -> Iterator[Figure]:
    """A white cloud with a soft edge covers about an eighth of the first frame and of one other."""
    burst = trial.burst()
    frames = burst.frames.copy()
    rows, cols = np.indices(frames.shape[1:]) / min(frames.shape[1:])
    for frame, (row, col) in ((frames[0], (0.4, 0.35)), (frames[5], (0.6, 0.65))):
        frame += np.clip(2.5 - 10 * np.hypot(rows - row, cols - col), 0, 1) * (1 - frame)
    yield from _outliers(trial, burst, frames)


def saturation(trial: Trial) -> Iterator[Figure]:
    """Three frames are over-exposed so that their brightest 15% is clipped."""
    burst = trial.burst()
    frames, white = burst.frames.copy(), burst.frames.max()
    frames[1::3] = np.minimum(frames[1::3] * (white / np.quantile(frames, 0.85)), white)
    yield from _outliers(trial, burst, frames)


def missing(trial: Trial) -> Iterator[Figure]:
    """3% of each frame, and a block of 8x8, are NaN, infinite, masked or transparent."""
    burst, rng = trial.burst(), trial.rng()
    good = rng.random(burst.frames.shape) > 0.03
    for plane in good:
        row, col = rng.integers(np.array(plane.shape) - 8)
        plane[row : row + 8, col : col + 8] = False
    with_nan, with_black = np.where(good, burst.frames, np.nan), np.where(good, burst.frames, 0)
    yield trial.cost(burst, trial.solve(burst, with_nan).image, _COST, "NaN cost")
    yield trial.cost(burst, trial.solve(burst, np.where(good, burst.frames, np.inf)).image, _COST, "infinity cost")
    yield trial.cost(burst, trial.solve(burst, with_black, mask=good).image, _COST, "mask cost")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.png") for index in range(len(good))]
        for path, pixels in zip(paths, np.stack([with_black, good], axis=-1), strict=True):
            Image.fromarray(np.rint(255 * pixels.clip(0, 1)).astype(np.uint8)).save(path)
        yield trial.cost(burst, trial.solve(burst, paths).image / 255, _COST, "8-bit transparent cost")
    clean, spoilt = (motion_error(mfsr.register(frames, SCALE), burst) for frames in (burst.frames, with_nan))
    yield Figure("registration error added by NaN", spoilt - clean, "px", at_most=0.01)


def _outliers(trial: Trial, burst: Burst, frames: np.ndarray, label: str = "") -> Iterator[Figure]:
    """The cost, and the ghost: the largest change to the result, smoothed over 2 pixels, as a share of white."""
    image = trial.solve(burst, frames).image
    yield trial.cost(burst, image, _COST, f"{label}cost")
    change = ndimage.gaussian_filter(image - trial.clean(len(frames)).image, 2.0)
    ghost = np.abs(change[scored_region(change.shape, burst_overlap(burst))]).max()
    yield Figure(f"{label}ghost", 100 * ghost, "%", at_most=2)


CASES = (hot_pixels, moving_object, cloud, saturation, missing)
