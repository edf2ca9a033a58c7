"""Frames in, image out: estimate what was not given, choose a method, and solve."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .imaging.burst import Burst
from .imaging.grid import coverage
from .imaging.linescan import as_rig
from .imaging.motion import compose, zoom
from .imaging.psf import as_psf
from .kernels.device import Array, select_device, to_host
from .methods.learned import choose_model, infer_data_range
from .methods.problem import METHODS, Method
from .methods.vb import WEIGHTINGS
from .planning import plan_burst, plan_scan
from .result import Result
from .selection import checked_number, checked_scale, select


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
    if rig is None:
        plan = plan_burst(chosen, scale, motion, psf, shape, noise, reference, sharpest)
    else:
        plan = plan_scan(chosen, rig, scale, psf, noise)
    problem, notes = plan.problem, list(plan.notes)
    wants_network = method == "learned" or model is not None or (method == "auto" and rig is not None)
    solver = Method("vb" if method == "auto" else method, uncertainty)
    if wants_network or solver.name not in WEIGHTINGS:
        problem = replace(problem, noise=problem.sampled_noise())
    if wants_network:
        white = data_range or infer_data_range(problem.frames, chosen.dtype)
        free = method == "auto" and model is None
        try:
            network = choose_model(model, problem.model, len(problem.frames), problem.noise, white, only_if_best=free)
        except ValueError as error:
            if not free:
                raise
            notes.append(f"No trained model was used: {error}")
            problem = plan.problem
        else:
            solver = Method("learned", uncertainty, network, white)
            notes.append(f"Model {network.name}, with white at {white:g}")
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
        notes=notes,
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


def _colour_last(image: Array) -> np.ndarray:
    planes = to_host(image)
    return np.ascontiguousarray(planes[0] if len(planes) == 1 else np.moveaxis(planes, 0, -1))
