"""From the caller's frames to a problem with a known geometry: a burst is registered, and a scan is laid out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .imaging.alignment import FIXED, KINDS
from .imaging.burst import Burst
from .imaging.grid import Grid
from .imaging.linescan import prepare_scan
from .imaging.linescan.scan import lines_of
from .imaging.model import ImagingModel
from .imaging.motion import as_motion, compose, diversity, scale_of, zoom
from .methods.problem import Problem
from .methods.psf_width import estimate_psf_width
from .selection import Selection, checked_scale

_LEAST_DIVERSITY = 0.1


@dataclass(frozen=True)
class Plan:
    """A `problem` made of the input's frames `kept`, and the motion of all the input's frames."""

    problem: Problem
    kept: list[int]
    motion: np.ndarray
    left_out: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def plan_burst(
    chosen: Selection,
    scale: int | None,
    motion: Any,
    psf: Any,
    shape: tuple[int, int] | None,
    noise: float | None,
    reference: int | None,
    sharpest: float | None,
) -> Plan:
    frames, good, numbers = chosen.frames, chosen.good, chosen.numbers
    if given := motion is not None:
        motion = as_motion(motion, chosen.count)
        if scale not in (None, implied := checked_scale(scale_of(motion))):
            raise ValueError(f"motion is for scale {implied}, not {scale}")
        scale = implied
    scale = scale or 2
    burst = Burst(frames, good, chosen.place_of(reference), sharpest)
    if given:
        first, left_out, refine = burst.first, burst.left_out, FIXED
    else:
        layout = burst.registered()
        first, left_out, frames = layout.reference, layout.left_out, layout.alignment.levelled(frames)
        refine = FIXED if layout.featureless else KINDS
        motion = np.tile(zoom(scale), (chosen.count, 1, 1))
        motion[numbers] = compose(zoom(scale), layout.alignment.motion)

    places = [place for place in range(len(numbers)) if place not in left_out]
    if left_out:
        frames, good = frames[:, places], good[places]
    kept = [numbers[place] for place in places]
    model = ImagingModel(motion[kept], good.shape[1:], shape=shape, scale=scale)
    if not Grid(model).keep(good).any():
        raise ValueError(f"motion puts every good pixel of the frames outside the output of shape {model.shape}")
    model = model.replace(psf=psf or estimate_psf_width(model, frames, good, places.index(first)))
    notes = []
    if scale > 1 and diversity(model.motion, model.shape) < _LEAST_DIVERSITY:
        why = "One frame has no" if len(kept) == 1 else "The frames show almost no"
        notes.append(f"{why} sub-pixel motion, so the result is denoised and deblurred but has little new detail")
    reasons = dict.fromkeys(set(range(chosen.count)) - set(numbers), "outside the range")
    reasons |= {numbers[place]: reason for place, reason in left_out.items()}
    problem = Problem(model, frames, good, places.index(first), refine if len(kept) > 1 else FIXED, noise)
    return Plan(problem, kept, motion, reasons, notes)


def plan_scan(chosen: Selection, rig: Any, scale: int | None, psf: Any, noise: float | None) -> Plan:
    scan = prepare_scan(rig, chosen.frames, scale)
    good = lines_of(rig, chosen.good[None])[0]
    model = ImagingModel(
        scan.motion,
        good.shape[1:],
        psf or scan.psf,
        scan.shape,
        scale=scan.scale,
        blur_after_sampling=scan.blur_after_sampling,
    )
    return Plan(
        Problem(model, scan.frames, good, 0, FIXED, noise, scan.drift),
        list(range(rig.lines)),
        scan.motion.copy(),
        notes=scan.notes,
    )
