"""Pictures of a training run and of results. They need Matplotlib."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from .. import kernels
from ..io.atomic import replacing
from ..methods.unrolled import Network

_SHOWN = 8  # filters of a step: those with the strongest activations


def plot_training(network: Network, path: Path) -> None:
    """The last run's learning curve, the data steps, and the first, middle and last step's filters and activations."""
    parameters = network.parameters
    label = "lambda" if "lambdas" in parameters else "damping"
    lambdas = parameters["lambdas"] if "lambdas" in parameters else np.exp(parameters["damping"][:, 0])
    steps = sorted({0, len(lambdas) // 2, len(lambdas) - 1})
    banks = [(step, "") for step in steps] + [(steps[-1], "data_")] * (network.kind == "B")
    figure = Figure(figsize=(12, 3 + 2.8 * len(banks)), layout="constrained")
    top, *rows = figure.subfigures(1 + len(banks), squeeze=False)[:, 0]
    curve, bars = top.subplots(1, 2, width_ratios=(2, 1))
    curve.plot(*np.transpose(network.history[-1]["validation"]), marker=".")
    curve.set(xlabel="update", ylabel="validation PSNR, dB", title=f"Type {network.kind}")
    bars.bar(np.arange(len(lambdas)) + 1, lambdas)
    bars.set(xlabel="step", ylabel=label)

    for row, (step, prefix) in zip(rows, banks, strict=True):
        row.suptitle(f"Step {step + 1}: the {'data term' if prefix else 'regulariser'}'s filters and activations")
        bank = network.bank(step, prefix)
        responses = network.limits[prefix] * np.linspace(-1, 1, 201, dtype=np.float32)
        curves = [kernels.rbf(responses, weights, limits=bank["limits"]) for weights in bank["weights"]]
        activations = np.array(curves) + np.outer(bank["linear"], responses)
        strongest = np.argsort(-np.abs(activations).mean(axis=1))[:_SHOWN]
        for (above, below), k in zip(row.subplots(2, len(strongest), squeeze=False).T, strongest, strict=True):
            taps = np.moveaxis(bank["filters"][k, : network.channels], 0, -1)
            above.imshow(np.clip(0.5 + taps / (2 * np.abs(taps).max()), 0, 1), cmap="gray", vmin=0, vmax=1)
            above.set_axis_off()
            below.plot(responses, activations[k])
            below.tick_params(labelsize=6)
    _save(figure, path)


def plot_patches(rows: list[dict[str, np.ndarray]], title: str, path: Path) -> None:
    """A row of captioned images, each (C, H, W) in 0..1, for each patch."""
    figure = Figure(figsize=(2.4 * len(rows[0]), 0.4 + 2.6 * len(rows)), layout="constrained")
    figure.suptitle(title)
    for line, panels in zip(figure.subplots(len(rows), len(rows[0]), squeeze=False), rows, strict=True):
        for axes, (caption, image) in zip(line, panels.items(), strict=True):
            axes.imshow(np.moveaxis(image, 0, -1).clip(0, 1), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
            axes.set_title(caption, fontsize=9)
            axes.set_axis_off()
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, format="png", dpi=110)
