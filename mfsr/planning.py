"""From the caller's frames to a problem with a known geometry, and a method for it.

A burst is registered, and a scan is laid out. All of it is found once, in bounded memory, and shared by the tiles.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np

from .imaging.alignment import FIXED, KINDS
from .imaging.budget import Budget, check_shape
from .imaging.burst import Burst
from .imaging.frames import Frames, Plane
from .imaging.grid import Grid
from .imaging.linescan import prepare_scan
from .imaging.model import ANY_SIZE, ImagingModel
from .imaging.motion import as_motion, compose, diversity, scale_of, zoom
from .imaging.tiles import part_of
from .io.levels import white_level
from .kernels.arguments import plane_shape
from .methods.learned import as_network, best_shipped, check_suits
from .methods.problem import Method, Problem
from .methods.psf_width import estimate_psf_width, most_detailed, nearest_frames
from .methods.tiled import NO_ROOM
from .methods.unrolled import BurstNetwork
from .methods.vb import WEIGHTINGS
from .options import Options
from .selection import Selection, checked_scale

T = TypeVar("T")

_LEAST_DIVERSITY = 0.1
_LEAST_MEMORY = 0.001  # GB


@dataclass(frozen=True)
class Plan:
    """A `problem` made of the input's frames `kept`, and the motion of all the input's frames."""

    problem: Problem
    kept: list[int]
    motion: np.ndarray
    left_out: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def planned_output(chosen: Selection, options: Options) -> tuple[int, tuple[int, int]]:
    """The scale and the output's (rows, cols), from the headers alone. A scan's speed may yet change its length."""
    rows, cols = plane_shape("a frame", chosen.stored.shape[2:])
    scale = options.scale
    if options.rig is not None:
        scale, shape = scale or options.rig.scale, options.rig.geometry((rows, cols), scale)[1]
    else:
        if options.motion is not None:
            scale = checked_scale(scale_of(as_motion(options.motion, len(chosen.source))))
            if options.scale not in (None, scale):
                raise ValueError(f"motion is for scale {scale}, not {options.scale}")
        scale = scale or 2
        shape = (scale * rows, scale * cols) if options.shape is None else plane_shape("shape", options.shape, ANY_SIZE)
    check_shape(shape)
    return scale, shape


def plan_burst(chosen: Selection, options: Options, scale: int) -> Plan:
    return within_memory(partial(_plan_burst, chosen, options, scale), options.memory)


def within_memory(step: Callable[[Budget], T], gigabytes: float) -> T:
    """The result of `step` with that much working memory, or with less where the device runs out."""
    while True:
        try:
            return step(Budget(gigabytes))
        except MemoryError as error:
            if (gigabytes := gigabytes / 4) < _LEAST_MEMORY:
                raise MemoryError(f"{NO_ROOM} ({error})") from error


def _plan_burst(chosen: Selection, options: Options, scale: int, budget: Budget) -> Plan:
    numbers, count = chosen.numbers, len(chosen.source)
    frames = chosen.frames(budget)
    burst = Burst(frames, budget, chosen.place_of(options.reference), options.sharpest)
    refine: tuple[str, ...]
    if options.motion is not None:
        motion, first, left_out, refine = as_motion(options.motion), burst.first, burst.left_out, FIXED
    else:
        layout = burst.registered()
        first, left_out, frames = layout.reference, layout.left_out, replace(frames, brightness=layout.alignment)
        refine = FIXED if layout.featureless else KINDS
        motion = np.tile(zoom(scale), (count, 1, 1))
        motion[numbers] = compose(zoom(scale), layout.alignment.motion)

    places = [place for place in range(len(numbers)) if place not in left_out]
    frames, kept, reference = frames.chosen(places), [numbers[place] for place in places], places.index(first)
    model = ImagingModel(motion[kept], frames.size, shape=options.shape, scale=scale)
    grid, good = Grid(model), burst.good[places] if left_out else burst.good
    if not grid.keep(good, compose(grid.model.motion, zoom(burst.factor))).any():
        raise ValueError(f"motion puts every good pixel of the frames outside the output of shape {model.shape}")
    model = model.replace(psf=options.psf or _psf_width(model, frames, reference))
    notes = []
    if scale > 1 and diversity(model.motion, model.shape) < _LEAST_DIVERSITY:
        why = "One frame has no" if len(kept) == 1 else "The frames show almost no"
        notes.append(f"{why} sub-pixel motion, so the result is denoised and deblurred but has little new detail")
    reasons = dict.fromkeys(set(range(count)) - set(numbers), "outside the range")
    reasons |= {numbers[place]: reason for place, reason in left_out.items()}
    problem = Problem(model, frames, reference, refine if len(kept) > 1 else FIXED, options.noise, budget=budget)
    return Plan(problem, kept, motion, reasons, notes)


def _psf_width(model: ImagingModel, frames: Frames, reference: int) -> float:
    """Of frames that are not held, only the part that the estimate would choose to look at is read."""
    if not frames.held:
        near, one = nearest_frames(len(model.motion), reference), frames.chosen([reference])
        window = most_detailed(model.replace(motion=model.motion[near]), Plane(one, good=False), Plane(one, good=True))
        tile = part_of(model.replace(motion=model.motion[near]), window)
        model, frames, reference = tile.model, frames.chosen(near).within(tile.starts, tile.model.frame_shape), 0
    return estimate_psf_width(model, *frames.load(), reference)


def plan_scan(frames: Frames, options: Options, refine: bool = True) -> Plan:
    scan = prepare_scan(options.rig, frames, options.scale, refine)
    model = ImagingModel(
        scan.motion,
        frames.size,
        options.psf or scan.psf,
        scan.shape,
        scale=scan.scale,
        blur_after_sampling=scan.blur_after_sampling,
    )
    problem = Problem(model, frames, 0, FIXED, options.noise, scan.drift, Budget(options.memory))
    return Plan(problem, list(range(len(scan.motion))), scan.motion.copy(), notes=scan.notes)


def choose_method(plan: Plan, options: Options, dtype: np.dtype) -> tuple[Plan, Method]:
    """The method that was asked for or suits best, and the plan with the noise, if that method needs it."""
    name, problem, channels = options.method, plan.problem, plan.problem.frames.shape[0]
    free = name == "auto" and options.model is None
    psf_estimated = options.psf is None and options.rig is None
    method = Method("vb" if name == "auto" else name, options.uncertainty, psf_estimated=psf_estimated)
    if name not in ("auto", "learned"):
        return (plan if name in WEIGHTINGS else _with_noise(plan)), method

    if options.model is None:
        network = best_shipped(problem.model, channels, options.rig is not None, not psf_estimated)
    else:
        network = as_network(options.model)
    learned = replace(method, name="learned", network=network, only_if_best=free)
    chosen, note = plan, f"Model {network.name}"
    if not isinstance(network, BurstNetwork):
        chosen, extremes = _with_noise(plan), problem.frames.extremes()
        white = white_level(np.array(extremes), options.data_range, dtype)
        learned, note = replace(learned, data_range=white, extremes=extremes), f"{note}, with white at {white:g}"
    try:
        check_suits(network, problem.model, channels, chosen.problem.noise, learned.data_range, only_if_best=free)
    except ValueError as error:
        if not free:
            raise
        return replace(plan, notes=[*plan.notes, f"No trained model was used: {error}"]), method
    return replace(chosen, notes=[*plan.notes, note]), learned


def _with_noise(plan: Plan) -> Plan:
    problem = plan.problem
    noise = within_memory(lambda budget: replace(problem, budget=budget).sampled_noise(), problem.budget.gigabytes)
    return replace(plan, problem=replace(problem, noise=noise))
