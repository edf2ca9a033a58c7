"""``mfsr calibrate``"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from .console import describe_frames, progress_bar
from .options import DataRange, Layout, existing_files

if TYPE_CHECKING:
    from ..imaging.linescan import LineScanRig
    from ..imaging.linescan.calibration import Blur

_DOTS_PER_INCH = 600
_CELL = 1100  # printer dots: the chart fits A4 and US Letter


def calibrate(
    inputs: Annotated[
        list[str] | None, Argument(metavar="[INPUT]...", help="The lines' images of a target, or any camera's frames.")
    ] = None,
    rig: Annotated[
        str | None, Option(metavar="NAME|FILE", help="The rig as designed. Without it, only the PSF is measured.")
    ] = None,
    output: Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="The rig file to write.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the MTF.")] = None,
    target: Annotated[Path | None, Option(metavar="FILE", help="Write a chart to print, as .png or .tif.")] = None,
    scale: Annotated[
        int | None, Option(min=1, metavar="N", help="The scale that the PSF is for.  [default: 2]")
    ] = None,
    data_range: DataRange = None,
    layout: Layout = None,
) -> None:
    """Measure a camera's PSF from slanted edges, and a line-scan rig's tilt, speed and offsets."""
    if bool(inputs) == bool(target) or (target and (output or plot)):
        raise ValueError("give either the frames to measure, or --target FILE alone to write a chart")
    if target:
        return _write_target(target)
    if output and not rig:
        raise ValueError("-o writes a rig file, so it needs --rig: a preset, or a file from mfsr design-rig")

    import numpy as np

    from mfsr import io

    from ..imaging.linescan import as_rig
    from ..imaging.linescan.calibration import measure_blur, measure_geometry
    from ..imaging.linescan.scan import lines_of
    from ..io.levels import white_level
    from .plots import check_plot, plot_mtf

    source, camera = io.open_frames(inputs, layout), as_rig(rig) if rig else None
    io.check_outputs(filter(None, [output, plot]), [*source.paths, *existing_files(rig)])
    if plot:
        check_plot(plot)
    with progress_bar("measuring"):
        pixels, _ = source.read(None if camera else slice(8))
        frames = np.moveaxis(pixels.reshape(*pixels.shape[:3], -1), -1, 0).astype(np.float32)
        if camera:
            frames = lines_of(camera, frames)
            camera = measure_geometry(frames, camera.replace(scale=scale or camera.scale))
        scale = camera.scale if camera else scale or 2
        blur = measure_blur(frames, scale, camera)

    report = [describe_frames(source), *_describe_blur(blur, scale), *(_describe_geometry(camera) if camera else ())]
    if camera and output:
        noise = round(blur.noise / white_level(pixels, data_range), 5)
        camera.replace(psf=blur.psf.round(4), noise=noise, name=output.stem, blur_after_sampling=False).save(output)
        report.append(f"Wrote {output}")
    if plot:
        plot_mtf(plot, blur)
        report.append(f"Wrote {plot}")
    typer.echo("\n".join(report))


def _write_target(path: Path) -> None:
    from ..data_gen.target import CELLS, calibration_target
    from ..io import Metadata, check_outputs, write_image

    if path.suffix.lower() not in (".png", ".tif", ".tiff"):
        raise ValueError(f"{path}: the chart is written as .png or .tif")
    check_outputs([path])
    dots = Metadata(pixel_size=(1 / _DOTS_PER_INCH,) * 2, length_unit="inch")
    write_image(path, 255 * calibration_target(_CELL), "uint8", dots)
    cell = 25.4 * _CELL / _DOTS_PER_INCH
    typer.echo(f"Wrote {path}: {CELLS[1] * cell:.0f} x {CELLS[0] * cell:.0f} mm at {_DOTS_PER_INCH} dpi")
    typer.echo("Print it so that each square spans at least 80 sensor pixels, and scan it upright, without clipping")


def _describe_blur(blur: "Blur", scale: int) -> list[str]:
    names = ["grey"] if len(blur.psf) == 1 else ["red", "green", "blue"]
    return [
        f"Gaussian sigma in pixels (row, col), from {blur.edges[0]} and {blur.edges[1]} edges:",
        *(
            f"  {name + ':':7}{sigma[0]:.3f}, {sigma[1]:.3f} in all; at x{scale}, --psf {psf[0]:.3f},{psf[1]:.3f}"
            for name, sigma, psf in zip(names, blur.sigma, blur.psf, strict=True)
        ),
        f"Noise: {blur.noise:.3g}, in the frames' units",
        *["Warning: white is clipped, so the edges look too sharp. Take the frames again with less light"]
        * blur.clipped,
    ]


def _describe_geometry(rig: "LineScanRig") -> list[str]:
    return [
        f"Tilt: {rig.tilt:.4f} degrees. Step: {rig.step:.5f} pixels per read-out",
        f"{'line':>6}{'lag, read-outs':>16}{'lag, pixels':>13}{'off along':>11}{'off across':>12}",
        *(
            f"{line:6}{lag[0]:z16.3f}{lag[1]:z13.3f}{offset[0]:z11.3f}{offset[1]:z12.3f}"
            for line, (lag, offset) in enumerate(zip(rig.lags(), rig.offsets, strict=True))
        ),
    ]
