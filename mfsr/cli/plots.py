"""The commands' plots, with Matplotlib, which is an extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy import spatial

from ..extras import needing
from ..imaging.linescan.calibration import Blur
from ..imaging.linescan.design import Design, sample_points
from ..imaging.linescan.edges import FREQUENCIES
from ..io.atomic import replacing

_SUFFIXES = (".png", ".pdf", ".svg")


def check_plot(path: Path) -> None:
    """Raise, before any work is done, if a plot cannot be drawn to `path`."""
    if path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"{path}: a plot is one of {' '.join(_SUFFIXES)}")
    with needing("plot", path):
        import matplotlib  # noqa: F401


@contextmanager
def figure(path: Path, inches: tuple[float, float]) -> Iterator[Any]:
    """Give a Matplotlib figure, and then write it atomically."""
    check_plot(path)
    from matplotlib.figure import Figure

    drawing = Figure(inches, dpi=110, layout="constrained")
    yield drawing
    with replacing(path) as draft:
        drawing.savefig(draft, format=path.suffix[1:].lower())


def plot_design(path: Path, design: Design) -> None:
    """The samples and their Voronoi cells, without and with the tilt: Klatzer's Fig. 1."""
    rig = design.rig
    panels = {"One line, upright": rig.replace(lines=1, tilt=0, step=1), f"{rig.lines} lines at {rig.tilt:.3f}°": rig}
    with figure(path, (10, 5.3)) as drawing:
        for axes, (title, shown) in zip(drawing.subplots(1, 2), panels.items(), strict=True):
            points = sample_points(shown, 6)[..., ::-1]
            cells = spatial.Voronoi(points.reshape(-1, 2))
            ridges = cells.vertices[[ridge for ridge in cells.ridge_vertices if min(ridge) >= 0]]
            axes.plot(*ridges.T, color="0.6", linewidth=0.8)
            for line, samples in enumerate(points):
                axes.scatter(*samples.T, s=22, label=f"line {line}", zorder=3)
            axes.set(title=f"{title}, {shown.step:.4g} pixels per read-out", xlim=(-2, 2), ylim=(2, -2), aspect="equal")
            axes.set(xlabel="across, in sensor pixels", ylabel="along the transport")
        if rig.lines <= 10:
            drawing.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=rig.lines)


def plot_mtf(path: Path, blur: Blur) -> None:
    """Each channel's measured MTF, and that of the Gaussian that stands for it."""
    names = ["black"] if len(blur.sigma) == 1 else ["red", "green", "blue"]
    with figure(path, (10, 4)) as drawing:
        for axis, axes in enumerate(drawing.subplots(1, 2, sharey=True)):
            for colour, sigma, measured in zip(names, blur.sigma[:, axis], blur.mtf[:, axis], strict=True):
                gaussian = np.exp(-2 * (np.pi * sigma * FREQUENCIES) ** 2)
                axes.plot(FREQUENCIES, measured, color=colour, label="measured")
                axes.plot(FREQUENCIES, gaussian, "--", color=colour, linewidth=1, label=f"Gaussian, sigma {sigma:.3f}")
            axes.axvline(0.5, color="0.7", linewidth=0.8)
            title = ("Down the image (along the transport)", "Across the image")[axis]
            axes.set(title=f"{title}: {blur.edges[axis]} edges", xlabel="cycles per pixel", xlim=(0, 1), ylim=(0, None))
            axes.legend()
        drawing.axes[0].set_ylabel("MTF")
