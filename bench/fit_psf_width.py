"""Fits the network of `mfsr.methods.psf_width` on bursts simulated from sharp images, and writes its weights.

python -m bench.fit_psf_width FOLDER_OF_IMAGES
"""

import io
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw
from scipy import ndimage

from mfsr import kernels
from mfsr.data_gen.motion import random_motion
from mfsr.data_gen.patterns import PATTERNS
from mfsr.data_gen.scenes import demo_scene
from mfsr.imaging.model import ImagingModel
from mfsr.imaging.motion import compose, invert, shift, zoom
from mfsr.methods import psf_width

from .images import grey, load_scenes

_SAMPLES, _PATCHES, _EPOCHS, _BATCH = 28_000, 96, 24, 32
_LAYERS = {"first": (psf_width.INPUTS, 96), "second": (96, 64), "votes": (64, 17), "pooled": (16, 32), "width": (32, 1)}
_SCENE_BLUR = 0.55  # a sharp image's own, in its pixels
_BAND = np.linspace(0.15, 0.45, 7)  # cycles per frame pixel


def stars(rng: np.random.Generator) -> np.ndarray:
    sky = np.where(rng.random((400, 400)) < 10 ** rng.uniform(-3.7, -2.3), rng.random((400, 400)) ** 3, 0)
    return ndimage.gaussian_filter(sky.astype(np.float32), _SCENE_BLUR)


def leaves(rng: np.random.Generator) -> np.ndarray:
    """Discs and bars lying on each other: edges whose sharpness, unlike a photograph's, is known."""
    picture = Image.new("F", (1600, 1600), 0.5)
    draw, smallest = ImageDraw.Draw(picture), rng.uniform(3, 24)
    for radius in np.sort(smallest / np.sqrt(rng.uniform(0.001, 1, int(10 ** rng.uniform(2, 4.5)))))[::-1]:
        x, y, dx, dy = *rng.uniform(0, 1600, 2), *rng.normal(0, 3 * radius, 2)
        if rng.random() < 0.7:
            draw.circle((x, y), radius, rng.random())
        else:
            draw.line((x, y, x + dx, y + dy), rng.random(), round(radius))
    return kernels.gaussian_blur(np.asarray(picture), 2 * _SCENE_BLUR)[::2, ::2]


def haze(rng: np.random.Generator) -> np.ndarray:
    """Clouds or blobs that are soft of themselves: with no edge to go by, their blur must not be taken for the PSF."""
    sizes = np.exp(rng.uniform(math.log(1.5), math.log(12), rng.integers(1, 4)))
    dense = rng.random() < 0.7
    sources = (rng.standard_normal((400, 400)) if dense else rng.random((400, 400)) ** 3000 for _ in sizes)
    layers = (
        kernels.gaussian_blur(source, size) * size ** (2 - dense) for source, size in zip(sources, sizes, strict=True)
    )
    return np.asarray(sum(layers), np.float32)


def codes(rng: np.random.Generator) -> np.ndarray:
    """Two levels, densely: a random or a regular grid of cells, bars, or one of the generated kinds of print."""
    if rng.random() < 0.5:
        return kernels.gaussian_blur(list(PATTERNS.values())[rng.integers(len(PATTERNS))](rng, 1200), 2 * _SCENE_BLUR)[
            ::2, ::2
        ]
    cell, angle = math.exp(rng.uniform(math.log(10), math.log(80))), rng.choice([0, rng.uniform(0, 1)])
    y, x = np.indices((1200, 1200))
    rows, cols = (
        ((y * np.cos(angle) + x * np.sin(angle)) // cell).astype(int),
        ((x * np.cos(angle) - y * np.sin(angle)) // cell).astype(int),
    )
    kinds = rng.integers(2, size=(400, 400))[rows, cols], (rows + cols) % 2, rng.integers(2, size=400)[rows]
    return kernels.gaussian_blur(kinds[rng.integers(3)].astype(np.float32), 2 * _SCENE_BLUR)[::2, ::2]


def photograph(scene: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
    """Frames of a part of `scene` from a random camera, their motion, and the widest Gaussian within its blur."""
    step = rng.uniform(3.5, 5.5)
    size = min(int(step * rng.integers(36, 72)), *scene.shape)
    top, left = (rng.integers(length - size + 1) for length in scene.shape)
    part = np.rot90(scene[top : top + size, left : left + size], int(rng.integers(4)))
    sigma = math.exp(rng.triangular(math.log(0.12), math.log(0.45), math.log(1.6)))
    blurred = kernels.gaussian_blur(part, sigma * step)
    transfer = np.exp(-2 * (np.pi * _BAND) ** 2 * (sigma**2 + (_SCENE_BLUR / step) ** 2))
    if rng.random() < 0.12:  # a halo from the lens, or the camera's own sharpening
        amount, radius = (
            rng.choice([rng.uniform(0, 0.4), -rng.uniform(0, 2.5) * min(1, 2 * sigma)]),
            rng.uniform(0.6, 1.5),
        )
        blurred += amount * (kernels.gaussian_blur(blurred, radius * step) - blurred)
        transfer *= 1 + amount * (np.exp(-2 * (np.pi * _BAND * radius) ** 2) - 1)
    shape, travel = (int(size / step) - 4,) * 2, rng.choice([0.1, 1.5], p=[0.06, 0.94])
    motion = random_motion(
        rng, rng.choice([1, 2, 3, 4, 6, 8, 8, 8, 12, 12]), shape, 2, travel, rng.uniform(0, travel / 2)
    )
    onto_scene = compose(zoom(step), shift([2, 2]), invert(zoom(2)), motion)
    frames = kernels.warp(blurred, onto_scene, shape, "lanczos3")
    motion[1:, :, 2] += rng.normal(0, 10 ** rng.uniform(-2.5, -1), (len(motion) - 1, 2))
    frames = (frames - frames.min()) / (np.ptp(frames) + 1e-9)
    frames += 10 ** rng.uniform(-2.8, -1.2) * rng.standard_normal(frames.shape, np.float32)
    squared = max((-np.log(transfer) / (2 * (np.pi * _BAND) ** 2)).min(), 0.15**2)
    return spoil(frames, rng), motion, math.sqrt(squared)


def spoil(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Now and then: hot pixels, clipping, compression."""
    if rng.random() < 0.05:
        frames[rng.random(frames.shape) < rng.uniform(0, 0.008)] = rng.uniform(1, 2)
    if rng.random() < 0.1:
        frames = np.minimum(frames, rng.uniform(0.75, 1))
    if rng.random() < 0.15:
        for frame in frames:
            file = io.BytesIO()
            Image.fromarray(np.uint8(np.clip(200 * frame + 28, 0, 255))).save(
                file, "JPEG", quality=int(rng.integers(60, 98))
            )
            frame[...] = (np.asarray(Image.open(file), np.float32) - 28) / 200
    return frames


def simulate(scenes: list[np.ndarray], count: int, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    patches, widths = np.empty((count, _PATCHES, psf_width.INPUTS), np.float16), np.empty(count, np.float32)
    for index in range(count):
        draw = rng.random()
        scene = stars(rng) if draw < 0.04 else haze(rng) if draw < 0.16 else scenes[rng.integers(len(scenes))]
        frames, motion, width = photograph(scene, rng)
        fused = psf_width.fuse(ImagingModel(motion, frames.shape[1:]), frames[None], np.ones_like(frames), 0)
        assert fused is not None
        found = fused.patches(_PATCHES)
        patches[index], widths[index] = np.resize(found, patches.shape[1:]), math.log(width)
    return torch.from_numpy(patches), torch.from_numpy(widths)


def fit(patches: torch.Tensor, widths: torch.Tensor) -> dict[str, torch.Tensor]:
    weights = {
        name: (torch.randn(rows + 1, cols) / rows**0.5).requires_grad_() for name, (rows, cols) in _LAYERS.items()
    }
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, _EPOCHS * math.ceil(len(widths) / _BATCH))
    for _ in range(_EPOCHS):
        for batch in torch.randperm(len(widths)).split(_BATCH):
            error = psf_width.log_width(weights, patches[batch].float(), torch) - widths[batch]
            optimiser.zero_grad()
            # Too wide a PSF rings, and costs more than too narrow a one.
            (torch.sqrt(error**2 + 0.03**2) + 0.1 * error).mean().backward()
            optimiser.step()
            schedule.step()
    return {name: value.detach() for name, value in weights.items()}


def main(folder: str) -> None:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    images = [grey(scene) for scene in load_scenes(Path(folder), 1024).values()]
    held_out, scenes = images[::10], [image for index, image in enumerate(images) if index % 10]
    drawn = [ndimage.gaussian_filter(demo_scene((size, size)), 0.35) for size in (500, 700, 900, 1300)]
    weights = fit(
        *simulate(scenes + drawn + [make(rng) for make in (leaves, codes, codes) for _ in range(20)], _SAMPLES, rng)
    )
    patches, widths = simulate(held_out, 1000, rng)
    errors = (psf_width.log_width(weights, patches.float(), torch) - widths).abs()
    print(f"median error in the width, on images held out: {100 * errors.median():.1f}%")
    stored: dict[str, Any] = {name: value.numpy().astype(np.float16) for name, value in weights.items()}
    np.savez_compressed(psf_width.WEIGHTS, **stored)


if __name__ == "__main__":
    main(*sys.argv[1:])
