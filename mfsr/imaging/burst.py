"""From a pile of frames to a burst: which to use, which is the reference, and how the others lie on it."""

import math
from dataclasses import dataclass

import numpy as np

from ..kernels.device import Array
from .alignment import Alignment
from .basis import Basis
from .motion import shift
from .registration import Pyramid, Registration
from .screening import screen
from .spikes import despiked

_REFERENCES_TRIED = 3
_CHANCE = 0.7  # small frames of pure noise can correlate this well


@dataclass(frozen=True)
class Layout:
    """`alignment` has all the frames; the brightness of each is in the units of the frames."""

    reference: int
    left_out: dict[int, str]
    alignment: Alignment
    featureless: bool = False


class Burst:
    """Frames, (C, P, h, w), with their `good` pixels, screened. `sharpest` is the share of them to keep."""

    def __init__(self, frames: Array, good: Array, reference: int | None = None, sharpest: float | None = None) -> None:
        self._basis = Basis(frames, good)
        self._frames, self._grey, self._good = frames, despiked(self._basis.into(frames, 1)[0]), good
        screening = screen(self._grey, good)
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

    @property
    def kept(self) -> list[int]:
        return [frame for frame in range(len(self._good)) if frame not in self.left_out]

    def registered(self) -> Layout:
        """Align the frames to the first of them that most others match."""
        kept, count = self.kept, len(self._good)
        pyramid = Pyramid(*((array if len(kept) == count else array[kept]) for array in (self._grey, self._good)))
        attempts: list[tuple[int, Registration]] = []
        for reference in self._candidates:
            attempts.append((reference, pyramid.register(kept.index(reference))))
            if 2 * attempts[-1][1].matched.sum() > len(kept):
                break
        reference, registration = max(attempts, key=lambda attempt: attempt[1].matched.sum())

        still = Alignment.of(shift(np.zeros((count, 2))))
        if registration.usual < _CHANCE and pyramid.is_featureless(kept.index(reference)):
            return Layout(self.first, self.left_out, Alignment.of(still.motion, len(self._frames)), True)
        found = still.with_frames(kept, registration.alignment)
        for twin, original in self._twins.items():
            source, copy = (twin, original) if twin == reference else (original, twin)
            found = found.with_frames([copy], found[[source]])
        unmatched = {kept[index]: "unmatched" for index in np.flatnonzero(~registration.matched)}
        # In the frames' own units; an offset that is not along the grey axis is left for the solver to find.
        offset = np.outer(self._basis.level, 1 - found.gain) + self._basis.unit * np.outer(
            self._basis.axes[0], found.offset
        )
        return Layout(reference, self.left_out | unmatched, Alignment(found.motion, found.gain, offset, found.kind))
