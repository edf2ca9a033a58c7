"""``mfsr demo``"""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from .console import progress_bar

_SCENE_SHAPE = (576, 704)
_RIG = "tilt-1.75"


def demo(
    folder: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write to.")] = Path(
        "mfsr-demo"
    ),
    line_scan: Annotated[
        bool, typer.Option("--line-scan", help="Simulate a tilted line-scan camera, and use the trained model.")
    ] = False,
) -> None:
    """Reconstruct a simulated burst or scan, and picture the result."""
    from mfsr import io

    from ..data_gen.scenes import demo_scene
    from ..data_gen.scores import psnr
    from .figure import labelled_grid

    picture, stack = folder / "comparison.png", folder / "frames.tif"
    folder.mkdir(parents=True, exist_ok=True)
    io.check_outputs([picture, stack])
    with progress_bar("simulating") as progress:
        simulated, result, images = (_scan if line_scan else _burst)(demo_scene(_SCENE_SHAPE), progress)

    truth, images = simulated.truth, images | {"mfsr": result.image}
    panels = {f"{name}: {psnr(image, truth, result.valid):.1f} dB": image for name, image in images.items()}
    io.write_image(picture, labelled_grid(panels | {"Truth": truth}))
    io.write_stack(stack, (simulated.frames.clip(0, 1) * 65535).round().astype("uint16"))

    typer.echo(result.summary())
    typer.echo(f"PSNR. {'. '.join(panels)}.")
    typer.echo(f"Wrote {picture}, and the frames in {stack}. To do the same by hand:")
    rig = ["--rig", _RIG] if line_scan else []
    typer.echo("  " + shlex.join(["mfsr", "reconstruct", str(stack), *rig, "-o", str(folder / "sharp.png")]))


def _burst(scene: Any, progress: Any) -> tuple[Any, Any, dict[str, Any]]:
    """The simulation, its reconstruction, and the images to set beside that."""
    import mfsr

    from ..data_gen.burst import simulate_burst
    from .figure import enlarge

    burst = simulate_burst(scene)
    others = {
        f"One of {len(burst.frames)} frames": enlarge(burst.frames[0], burst.truth.shape, "nearest"),
        "Bicubic": enlarge(burst.frames[0], burst.truth.shape, "bicubic"),
    }
    return burst, mfsr.reconstruct(burst.frames, progress=progress), others


def _scan(scene: Any, progress: Any) -> tuple[Any, Any, dict[str, Any]]:
    import mfsr

    from ..data_gen.linescan import simulate_scan

    scan = simulate_scan(scene, _RIG)
    geometry = {"motion": scan.motion, "shape": scan.truth.shape, "psf": mfsr.LineScanRig.preset(_RIG).psf}
    others = {
        name: mfsr.reconstruct(scan.frames, method=name.lower(), progress=progress, **geometry).image
        for name in ("Average", "TV")
    }
    return scan, mfsr.reconstruct(scan.frames, rig=_RIG, progress=progress), others
