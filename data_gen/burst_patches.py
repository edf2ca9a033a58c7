"""Training patches as all kinds of hand-held and drifting cameras see them."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image
from scipy import ndimage

from .burst import OVERSAMPLING, observe
from .motion import sample_positions, similarity_motion
from .patterns import PATTERNS, log_uniform, printed_scene, smooth_field
from .sheets import Patch, Sheet, random_levels, turned
from .sources import read_scene
from .views import VIEWS

_PSF = (0.22, 0.45, 1.05)  # frame pixels: the least, the likeliest and the most
_WIDEST = 3
_NOISE = np.log(np.array([0.2, 2, 26]) / 255)  # the same
_TURN, _ZOOM = 5.0, 0.03  # the most: in degrees, and as a fraction
_COMPRESSED, _COVERED = 0.08, 0.12  # the shares of bursts that are JPEG files, and that are partly blank
_UNSTEADY, _WOBBLE = 0.12, (0.03, 0.6)  # the share that no one motion and PSF fit, and by how many frame pixels
_LEAST_DRAWN = 32  # scene pixels
_SHEET = 2  # its side, in the sides that a patch needs


class BurstCamera:
    """Each patch has its own motion, PSF and noise. Its frames come in no order, so the first few are a burst too."""

    rigs: Sequence[str] = ("burst",)
    scenes: Sequence[str] = (*VIEWS, "leaves", "facades", "microtext", "points", *PATTERNS)

    def __init__(
        self, scale: int, frames: int, size: int, channels: int, augment: bool, psf: Sequence[float] | None
    ) -> None:
        if scale not in range(1, 9) or frames < 1:
            raise ValueError(f"scale must be a whole number from 1 to 8, and frames at least 1, not {scale}, {frames}")
        self.scale, self.frames, self.size, self.channels, self.augment = scale, frames, size, channels, augment
        self.facts: dict[str, Any] = {"scale": scale, "bursts": True}
        least, most = _PSF[::2] if psf is None else psf
        if not 0 < least <= most <= _WIDEST:
            raise ValueError(f"psf must be the least and the greatest sigma, above 0 and up to {_WIDEST}, not {psf}")
        self.psf = least, min(max(_PSF[1], least), most), most + 1e-9
        self.facts |= {} if psf is None else {"psf_range": [least, most]}
        self.frame_shape = (-(-size // scale),) * 2
        margin = scale * (2 + 3 * max(most, _PSF[2])) + size * (math.radians(_TURN) + _ZOOM) / math.sqrt(2)
        self.smallest_scene = OVERSAMPLING * (size + 2 * math.ceil(margin))

    def patches(self, sheet: Sheet, rng: np.random.Generator) -> list[Patch]:
        augment, side = self.augment and sheet.split == "train", self.smallest_scene
        scene = self._scene(sheet.source, augment, rng)
        patches = []
        for top, left in rng.integers(np.subtract(scene.shape[:2], side), size=(sheet.patches, 2), endpoint=True):
            part = scene[top : top + side, left : left + side]
            if augment:
                black, white = random_levels(rng, self.channels)
                part = np.float32(black) + np.float32(white - black) * turned(part, rng)
                part = _partly_blank(part, rng) if rng.random() < _COVERED else part
            patches.append(self._photographed(part, rng))
        return patches

    def _scene(self, source: Path | str, augment: bool, rng: np.random.Generator) -> np.ndarray:
        """Augmenting shrinks some scenes, and enlarges others, as an output finer than the lens resolves does."""
        side = _SHEET * self.smallest_scene
        zooms = 1, rng.uniform(0.7, 1), rng.uniform(1, 1.8), log_uniform(rng, 2, 12)
        zoom = rng.choice(zooms, p=[0.48, 0.22, 0.22, 0.08]) if augment else 1
        if isinstance(source, Path):
            scene = read_scene(source, math.ceil(side / zoom), self.channels, rng)
        else:
            side, zoom = 3 * side // 4, max(zoom, 1)
            drawn = max(math.ceil(side / zoom), _LEAST_DRAWN), self.channels
            scene = VIEWS[source](rng, *drawn) if source in VIEWS else printed_scene(rng, source, *drawn)
        rows, cols = (max(round(zoom * length), self.smallest_scene) for length in scene.shape[:2])
        planes = (Image.fromarray(np.ascontiguousarray(plane)) for plane in np.moveaxis(scene, -1, 0))
        return np.dstack([np.asarray(plane.resize((cols, rows), Image.Resampling.LANCZOS)) for plane in planes])

    def _photographed(self, scene: np.ndarray, rng: np.random.Generator) -> Patch:
        motion, shape, noise = self._motion(rng), (self.size, self.size), math.exp(rng.triangular(*_NOISE))
        psf = np.clip(rng.triangular(*self.psf) * np.exp(rng.normal(0, 0.2 * (rng.random() < 0.15), 2)), *self.psf[::2])
        positions = sample_positions(motion, self.frame_shape)
        if rng.random() < _UNSTEADY:
            clean = self._unsteadily(scene, positions, psf, rng)
        else:
            clean = observe(scene, shape, positions, psf * self.scale)
        frames = clean + np.float32(noise) * rng.standard_normal(clean.shape, np.float32)
        if rng.random() < _COMPRESSED:
            frames = _compressed(frames, int(rng.integers(50, 96)))
            noise = float(np.std(frames - clean))
        return Patch(frames, observe(scene, shape, np.indices(shape)[None], 0.0)[0], motion, psf, noise)

    def _unsteadily(self, scene: np.ndarray, positions: np.ndarray, psf: np.ndarray, rng: np.random.Generator) -> Any:
        """Frames as through moving air, or of a scene with depth: all but the first are bent, and their blur varies."""
        bends = ndimage.gaussian_filter(rng.standard_normal(positions.shape), log_uniform(rng, 3, 12), axes=(2, 3))
        bends = self.scale * np.clip(bends * log_uniform(rng, *_WOBBLE) / bends.std(), -2, 2)
        bends[0] = 0
        blurs = self.scale * psf * np.exp(rng.uniform(0, 0.3) * rng.uniform(-1, 1, (3, 1)))
        groups = zip(np.array_split(positions + bends, 3), blurs, strict=True)
        return np.concatenate([observe(scene, (self.size, self.size), group, blur) for group, blur in groups])

    def _motion(self, rng: np.random.Generator) -> np.ndarray:
        """Mostly shifts that reach every phase. Some cameras hardly move, and some step by whole output pixels."""
        draws = rng.uniform(-1, 1, (4, self.frames))
        lattice = np.resize(rng.permutation(np.indices((self.scale,) * 2).reshape(2, -1).T), (self.frames, 2))
        kind = rng.choice(5, p=[0.3, 0.45, 0.1, 0.1, 0.05])
        shifts = (*3 * [draws[:2].T / 2], draws[:2].T * rng.uniform(0, 0.3), lattice / self.scale - 0.5)[kind]
        turn, zoom = ((0, 0), (1, 0), (_TURN, _ZOOM), (0, 0), (0, 0))[kind]
        return similarity_motion(self.frame_shape, self.scale, shifts, turn * draws[2], 1 + zoom * draws[3])


def _partly_blank(scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A square scene behind something plain, as a sky is: the place where a network would be caught inventing."""
    outline = smooth_field(rng, len(scene), 3)
    cover = np.clip(len(scene) * (outline - np.quantile(outline, rng.uniform(0.2, 0.8))), 0, 1)[..., None]
    shading = rng.choice([0, rng.uniform(0, 0.5)]) * (smooth_field(rng, len(scene), 2)[..., None] - 0.5)
    return (scene + cover * (np.clip(rng.random() + shading, 0, 1) - scene)).astype(np.float32)


def _compressed(frames: np.ndarray, quality: int) -> np.ndarray:
    """(P, h, w, C) after JPEG. Their range is first shrunk to fit 8 bits, so that none of it is clipped."""
    black, white = min(frames.min(), 0), max(frames.max(), 1)
    pixels = np.rint((frames - black) * (255 / (white - black))).astype(np.uint8)
    decoded = [imagecodecs.jpeg8_decode(imagecodecs.jpeg8_encode(frame, level=quality)) for frame in pixels]
    return (np.reshape(decoded, frames.shape) * ((white - black) / 255) + black).astype(np.float32)
