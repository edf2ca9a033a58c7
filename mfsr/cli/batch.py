"""``mfsr batch``"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from . import options
from .cluster import connected
from .console import progress_bar


def batch(
    items: Annotated[
        list[str], typer.Argument(metavar="ITEM", help="Bursts or scans: each a stack, a video or a folder of frames.")
    ],
    folder: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder for the results.")],
    suffix: Annotated[str, Option("--format", metavar="NAME", help="png, tif, fits, npy or h5.")] = "tif",
    scale: options.Scale = None,
    method: options.Method = "auto",
    rig: options.Rig = None,
    model: options.Model = None,
    data_range: options.DataRange = None,
    psf: options.Psf = None,
    noise: options.Noise = None,
    dtype: options.Dtype = None,
    region: options.Region = None,
    frames: options.FrameRange = None,
    sharpest: options.Sharpest = None,
    layout: options.Layout = None,
    device: options.Device = "auto",
    memory: options.Memory = 2.0,
    cluster: options.Cluster = None,
    workers: options.Workers = None,
) -> None:
    """Reconstruct many bursts or scans, each to its own file. What is already done is skipped."""
    import mfsr

    from ..io.paths import matches

    with connected(cluster, workers) as client, progress_bar("starting") as progress:
        outcomes = mfsr.reconstruct_batch(
            [match for item in items for match in matches(item)],
            folder,
            suffix,
            scale=scale,
            method=method,
            rig=rig,
            model=model,
            data_range=data_range,
            psf=psf,
            noise=noise,
            dtype=dtype,
            region=region,
            frame_range=frames,
            sharpest=sharpest,
            layout=layout,
            device=device,
            memory=memory,
            cluster=client,
            progress=progress,
        )
    written, failed = [each for each in outcomes if each.report], [each for each in outcomes if each.error]
    skipped = len(outcomes) - len(written) - len(failed)
    typer.echo(f"Wrote {len(written)} to {folder}; skipped {skipped} already there; {len(failed)} failed")
    for each in written:
        if each.report and each.report.saturated:
            typer.echo(f"Saturated {each.report.saturated} pixels of {each.output}; --dtype float32 keeps them")
    for each in failed:
        typer.echo(f"Failed {each.item}: {each.error}", err=True)
    if failed:
        raise typer.Exit(1)
