"""``mfsr demo``"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from .console import progress_bar

_SCENE_SHAPE = (576, 704)


def demo(
    folder: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write to.")] = Path(
        "mfsr-demo"
    ),
) -> None:
    """Reconstruct a simulated burst, and picture the result."""
    import mfsr
    from mfsr import io

    from ..data_gen.burst import simulate_burst
    from ..data_gen.scenes import demo_scene
    from ..data_gen.scores import psnr
    from .figure import enlarge, labelled_grid

    picture, stack = folder / "comparison.png", folder / "frames.tif"
    folder.mkdir(parents=True, exist_ok=True)
    io.check_outputs([picture, stack])
    with progress_bar("simulating") as progress:
        burst = simulate_burst(demo_scene(_SCENE_SHAPE))
        result = mfsr.reconstruct(burst.frames, progress=progress)

    images = {
        f"One of {len(burst.frames)} frames": enlarge(burst.frames[0], burst.truth.shape, "nearest"),
        "Bicubic": enlarge(burst.frames[0], burst.truth.shape, "bicubic"),
        "mfsr": result.image,
    }
    panels = {f"{name}: {psnr(image, burst.truth, result.valid):.1f} dB": image for name, image in images.items()}
    io.write_image(picture, labelled_grid(panels | {"Truth": burst.truth}))
    io.write_stack(stack, (burst.frames.clip(0, 1) * 65535).round().astype("uint16"))

    typer.echo(result.summary())
    typer.echo(f"PSNR. {'. '.join(panels)}.")
    typer.echo(f"Wrote {picture}, and the frames in {stack}. To do the same by hand:")
    typer.echo("  " + shlex.join(["mfsr", "reconstruct", str(stack), "-o", str(folder / "sharp.png")]))
