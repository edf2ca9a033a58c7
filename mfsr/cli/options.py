"""The options that commands share, and parsers for those that are more than one number."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer
from typer.core import TyperCommand

T = TypeVar("T")

Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT", help="Image files, a stack, a video, a folder or a pattern.")
]
Masks = Annotated[
    list[str] | None,
    typer.Option("--mask", metavar="FILE...", help="Images that are zero at bad pixels: one a frame, or one for all."),
]
Reference = Annotated[
    int | None, typer.Option(min=0, metavar="K", help="The frame, from 0, on whose grid the output lies.")
]
Layout = Annotated[
    str | None,
    typer.Option(metavar="AXES", help="The stored axes, if unclear: P frames, H rows, W columns, C colour, as in HWP."),
]
DataRange = Annotated[
    float | None, typer.Option(metavar="WHITE", help="The value of white, such as 4095. Else inferred from the frames.")
]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu or cuda.")]
Scale = Annotated[int | None, typer.Option(metavar="N", help="How many times finer the output is.  [default: 2]")]
Method = Annotated[
    str, typer.Option(metavar="NAME", help="auto, vb, learned, tv, tgv, average, sar, alg1, alg2, mmtv or nsmap.")
]
Rig = Annotated[
    str | None, typer.Option(metavar="NAME|FILE", help="The line-scan camera: tilt-1.75, tilt-1.15 or a rig file.")
]
Model = Annotated[
    str | None, typer.Option(metavar="NAME|FILE", help="A trained model: burst, linescan-a, -b, -c or a model file.")
]
Noise = Annotated[
    float | None, typer.Option(metavar="S", help="The noise's sigma in the frames' units. Else estimated.")
]
Dtype = Annotated[
    Literal["uint8", "uint16", "float32"] | None,
    typer.Option(help="The output's type, if not the frames' own. Values are never rescaled."),
]
Sharpest = Annotated[
    float | None, typer.Option(metavar="FRACTION", help="Only the sharpest frames: 0.2 keeps a fifth.")
]
Memory = Annotated[float, typer.Option(metavar="GB", help="The working memory to stay within.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Work on N Dask workers on this machine.")]


class ManyMasks(TyperCommand):
    """Lets --mask take every name up to the next option. Else a shell's `--mask m*.png` would add masks as frames."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled, in_masks = args[:1], False
        for previous, word in pairwise(args):
            in_masks = (in_masks or previous == "--mask") and not word.startswith("-")
            spelled += ["--mask", word] if in_masks and previous != "--mask" else [word]
        return super().parse_args(ctx, spelled)


def existing_files(*names: str | Path | None) -> list[Path]:
    """Those options' values that are files, and not absent or the name of a preset."""
    return [Path(name) for name in names if name and Path(name).is_file()]


def parse_psf(text: str) -> float | tuple[float, float]:
    sigmas = split_values(text, ",", float, (1, 2), "a number or ROW,COL, such as 0.6 or 0.5,0.7")
    return sigmas[0] if len(sigmas) == 1 else (sigmas[0], sigmas[1])


def parse_region(text: str) -> tuple[int, ...]:
    return tuple(split_values(text, ",", int, (4,), "TOP,LEFT,HEIGHT,WIDTH, such as 100,200,64,64"))


def parse_frames(text: str) -> slice:
    bounds = split_values(text, ":", lambda part: int(part) if part else None, (2, 3), "A:B or A:B:STEP, such as 10:50")
    if bounds[2:] == [0]:
        raise typer.BadParameter("the step cannot be 0")
    return slice(*bounds)


def split_values(
    text: str, separator: str, convert: Callable[[str], T], counts: tuple[int, ...], expected: str
) -> list[T]:
    try:
        values = [convert(part) for part in text.split(separator)]
    except ValueError:
        values = []
    if len(values) not in counts:
        raise typer.BadParameter(f"{text!r} is not {expected}")
    return values


Psf = Annotated[
    Any, typer.Option(parser=parse_psf, metavar="S|ROW,COL", help="The blur's sigma in frame pixels. Else estimated.")
]
Region = Annotated[
    Any, typer.Option(parser=parse_region, metavar="TOP,LEFT,HEIGHT,WIDTH", help="Only this part, in frame pixels.")
]
FrameRange = Annotated[
    Any, typer.Option(parser=parse_frames, metavar="A:B[:STEP]", help="Only these frames: from 0, and B is left out.")
]
