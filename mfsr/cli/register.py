"""``mfsr register``"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from .console import describe_frames, progress_bar
from .options import Device, Inputs, Layout, Masks, Reference


def register(
    inputs: Inputs,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="The motion file to write, as JSON.")
    ] = None,
    scale: Annotated[int, Option(metavar="N", help="The scale of the reconstruction that will use it.")] = 2,
    masks: Masks = None,
    reference: Reference = None,
    layout: Layout = None,
    device: Device = "auto",
) -> None:
    """Measure how the frames move."""
    import numpy as np

    import mfsr
    from mfsr import io

    from ..imaging.motion import coarsened

    source = io.open_frames(inputs, layout)
    mask = io.open_frames(masks) if masks else None
    io.check_outputs([output] if output else [], [*source.paths, *(mask.paths if mask else ())])
    with progress_bar("registering"):
        motion = mfsr.register(source, scale, mask=mask, reference=reference, device=device)

    if output:
        io.save_motion(output, motion, scale)
    centre = (np.array(source.shape[1:3]) - 1) / 2
    shifts = coarsened(motion, scale) @ [*centre, 1] - centre
    angles = np.degrees(np.arctan2(motion[:, 1, 0] - motion[:, 0, 1], motion[:, 0, 0] + motion[:, 1, 1]))
    typer.echo(describe_frames(source))
    typer.echo("Where each frame's centre looks, in frame pixels from the reference's:")
    typer.echo(f"{'frame':>6}{'down':>10}{'right':>10}{'degrees':>10}")
    for frame, ((down, right), angle) in enumerate(zip(shifts, angles, strict=True)):
        typer.echo(f"{frame:6}{down:z10.3f}{right:z10.3f}{angle:z10.3f}")
    if output:
        typer.echo(f"Wrote {output}: motion for scale {scale}")
