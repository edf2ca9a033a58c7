"""One scene, and the measurements that the stress cases share."""

from typing import Any

import numpy as np

import mfsr
from mfsr.data_gen.burst import Burst, simulate_burst
from mfsr.data_gen.scores import psnr

from ..images import grey
from ..metrics import burst_overlap
from ..peers.bicubic import bicubic
from ..report import Figure

SCALE = 2


class Trial:
    def __init__(self, scene: np.ndarray, seed: int, psf_given: bool) -> None:
        self.scene, self.seed, self.psf_given = grey(scene), seed, psf_given
        self._clean: dict[int, mfsr.Result] = {}

    def rng(self) -> np.random.Generator:
        """A fresh generator, so that a case is the same alone as among the others."""
        return np.random.default_rng([self.seed, 1])

    def burst(self, **options: Any) -> Burst:
        return simulate_burst(self.scene, seed=self.seed, **options)

    def solve(self, burst: Burst, frames: Any = None, **options: Any) -> "mfsr.Result":
        """Reconstruct the burst, or spoilt ``frames`` in its place."""
        options.setdefault("psf", burst.psf if self.psf_given else None)
        return mfsr.reconstruct(burst.frames if frames is None else frames, SCALE, **options)

    def clean(self, count: int) -> "mfsr.Result":
        """The result from the standard burst of ``count`` frames."""
        if count not in self._clean:
            self._clean[count] = self.solve(self.burst(frames=count))
        return self._clean[count]

    def cost(self, burst: Burst, image: np.ndarray, at_most: float, name: str = "cost") -> Figure:
        """What ``image`` lost against the clean result of a standard ``burst``."""
        return Figure(
            name, score(self.clean(len(burst.frames)).image, burst) - score(image, burst), "dB", at_most=at_most
        )


def score(image: np.ndarray, burst: Burst) -> float:
    return psnr(image, burst.truth, burst_overlap(burst))


def over_bicubic(image: np.ndarray, burst: Burst, label: str = "") -> Figure:
    lead = score(image, burst) - score(bicubic(burst.frames[0], SCALE), burst)
    return Figure(f"{label} over bicubic".strip(), lead, "dB", at_least=0)
