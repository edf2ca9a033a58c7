"""A chart of how far each figure is from its target."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure as Drawing

from .report import Figure

_WIDEST = 32.0
_COLOURS = {True: "#2a78b5", False: "#d9541e"}


def draw(figures: list[Figure], path: Path) -> None:
    """A bar for each figure that has a target, to the right if it is better. The scale is logarithmic."""
    drawing = Drawing((11, 1 + 0.21 * len(figures)), layout="constrained")
    axes, places = drawing.subplots(), range(len(figures))
    margins = np.array([_margin(figure) for figure in figures])
    axes.barh(places, margins - 1, 0.7, 1, color=[_COLOURS[bool(figure.met)] for figure in figures])
    for place, margin, figure in zip(places, margins, figures, strict=True):
        text = f" {figure.value:.3g} {figure.unit}, target {figure.target}"
        axes.text(max(margin, 1), place, text, va="center", fontsize=7)
    ticks = 2.0 ** np.arange(-5, 6)
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}x" if tick >= 1 else f"1/{1 / tick:g}" for tick in ticks])
    axes.set_yticks(places, [figure.name for figure in figures], fontsize=8)
    axes.set(xlim=(margins.min(initial=1) / 1.5, 4 * margins.max(initial=1)), ylim=(len(figures) - 0.3, -0.7))
    axes.set_xlabel("how many times better than the target")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    drawing.savefig(path, dpi=110)


def _margin(figure: Figure) -> float:
    """By the nearer bound. Where that has no ratio, as a bound of 0 has not, the bar only shows the side."""
    pairs = [(figure.value, figure.at_least), (figure.at_most, figure.value)]
    ratios = [a / b for a, b in pairs if a is not None and b is not None and a > 0 and b > 0]
    margin = min(ratios, default=1.0)
    if not ratios or (margin >= 1) != figure.met:
        margin = 1.1 if figure.met else 1 / 1.1
    return float(np.clip(margin, 1 / _WIDEST, _WIDEST))
