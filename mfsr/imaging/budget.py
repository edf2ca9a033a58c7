"""How much of a job fits in memory at once, and the limits on any job."""

import math
from dataclasses import dataclass

from .model import ImagingModel

DEFAULT_MEMORY = 2.0  # GB
LARGEST_SCALE, MOST_FRAMES, LARGEST_OUTPUT = 8, 10_000, (2**28, 2**18)

_SMALLEST_TILE = 48  # frame pixels: below this, a tile is mostly overlap


@dataclass(frozen=True)
class Budget:
    """Working memory, in GB. The bytes for each sample and pixel below are measured peaks, rounded up."""

    gigabytes: float = DEFAULT_MEMORY

    def samples(self, channels: int) -> float:
        """How many pixels, of all the frames together, can be held and registered."""
        return 1e9 * self.gigabytes / (12 * channels + 24)

    def tile_side(self, model: ImagingModel, channels: int) -> int:
        """The side, in output pixels, of a tile that takes a quarter of it, in a row that takes no more."""
        quarter = 1e9 * self.gigabytes / 4
        side = min(math.sqrt(quarter / _solving(model, channels)), quarter / (16 * channels * model.shape[1]))
        return max(int(side), _SMALLEST_TILE * model.scale)

    def at_once(self, tile: ImagingModel, channels: int) -> int:
        """How many such tiles fit in half of it."""
        return max(1, int(1e9 * self.gigabytes / 2 / (_solving(tile, channels) * math.prod(tile.shape))))


def check_count(frames: int) -> None:
    if frames > MOST_FRAMES:
        raise ValueError(f"there are {frames} frames, and the limit is {MOST_FRAMES}: pick some with frame_range")


def check_shape(shape: tuple[int, ...]) -> None:
    if shape[0] > LARGEST_OUTPUT[0] or shape[1] > LARGEST_OUTPUT[1]:
        raise ValueError(
            f"the output would have {shape[0]} rows x {shape[1]} columns, and the limit is "
            f"{LARGEST_OUTPUT[0]} x {LARGEST_OUTPUT[1]}: use a region or a smaller scale"
        )


def _solving(model: ImagingModel, channels: int) -> float:
    """The bytes that a solve takes for each output pixel."""
    return 230 * channels + (40 * channels + 28) * len(model.motion) / model.scale**2
