"""From a pile of frames to a burst: which to use, which is the reference, and how the others lie on it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..kernels.device import Array
from .alignment import Alignment
from .basis import Basis
from .budget import Budget
from .frames import Frames
from .motion import compose, invert, shift, zoom
from .observations import observed
from .outliers import despiked
from .registration import Pyramid
from .screening import Screening, is_featureless, screen

_REFERENCES_TRIED = 3
_CLOSE_UP = 384  # pixels a side
_CLEAR = 0.99  # the correlation of frames with nothing in the way
_CHANCE = 0.7  # small frames of pure noise can correlate this well


@dataclass(frozen=True)
class Layout:
    """`alignment` has all the frames; the brightness of each is in the units of the frames."""

    reference: int
    left_out: dict[int, str]
    alignment: Alignment
    featureless: bool = False


class Burst:
    """Frames, screened. `sharpest` is the share of them to keep.

    Frames that are not held are seen in an overview that fits the `budget`, binned by `factor`. The tiles of a solve
    refine the motion that it gives. `good`, (P, h, w), is the overview's, or else the frames' own.
    """

    def __init__(
        self, frames: Frames, budget: Budget, reference: int | None = None, sharpest: float | None = None
    ) -> None:
        channels, count, rows, cols = frames.shape
        allowed = budget.samples(channels) / count  # pixels of each frame
        self.factor = 1 if frames.held else min(math.ceil(math.sqrt(2 * rows * cols / allowed)), rows, cols)
        pixels, self.good = frames.load() if self.factor == 1 else _overview(frames, self.factor)
        self._basis, self._channels = Basis(pixels, self.good), channels
        self._grey = self._greyed(pixels)
        screening = screen(self._grey, self.good)
        if self.factor > 1:
            screening = self._close_up(screening, frames, min(_CLOSE_UP, math.isqrt(int(allowed / 4)) + 1))
        self._twins, self.left_out = screening.twins, dict(screening.left_out)
        if reference is not None:
            reason = self.left_out.pop(reference, None)
            if reason in ("empty", "blank"):
                raise ValueError(f"the reference frame is {reason}: choose another, or leave the choice to mfsr")
            if reason == "repeated":
                self.left_out[self._twins[reference]] = reason
        ranked = sorted(self.kept, key=lambda frame: (frame != reference, -screening.sharpness[frame]))
        if sharpest is not None:
            self.left_out |= dict.fromkeys(ranked[math.ceil(sharpest * len(ranked)) :], "not among the sharpest")
        usual = np.median(screening.coverage[self.kept])
        whole_enough = [frame for frame in self.kept if screening.coverage[frame] >= 0.5 * usual]
        self._candidates = whole_enough[:_REFERENCES_TRIED] if reference is None else [reference]
        self.first = self._candidates[0]

    def _greyed(self, pixels: Array) -> Array:
        return despiked(self._basis.into(pixels, 1)[0])

    def _close_up(self, screening: Screening, frames: Frames, side: int) -> Screening:
        """Binning hides blur, so sharpness is judged on the middle of the frames as they are."""
        size = np.minimum(frames.size, side)
        pixels, good = frames.within((frames.size - size) // 2, size.tolist()).load()
        if not good.any():
            return screening
        close = screen(self._greyed(pixels), good)
        blurred = {frame: reason for frame, reason in close.left_out.items() if reason == "blurred"}
        return replace(screening, left_out=blurred | screening.left_out, sharpness=close.sharpness)

    @property
    def kept(self) -> list[int]:
        return [frame for frame in range(len(self.good)) if frame not in self.left_out]

    def registered(self) -> Layout:
        """Align the frames to the first of them that most others match."""
        kept, count = self.kept, len(self.good)
        pyramid = Pyramid(*((array if len(kept) == count else array[kept]) for array in (self._grey, self.good)))
        hubs = list(dict.fromkeys([*self._candidates, *kept]))[:_REFERENCES_TRIED]
        hub, registration = hubs[0], pyramid.register(kept.index(hubs[0]))
        # If the others match the first poorly, it may be the one at fault, or under a cloud: align to another instead.
        for tried, other in enumerate(hubs[1:] if len(kept) > 2 else []):
            if 2 * registration.matched.sum() > len(kept) and (registration.usual > _CLEAR or tried):
                break
            attempt = pyramid.register(kept.index(other))
            if (
                attempt.matched.sum() > registration.matched.sum() + 1
                or 1 - attempt.usual < (1 - registration.usual) / 2
            ):
                hub, registration = other, attempt
        matched = [kept[index] for index in np.flatnonzero(registration.matched)]
        reference = next((frame for frame in self._candidates if frame in matched), hub)
        if reference not in self._candidates:  # the one that the caller named matches nothing
            reference, registration = self.first, pyramid.register(kept.index(self.first))

        still = Alignment.of(shift(np.zeros((count, 2))))
        if registration.usual < _CHANCE and is_featureless(self._grey[reference], self.good[reference]):
            return Layout(self.first, self.left_out, Alignment.of(still.motion, self._channels), True)
        found = still.with_frames(kept, registration.alignment.anchored(kept.index(reference), still.motion[0]))
        for twin, original in self._twins.items():
            source, copy = (twin, original) if twin == reference else (original, twin)
            found = found.with_frames([copy], found[[source]])
        unmatched = {kept[index]: "unmatched" for index in np.flatnonzero(~registration.matched)}
        # In the frames' own units; an offset that is not along the grey axis is left for the solver to find.
        offset = np.outer(self._basis.level, 1 - found.gain) + self._basis.unit * np.outer(
            self._basis.axes[0], found.offset
        )
        motion = compose(zoom(self.factor), found.motion, invert(zoom(self.factor)))
        return Layout(reference, self.left_out | unmatched, Alignment(motion, found.gain, offset))


def _overview(frames: Frames, factor: int) -> tuple[Array, Array]:
    device = frames.reader.device
    means, any_good = frames.binned(factor)
    return observed(device.asarray(means), device.asarray(any_good, bool))
