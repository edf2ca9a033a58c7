"""``mfsr reconstruct``"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from . import options
from .cluster import connected
from .console import describe_frames, progress_bar


def reconstruct(
    inputs: options.Inputs,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="A .png, .tif, .fits, .npy or .h5 file.")],
    scale: options.Scale = None,
    method: options.Method = "auto",
    rig: options.Rig = None,
    model: options.Model = None,
    data_range: options.DataRange = None,
    psf: options.Psf = None,
    noise: options.Noise = None,
    motion: Annotated[
        Path | None, Option(metavar="FILE", help="A motion file, taken as exact. Else estimated.")
    ] = None,
    save_motion: Annotated[Path | None, Option(metavar="FILE", help="Also write the motion, as JSON.")] = None,
    masks: options.Masks = None,
    std: Annotated[
        Path | None, Option(metavar="FILE", help="Also write each pixel's standard deviation, as float32.")
    ] = None,
    dtype: options.Dtype = None,
    reference: options.Reference = None,
    region: options.Region = None,
    frames: options.FrameRange = None,
    sharpest: options.Sharpest = None,
    layout: options.Layout = None,
    device: options.Device = "auto",
    memory: options.Memory = 2.0,
    cluster: options.Cluster = None,
    workers: options.Workers = None,
) -> None:
    """Make one sharper image from several frames of a scene."""
    import mfsr
    from mfsr import io

    source = io.open_frames(inputs, layout)
    mask = io.open_frames(masks) if masks else None
    matrices, scale = _motion_and_scale(motion, scale)
    stored = io.stored_dtype(output, dtype or source.dtype)
    given = [*source.paths, *(mask.paths if mask else ()), *options.existing_files(motion, rig, model)]
    io.check_outputs(filter(None, [output, std, save_motion]), given)

    with connected(cluster, workers) as client, progress_bar("reading") as progress:
        report = mfsr.reconstruct_to_file(
            source,
            output,
            std=std,
            dtype=stored,
            scale=scale,
            method=method,
            motion=matrices,
            psf=psf,
            rig=rig,
            model=model,
            data_range=data_range,
            mask=mask,
            noise=noise,
            device=device,
            reference=reference,
            region=region,
            frame_range=frames,
            sharpest=sharpest,
            memory=memory,
            cluster=client,
            progress=progress,
        )

    rows, cols = report.shape[:2]
    lines = [describe_frames(source), report.summary(), f"Wrote {output}: {rows} rows x {cols} columns, {stored}"]
    if report.saturated:
        lines.append(
            f"Saturated {report.saturated} of {rows * cols} pixels at the limits of {stored}; "
            "--dtype float32 keeps them, in any format but PNG"
        )
    if std:
        lines.append(f"Wrote {std}: standard deviations, float32")
    if save_motion:
        io.save_motion(save_motion, report.motion, report.scale)
        lines.append(f"Wrote {save_motion}: motion")
    typer.echo("\n".join(lines))


def _motion_and_scale(path: Path | None, scale: int | None) -> tuple[Any, int | None]:
    from mfsr.io import load_motion

    if path is None:
        return None, scale
    matrices, saved_scale = load_motion(path)
    if scale not in (None, saved_scale):
        raise ValueError(f"{path}: this motion is for scale {saved_scale}, not {scale}; leave out --scale")
    return matrices, saved_scale
