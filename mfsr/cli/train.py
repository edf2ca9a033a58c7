"""``python -m mfsr.train``"""

from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from . import new_app, run
from .console import progress_bar
from .options import Device

if TYPE_CHECKING:
    from ..io.dataset import Dataset
    from ..methods.unrolled import Network


def train(
    datasets: Annotated[
        list[Path], Argument(metavar="DATASET...", help="From python -m mfsr.data_gen, or your own samples.")
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The model to write.")] = Path("model.h5"),
    kind: Annotated[
        str | None,
        Option(
            "--type",
            metavar="A|B|C|burst",
            help="[default: that of --start; else burst for simulated bursts, A if grey and C if colour]",
        ),
    ] = None,
    start: Annotated[
        str | None, Option(metavar="MODEL", help="Fine-tune this shipped model or model file. B can start from A.")
    ] = None,
    iterations: Annotated[int, Option(metavar="N", help="Updates in all.")] = 5000,
    batch: Annotated[int | None, Option(metavar="N", help="Samples in each update.  [default: 2; burst: 8]")] = None,
    optimiser: Annotated[
        str | None,
        Option("--optimiser", "--optimizer", metavar="NAME", help="adam, iipg or soap.  [default: adam; burst: soap]"),
    ] = None,
    loss: Annotated[str, Option(metavar="NAME", help="Of each patch: rms, mse (the paper's) or psnr.")] = "rms",
    rate: Annotated[float, Option(metavar="FACTOR", help="Scales the optimiser's step sizes.")] = 1.0,
    steps: Annotated[int | None, Option(metavar="T", help="Unrolled steps.  [default: 10; burst: 6]")] = None,
    filters: Annotated[
        int | None, Option(metavar="N", help="Filters in a step.  [default: 48; C: 74; burst: 32]")
    ] = None,
    size: Annotated[int | None, Option(metavar="N", help="A filter's side.  [default: 7; C: 5; burst: 3]")] = None,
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
    with ExitStack() as stack, progress_bar("reading") as progress:
        data = [stack.enter_context(Dataset(path)) for path in datasets]
        check_outputs([output, picture], [*datasets, *([Path(start)] if start and Path(start).is_file() else [])])
        network = _first_network(data[0], kind, start, _given(steps=steps, filters=filters, size=size), seed)
        settings = _given(iterations=iterations, batch=batch, optimiser=optimiser, loss=loss, rate=rate, seed=seed)
        trainer, shown = Trainer(network, data, device=device, **settings), 0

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
    held_out = "validation" if all(each.sizes["validation"] for each in data) else "training"
    typer.echo(f"Wrote {output}: type {network.kind}, {best:.2f} dB on {held_out} samples")
    if find_spec("matplotlib"):
        from ..training.plots import plot_training

        plot_training(network, picture)
        typer.echo(f"Wrote {picture}: the learning curve, filters and activations")
    else:
        typer.echo("Plots of the learning curve, filters and activations need Matplotlib: install mfsr's train extra")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _first_network(data: "Dataset", kind: str | None, start: str | None, sizes: dict[str, int], seed: int) -> "Network":
    from ..methods.unrolled import BurstNetwork, Network, UnrolledNetwork

    kind = kind and ("burst" if kind.lower() == "burst" else kind.upper())
    if start is None:
        kind = kind or ("burst" if data.attributes.get("bursts") else "A" if data.channels == 1 else "C")
        if kind == "burst":
            return BurstNetwork(seed=seed, **sizes)
        return UnrolledNetwork(kind, scale=data.scale, seed=seed, **sizes)
    if sizes:
        raise ValueError(f"--{next(iter(sizes))} cannot be used with --start, whose sizes are kept")
    network = Network.load(start)
    kind = kind or network.kind
    if (network.kind, kind) == ("A", "B"):
        return network.with_data_term()
    if kind != network.kind:
        raise ValueError(f"{start} is of type {network.kind}, which cannot start a network of type {kind}")
    return network


def main(arguments: Sequence[str] | None = None) -> int:
    app = new_app()
    app.command()(train)
    return run(app, "python -m mfsr.train", arguments)
