"""``python -m mfsr.data_gen``"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from . import new_app, run
from .console import progress_bar
from .options import existing_files, split_values


def _parse_splits(text: str) -> list[float]:
    return split_values(text, ",", float, (3,), "TRAIN,VALIDATION,TEST, such as 0.7,0.1,0.2")


def _parse_range(text: str) -> list[float]:
    return split_values(text, ",", float, (2,), "LOW,HIGH, such as 0.4,0.6")


def generate(
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The dataset to write, as HDF5.")],
    images: Annotated[
        Path | None, Argument(metavar="[FOLDER]", help="Scans, twice as fine as the truth. Else generated scenes.")
    ] = None,
    samples: Annotated[int, Option(metavar="N", help="Samples in all splits together.")] = 4000,
    rig: Annotated[
        list[str] | None, Option(metavar="NAME|FILE", help="A preset or rig file; may be repeated.  [default: both]")
    ] = None,
    burst: Annotated[
        int | None, Option(metavar="FRAMES", help="Simulate bursts of this many frames, in place of line scans.")
    ] = None,
    scale: Annotated[int | None, Option(metavar="N", help="A burst's scale.  [default: 2]")] = None,
    psf: Annotated[
        Any, Option(parser=_parse_range, metavar="LOW,HIGH", help="The sigmas of bursts whose PSF will be known.")
    ] = None,
    size: Annotated[int, Option(metavar="N", help="The truth's side in pixels.")] = 96,
    colour: Annotated[bool, Option("--colour", "--color", help="Three channels, not grey.")] = False,
    generated: Annotated[
        float | None, Option(metavar="SHARE", help="The share of generated scenes.  [default: 0.3 with a folder]")
    ] = None,
    splits: Annotated[
        Any, Option(parser=_parse_splits, metavar="A,B,C", help="The shares of train, validation and test.")
    ] = "0.7,0.1,0.2",
    augment: Annotated[bool, Option(help="Vary training samples' orientation, contrast, polarity and colour.")] = True,
    speed_error: Annotated[float, Option(metavar="FRACTION", help="Vary the transport's speed by up to this.")] = 0.0,
    blur_after_sampling: Annotated[
        bool, Option("--blur-after-sampling", help="Blur the frames, as the paper does, and not the scene.")
    ] = False,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same samples.")] = 0,
) -> None:
    """Simulate line scans or bursts, and write them with their truth as a dataset to train on."""
    from ..data_gen.dataset import generate_dataset
    from ..imaging.linescan import PRESETS, as_rig
    from ..io import check_outputs

    if output.suffix.lower() not in (".h5", ".hdf5"):
        raise ValueError(f"{output}: a dataset is an HDF5 file; name it .h5 or .hdf5")
    rigs = [as_rig(name) for name in rig or (PRESETS if burst is None else ())]
    if blur_after_sampling and burst is not None:
        raise ValueError("--blur-after-sampling is for line scans, not for bursts")
    check_outputs([output], existing_files(*rig or ()))
    with progress_bar("reading") as progress:
        report = generate_dataset(
            output,
            images,
            samples=samples,
            rigs=[each.replace(blur_after_sampling=True) for each in rigs] if blur_after_sampling else rigs,
            burst=burst,
            scale=scale,
            psf=psf,
            size=size,
            colour=colour,
            generated=generated,
            splits=splits,
            augment=augment,
            speed_error=speed_error,
            seed=seed,
            progress=progress,
        )
    if report.too_small:
        typer.echo(f"Passed over {len(report.too_small)} images too small for a patch, such as {report.too_small[0]}")
    for split, count in report.sizes.items():
        typer.echo(f"{split}: {count} samples" + (f"; {len(report.images[split])} images" if images else ""))
    cameras = ", ".join(each.name for each in rigs) or f"bursts of {burst} frames"
    typer.echo(f"Wrote {output}: {'colour' if colour else 'grey'}, {cameras}")


def main(arguments: Sequence[str] | None = None) -> int:
    app = new_app()
    app.command()(generate)
    return run(app, "python -m mfsr.data_gen", arguments)
