"""Frames in, image out: estimate what was not given, choose a method, and solve."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .imaging.alignment import FIXED, KINDS
from .imaging.burst import Burst
from .imaging.grid import coverage
from .imaging.linescan import as_rig, prepare_scan
from .imaging.model import ImagingModel
from .imaging.motion import as_motion, compose, diversity, scale_of, zoom
from .imaging.psf import as_psf
from .kernels.device import Array, select_device, to_host
from .methods.problem import METHODS, Method, Problem
from .result import Result
from .selection import Selection, checked_number, checked_scale, select

_LEAST_DIVERSITY = 0.1


def reconstruct(
    frames: Any,
    scale: int | None = None,
    method: str = "auto",
    motion: Any = None,
    psf: Any = None,
    shape: tuple[int, int] | None = None,
    rig: Any = None,
    model: Any = None,
    mask: Any = None,
    noise: float | None = None,
    data_range: float | None = None,
    uncertainty: bool = False,
    device: str = "auto",
    *,
    reference: int | None = None,
    region: tuple[int, int, int, int] | None = None,
    frame_range: slice | None = None,
    sharpest: float | None = None,
    layout: str | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> Result:
    """Make one sharper image from several frames of a scene. Whatever is not given is estimated.

    Parameters
    ----------
    frames
        An array, (P, h, w) or (P, h, w, 3); a list of arrays; or paths, as for `read_frames`.
    scale
        Output pixels to a frame pixel, from 1 to 8: by default the rig's or the motion's, else 2.
    method
        "auto" is the trained model where one fits the rig, else "vb". The others are "learned", "tv", "tgv",
        "average", "sar", "alg1", "alg2", "mmtv" and "nsmap".
    motion, shape
        (P, 2, 3), taken as exact: matrix k maps frame k's (row, col, 1) to the output pixel that it looks at. With it,
        the output's (rows, cols).
    psf
        A Gaussian's sigma in frame pixels, its (row, col), a 2-D kernel on the output grid, or a PSF object.
    rig
        A `LineScanRig`, a preset's name or a rig file. It supplies the motion, the PSF and the shape.
    model, data_range
        A trained model's name or file, and the value of white for it.
    mask
        (P, h, w), True where a pixel is good. NaN, infinity and transparent pixels are missing in any case.
    noise
        Its standard deviation, in the frames' units.
    uncertainty
        Also give each pixel's standard deviation.
    device
        "cpu" or "cuda"; "auto" is the GPU where one works.
    reference
        The frame whose grid and brightness the result has: by default the first usable one.
    region, frame_range, sharpest
        Use only this (top, left, height, width) of the frames, this slice of them, or this share of the sharpest.
    layout
        The stored axes, where they are ambiguous: see `read_frames`.
    progress
        Called with the name of a stage, and how far along it is, from 0 to 1.
    """
    if method not in ("auto", *METHODS):
        raise ValueError(f"method must be one of auto, {', '.join(METHODS)}, not {method!r}")
    if model is not None and method not in ("auto", "learned"):
        raise ValueError(f"model is for the method 'learned', not for {method!r}")
    scale, psf = None if scale is None else checked_scale(scale), None if psf is None else as_psf(psf)
    noise, sharpest = checked_number("noise", noise, 0), checked_number("sharpest", sharpest, 0, 1, above=True)
    data_range = checked_number("data_range", data_range, 0, above=True)
    if rig is not None:
        rig = as_rig(rig)
        given = {
            "motion": motion,
            "shape": shape,
            "reference": reference,
            "frame_range": frame_range,
            "sharpest": sharpest,
        }
        if clashes := [name for name, value in given.items() if value is not None]:
            raise ValueError(f"{clashes[0]} cannot be used with rig, which sets the frames' geometry itself")
    elif shape is not None and motion is None:
        raise ValueError("shape needs motion: without it the output is `scale` times the frames' size")
    report, where = progress or (lambda stage, fraction: None), select_device(device)

    chosen = select(frames, where, mask, layout, region, frame_range)
    report("aligning", 0)
    plan = (
        _plan_burst(chosen, scale, motion, psf, shape, noise, reference, sharpest)
        if rig is None
        else _plan_scan(chosen, rig, scale, psf, noise)
    )
    problem, solver = plan.problem, Method("vb" if method == "auto" else method, uncertainty)
    estimate = solver.solve(problem, lambda fraction: report("solving", fraction))

    kept = np.array(plan.kept)
    plan.motion[kept] = estimate.motion
    left_out = plan.left_out | dict.fromkeys(kept[~estimate.used].tolist(), "fits poorly")
    return Result(
        image=_colour_last(estimate.image),
        std=_colour_last(estimate.std) if uncertainty else None,
        motion=plan.motion,
        psf=problem.model.psf.value,
        noise=estimate.noise,
        used=np.isin(np.arange(len(plan.motion)), kept[estimate.used]),
        valid=to_host(coverage(problem.model.replace(motion=estimate.motion), problem.good, estimate.used)),
        method=solver.name,
        device=where.description,
        reference=plan.kept[problem.reference],
        contributing=float(estimate.agreement.sum()),
        left_out=dict(sorted(left_out.items())),
        notes=plan.notes,
    )


def register(
    frames: Any,
    scale: int = 2,
    *,
    mask: Any = None,
    reference: int | None = None,
    device: str = "auto",
    layout: str | None = None,
) -> np.ndarray:
    """The motion, (P, 2, 3), of each frame onto the reference frame's grid made `scale` times as fine.

    The arguments are those of `reconstruct`, which goes on to refine this motion against its result.
    """
    scale = checked_scale(scale)
    chosen = select(frames, select_device(device), mask, layout)
    return compose(
        zoom(scale), Burst(chosen.frames, chosen.good, chosen.place_of(reference)).registered().alignment.motion
    )


@dataclass(frozen=True)
class _Plan:
    """A `problem` made of the input's frames `kept`, and the motion of all the input's frames."""

    problem: Problem
    kept: list[int]
    motion: np.ndarray
    left_out: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def _plan_burst(
    chosen: Selection,
    scale: int | None,
    motion: Any,
    psf: Any,
    shape: tuple[int, int] | None,
    noise: float | None,
    reference: int | None,
    sharpest: float | None,
) -> _Plan:
    frames, good, numbers = chosen.frames, chosen.good, chosen.numbers
    if given := motion is not None:
        motion = as_motion(motion, chosen.count)
        if scale not in (None, implied := checked_scale(scale_of(motion))):
            raise ValueError(f"motion is for scale {implied}, not {scale}")
        scale = implied
    scale = scale or 2
    burst = Burst(frames, good, chosen.place_of(reference), sharpest)
    if given:
        first, left_out = burst.first, burst.left_out
    else:
        layout = burst.registered()
        first, left_out, frames = layout.reference, layout.left_out, layout.alignment.levelled(frames)
        motion = np.tile(zoom(scale), (chosen.count, 1, 1))
        motion[numbers] = compose(zoom(scale), layout.alignment.motion)

    places = [place for place in range(len(numbers)) if place not in left_out]
    if left_out:
        frames, good = frames[:, places], good[places]
    kept = [numbers[place] for place in places]
    model = ImagingModel(
        motion[kept], good.shape[1:], burst.psf_width(scale) if psf is None else psf, shape, scale=scale
    )
    notes = []
    if scale > 1 and diversity(model.motion, model.shape) < _LEAST_DIVERSITY:
        why = "One frame has no" if len(kept) == 1 else "The frames show almost no"
        notes.append(f"{why} sub-pixel motion, so the result is denoised and deblurred but has little new detail")
    reasons = dict.fromkeys(set(range(chosen.count)) - set(numbers), "outside the range")
    reasons |= {numbers[place]: reason for place, reason in left_out.items()}
    problem = Problem(model, frames, good, places.index(first), FIXED if given or len(kept) == 1 else KINDS, noise)
    return _Plan(problem, kept, motion, reasons, notes)


def _plan_scan(chosen: Selection, rig: Any, scale: int | None, psf: Any, noise: float | None) -> _Plan:
    scan = prepare_scan(rig, chosen.frames, scale)
    good = (
        chosen.good.reshape(-1, rig.lines, chosen.good.shape[-1]).swapaxes(0, 1).copy()
        if chosen.count == 1
        else chosen.good
    )
    model = ImagingModel(
        scan.motion,
        good.shape[1:],
        psf or scan.psf,
        scan.shape,
        scale=scan.scale,
        blur_after_sampling=scan.blur_after_sampling,
    )
    return _Plan(
        Problem(model, scan.frames, good, 0, FIXED, noise, scan.drift),
        list(range(rig.lines)),
        scan.motion.copy(),
        notes=scan.notes,
    )


def _colour_last(image: Array) -> np.ndarray:
    planes = to_host(image)
    return np.ascontiguousarray(planes[0] if len(planes) == 1 else np.moveaxis(planes, 0, -1))
