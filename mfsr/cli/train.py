"""``python -m mfsr.train``"""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from . import new_app, run
from .console import progress_bar
from .options import Device

if TYPE_CHECKING:
    from ..io.dataset import Dataset
    from ..methods.unrolled import UnrolledNetwork


def train(
    dataset: Annotated[Path, Argument(metavar="DATASET", help="From python -m mfsr.data_gen, or your own samples.")],
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The model to write.")] = Path("model.h5"),
    kind: Annotated[
        str | None, Option("--type", metavar="A|B|C", help="[default: that of --start, else A if grey and C if colour]")
    ] = None,
    start: Annotated[
        str | None, Option(metavar="MODEL", help="Fine-tune this shipped model or model file. B can start from A.")
    ] = None,
    iterations: Annotated[int, Option(metavar="N", help="Updates in all.")] = 5000,
    batch: Annotated[int, Option(metavar="N", help="Samples in each update.")] = 2,
    optimiser: Annotated[str, Option("--optimiser", "--optimizer", metavar="NAME", help="adam or iipg.")] = "adam",
    loss: Annotated[str, Option(metavar="NAME", help="Of each patch: rms, mse (the paper's) or psnr.")] = "rms",
    rate: Annotated[float, Option(metavar="FACTOR", help="Scales the optimiser's step sizes.")] = 1.0,
    steps: Annotated[int | None, Option(metavar="T", help="Unrolled steps.  [default: 10]")] = None,
    filters: Annotated[int | None, Option(metavar="N", help="Filters in a step.  [default: 48; C: 74]")] = None,
    size: Annotated[int | None, Option(metavar="N", help="A filter's side.  [default: 7; C: 5]")] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same model.")] = 0,
    device: Device = "auto",
) -> None:
    """Train an unrolled network. After an interruption, the same command resumes."""
    from ..io import check_outputs
    from ..io.dataset import Dataset
    from ..training import Trainer
    from ..training.trainer import checkpoint_of

    if output.suffix.lower() not in (".h5", ".hdf5"):
        raise ValueError(f"{output}: a model is an HDF5 file; name it .h5 or .hdf5")
    picture = output.with_name(f"{output.stem}.training.png")
    with Dataset(dataset) as data, progress_bar("reading") as progress:
        check_outputs([output, picture], [dataset, *([Path(start)] if start and Path(start).is_file() else [])])
        sizes = {"steps": steps, "filters": filters, "size": size}
        network = _first_network(data, kind, start, {name: n for name, n in sizes.items() if n is not None}, seed)
        settings = {"iterations": iterations, "batch": batch, "optimiser": optimiser, "loss": loss, "rate": rate}
        trainer, shown = Trainer(network, data, device=device, seed=seed, **settings), 0

        def report(stage: str, fraction: float) -> None:
            nonlocal shown
            for iteration, psnr in trainer.curve[shown:]:
                print(f"Update {iteration} of {iterations}: validation PSNR {psnr:.2f} dB", flush=True)
            shown = len(trainer.curve)
            progress(stage, fraction)

        if checkpoint_of(output).exists():
            print(f"Resuming from {checkpoint_of(output)}", flush=True)
        try:
            network = trainer.train(output, report)
        except KeyboardInterrupt:
            typer.echo(f"Interrupted. The same command resumes from {checkpoint_of(output)}", err=True)
            raise typer.Exit(130) from None

    best = max(psnr for _, psnr in trainer.curve)
    held_out = "validation" if data.sizes["validation"] else "training"
    typer.echo(f"Wrote {output}: type {network.kind}, {best:.2f} dB on {held_out} samples")
    if find_spec("matplotlib"):
        from ..training.plots import plot_training

        plot_training(network, picture)
        typer.echo(f"Wrote {picture}: the learning curve, filters and activations")
    else:
        typer.echo("Plots of the learning curve, filters and activations need Matplotlib: install mfsr's train extra")


def _first_network(
    data: "Dataset", kind: str | None, start: str | None, sizes: dict[str, int], seed: int
) -> "UnrolledNetwork":
    from ..methods.unrolled import UnrolledNetwork

    if start is None:
        return UnrolledNetwork(kind or ("A" if data.channels == 1 else "C"), scale=data.scale, seed=seed, **sizes)
    if sizes:
        raise ValueError(f"--{next(iter(sizes))} cannot be used with --start, whose sizes are kept")
    network = UnrolledNetwork.load(start)
    kind = (kind or network.kind).upper()
    if (network.kind, kind) == ("A", "B"):
        return network.with_data_term()
    if kind != network.kind:
        raise ValueError(f"{start} is of type {network.kind}, which cannot start a network of type {kind}")
    return network


def main(arguments: Sequence[str] | None = None) -> int:
    app = new_app()
    app.command()(train)
    return run(app, "python -m mfsr.train", arguments)
