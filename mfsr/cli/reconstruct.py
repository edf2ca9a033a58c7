"""``mfsr reconstruct``"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from .console import describe_frames, progress_bar
from .options import (
    DataRange,
    Device,
    Inputs,
    Layout,
    Masks,
    Reference,
    existing_files,
    parse_frames,
    parse_psf,
    parse_region,
)


def reconstruct(
    inputs: Inputs,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="A .png, .tif, .fits, .npy or .h5 file.")],
    scale: Annotated[int | None, Option(metavar="N", help="How many times finer the output is.  [default: 2]")] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="auto, vb, learned, tv, tgv, average, sar, alg1, alg2, mmtv or nsmap.")
    ] = "auto",
    rig: Annotated[
        str | None, Option(metavar="NAME|FILE", help="The line-scan camera: tilt-1.75, tilt-1.15 or a rig file.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME|FILE", help="A trained model: linescan-a, -b, -c or a model file.")
    ] = None,
    data_range: DataRange = None,
    psf: Annotated[
        Any, Option(parser=parse_psf, metavar="S|ROW,COL", help="The blur's sigma in frame pixels. Else estimated.")
    ] = None,
    noise: Annotated[
        float | None, Option(metavar="S", help="The noise's sigma in the frames' units. Else estimated.")
    ] = None,
    motion: Annotated[
        Path | None, Option(metavar="FILE", help="A motion file, taken as exact. Else estimated.")
    ] = None,
    save_motion: Annotated[Path | None, Option(metavar="FILE", help="Also write the motion, as JSON.")] = None,
    masks: Masks = None,
    std: Annotated[
        Path | None, Option(metavar="FILE", help="Also write each pixel's standard deviation, as float32.")
    ] = None,
    dtype: Annotated[
        Literal["uint8", "uint16", "float32"] | None,
        Option(help="The output's type, if not the frames' own. Values are never rescaled."),
    ] = None,
    reference: Reference = None,
    region: Annotated[
        Any, Option(parser=parse_region, metavar="TOP,LEFT,HEIGHT,WIDTH", help="Only this part, in frame pixels.")
    ] = None,
    frames: Annotated[
        Any, Option(parser=parse_frames, metavar="A:B[:STEP]", help="Only these frames: from 0, and B is left out.")
    ] = None,
    sharpest: Annotated[
        float | None, Option(metavar="FRACTION", help="Only the sharpest frames: 0.2 keeps a fifth.")
    ] = None,
    layout: Layout = None,
    device: Device = "auto",
) -> None:
    """Make one sharper image from several frames of a scene."""
    import mfsr
    from mfsr import io

    from ..imaging.linescan import as_rig

    source = io.open_frames(inputs, layout)
    mask_source = io.open_frames(masks) if masks else None
    camera = None if rig is None else as_rig(rig)
    matrices, scale = _motion_and_scale(motion, scale, camera.scale if camera else 2)
    stored = io.stored_dtype(output, dtype or source.dtype)
    if std:
        io.stored_dtype(std, "float32")
    given = [*source.paths, *(mask_source.paths if mask_source else ()), *existing_files(motion, rig, model)]
    io.check_outputs(filter(None, [output, std, save_motion]), given)

    with progress_bar("reading") as progress:
        result = mfsr.reconstruct(
            source,
            scale,
            method=method,
            motion=matrices,
            psf=psf,
            rig=camera,
            model=model,
            data_range=data_range,
            mask=io.read_mask(mask_source, source.shape) if mask_source else None,
            noise=noise,
            uncertainty=std is not None,
            device=device,
            reference=reference,
            region=region,
            frame_range=frames,
            sharpest=sharpest,
            progress=progress,
        )

    metadata = io.output_metadata(source, scale, result.reference, region, result.motion if camera else matrices)
    saturated = io.write_image(output, result.image, stored, metadata)
    rows, cols = result.image.shape[:2]
    lines = [describe_frames(source), result.summary(), f"Wrote {output}: {rows} rows x {cols} columns, {stored}"]
    if saturated:
        lines.append(
            f"Saturated {saturated} of {rows * cols} pixels at the limits of {stored}; "
            "--dtype float32 keeps them, in any format but PNG"
        )
    if std and result.std is not None:
        io.write_image(std, result.std, "float32", metadata.without_colour())
        lines.append(f"Wrote {std}: standard deviations, float32")
    if save_motion:
        io.save_motion(save_motion, result.motion, scale)
        lines.append(f"Wrote {save_motion}: motion")
    typer.echo("\n".join(lines))


def _motion_and_scale(path: Path | None, scale: int | None, default: int) -> tuple[Any, int]:
    from mfsr.io import load_motion

    if path is None:
        return None, default if scale is None else scale
    matrices, saved_scale = load_motion(path)
    if scale not in (None, saved_scale):
        raise ValueError(f"{path}: this motion is for scale {saved_scale}, not {scale}; leave out --scale")
    return matrices, saved_scale
