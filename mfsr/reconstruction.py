"""Frames in, image out: estimate what was not given, choose a method, and solve."""

import math
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import io
from .imaging.budget import DEFAULT_MEMORY, Budget
from .imaging.burst import Burst
from .imaging.motion import compose, zoom
from .io.room import check_memory
from .job import Job
from .options import Options
from .result import Report, Result
from .selection import checked_scale, select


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
    memory: float = DEFAULT_MEMORY,
    cluster: Any = None,
) -> Result:
    """Make one sharper image from several frames of a scene. Whatever is not given is estimated.

    Parameters
    ----------
    frames
        An array, (P, h, w) or (P, h, w, 3); a list of arrays; or paths, as for `read_frames`.
    scale
        Output pixels to a frame pixel, from 1 to 8: by default the rig's or the motion's, else 2.
    method
        "auto" is a trained model where one suits the input, else "vb". The others are "learned", "tv", "tgv",
        "average", "sar", "alg1", "alg2", "mmtv" and "nsmap".
    motion, shape
        (P, 2, 3), taken as exact: matrix k maps frame k's (row, col, 1) to the output pixel that it looks at. With it,
        the output's (rows, cols).
    psf
        A Gaussian's sigma in frame pixels, its (row, col), a 2-D kernel on the output grid, or a PSF object.
    rig
        A `LineScanRig`, a preset's name or a rig file. It supplies the motion, the PSF and the shape.
    model, data_range
        A trained model's name or file, and the value of white for a line-scan model.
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
    memory
        The working memory to stay within, in GB, beside the result. Frames that do not fit are read in windows.
    cluster
        A `dask.distributed.Client`, whose workers then solve the tiles.
    """
    options = {name: value for name, value in locals().items() if name != "frames"}
    job = Job(frames, Options(**options))
    size = math.prod(job.shape) * 4 * (1 + uncertainty)
    check_memory(size, f"a result of shape {job.shape}", "use reconstruct_to_file, a region or a smaller scale")
    job.plan()
    layers: dict[str, Any] = {}
    top = 0
    for band in job.bands(valid=True):
        for name, rows in band.items():
            if not top:
                layers[name] = np.empty((job.shape[0], *rows.shape[1:]), rows.dtype)
            layers[name][top : top + len(rows)] = rows
        top += len(rows)
    return Result(**vars(job.report()), **layers)


def reconstruct_to_file(
    frames: Any,
    output: str | os.PathLike[str],
    *,
    std: str | os.PathLike[str] | None = None,
    dtype: DTypeLike | None = None,
    **options: Any,
) -> Report:
    """`reconstruct`, with its `options`, into a file. The image is written as it is finished, and is never held whole.

    Parameters
    ----------
    output
        A .h5, .npy or .tif file; or a .png or .fits file, which is held until the end. It appears only once whole.
    std
        A file for each pixel's standard deviation, as float32.
    dtype
        The output's type, if not the frames' own. Values are never rescaled.
    """
    if options.pop("uncertainty", False) and std is None:
        raise ValueError("uncertainty needs std, the file to write it to")
    job = Job(frames, asked := Options(**options, uncertainty=std is not None))
    files = {"image": (Path(output), job.source.dtype if dtype is None else dtype)}
    files |= {} if std is None else {"std": (Path(std), np.float32)}
    for path, kind in files.values():
        io.check_room(path, job.shape, kind)
    io.check_outputs([path for path, _ in files.values()], [*job.source.paths, *getattr(asked.mask, "paths", ())])
    job.plan()
    given = None if asked.rig is None and asked.motion is None else job.motion
    metadata = io.output_metadata(job.source, job.scale, job.reference, asked.region, given)
    with ExitStack() as stack:
        append = {
            name: stack.enter_context(
                io.image_writer(path, job.shape, kind, metadata if name == "image" else metadata.without_colour())
            )
            for name, (path, kind) in files.items()
        }
        saturated = sum(append[name](rows) for band in job.bands() for name, rows in band.items())
    return replace(job.report(), saturated=saturated)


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
    chosen = select(frames, device, mask, layout)
    burst = Burst(chosen.frames(Budget()), Budget(), chosen.place_of(reference))
    return compose(zoom(scale), burst.registered().alignment.motion)
