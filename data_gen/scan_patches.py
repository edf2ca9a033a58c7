"""Training patches as line-scan rigs see them: Klatzer, section 4.3."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..imaging.linescan import as_rig
from ..io.rig_file import rig_text
from .burst import OVERSAMPLING, observe
from .linescan import blur_reach, covering_shape, patch_motion, photograph
from .motion import sample_positions
from .patterns import PATTERNS, printed_scene, with_defects
from .sheets import Patch, Sheet, random_levels, turned
from .sources import read_scene

_SHEET = 5  # its side, in patches' sides


class ScanCamera:
    """Patches at random sampling phases. A sheet is blurred only once."""

    scenes: Sequence[str] = tuple(PATTERNS)

    def __init__(self, rigs: Sequence[Any], size: int, channels: int, augment: bool, speed_error: float) -> None:
        cameras = [as_rig(rig) for rig in rigs]
        if len({(rig.lines, rig.scale, rig.blur_after_sampling) for rig in cameras}) != 1:
            raise ValueError("a dataset needs one or more rigs that agree in lines, scale and blur_after_sampling")
        self._named = {rig.name: rig for rig in cameras}
        if len(self._named) < len(set(cameras)):
            raise ValueError("the rigs of a dataset need different names")
        if not 0 <= speed_error <= 0.1:
            raise ValueError(f"speed_error must be from 0 to 0.1, not {speed_error}")
        self.size, self.channels, self.augment, self.speed_error = size, channels, augment, speed_error
        self.rigs: Sequence[str] = [rig.name for rig in cameras]
        self.facts: dict[str, Any] = {
            "scale": cameras[0].scale,
            "blur_after_sampling": cameras[0].blur_after_sampling,
            "rigs": {rig.name: rig_text(rig.values()) for rig in cameras},
            "speed_error": speed_error,
        }
        shapes = [covering_shape(rig.replace(step=rig.step * (1 - speed_error)), size) for rig in cameras]
        self.frame_shape = max(rows for rows, _ in shapes), max(cols for _, cols in shapes)
        reach = max(
            rig.scale * (blur_reach(rig) + (np.abs(linear) @ np.add(self.frame_shape, 1)).max() / 2)
            for rig in cameras
            for linear in [rig.replace(step=rig.step * (1 + speed_error)).placement()[0, :, :2]]
        )
        self.margin = math.ceil(reach - size / 2)
        self.smallest_scene = OVERSAMPLING * (size + 2 * self.margin)

    def patches(self, sheet: Sheet, rng: np.random.Generator) -> list[Patch]:
        augment, rig = self.augment and sheet.split == "train", self._named[sheet.rig]
        scene = self._scene(sheet.source, augment, rng)
        shape = scene.shape[0] // OVERSAMPLING, scene.shape[1] // OVERSAMPLING
        room = np.subtract(shape, self.size + self.margin)
        places = rng.integers(self.margin, room, (sheet.patches, 2), endpoint=True)[:, :, None, None]
        steps = rig.step * (1 + self.speed_error * rng.uniform(-1, 1, sheet.patches))
        motions = [patch_motion(rig.replace(step=step), self.size, self.frame_shape, rng.random(2)) for step in steps]

        positions = [
            sample_positions(motion, self.frame_shape) + at for motion, at in zip(motions, places, strict=True)
        ]
        seen = np.split(photograph(scene, rig, shape, np.concatenate(positions)), sheet.patches)
        truths = observe(scene, shape, np.indices((self.size, self.size)) + places, 0.0)
        patches = []
        for frames, truth, motion in zip(seen, truths, motions, strict=True):
            black, white = random_levels(rng, self.channels) if augment else (0, 1)
            frames, truth = black + (white - black) * frames, black + (white - black) * truth
            frames += rig.noise * rng.standard_normal(frames.shape, np.float32)
            patches.append(Patch(frames, truth, motion, rig.psf, rig.noise))
        return patches

    def _scene(self, source: Path | str, augment: bool, rng: np.random.Generator) -> np.ndarray:
        side = max(_SHEET * self.size, self.smallest_scene)
        if isinstance(source, str):
            scene = with_defects(rng, printed_scene(rng, source, side, self.channels))
        else:
            scene = read_scene(source, side, self.channels, rng)
            scene = with_defects(rng, scene) if augment and rng.random() < 0.3 else scene
        return turned(scene, rng) if augment else scene
