"""``mfsr design-rig``"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option


def design_rig(
    lines: Annotated[int, Option(metavar="N", help="Sensor lines that are read out.")] = 4,
    spacing: Annotated[float, Option(metavar="D", help="Pixels from one of them to the next.")] = 8,
    scale: Annotated[int, Option(metavar="N", help="How many times finer the output is to be.")] = 2,
    width: Annotated[int, Option(metavar="N", help="Pixels in a line.")] = 2320,
    output: Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="The rig file to write.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the samples and their Voronoi cells.")] = None,
) -> None:
    """Find the tilt and speed at which a line-scan camera samples most evenly."""
    from ..imaging.linescan import design as designing
    from ..io import check_outputs
    from .plots import check_plot, plot_design

    check_outputs(filter(None, [output, plot]))
    if plot:
        check_plot(plot)
    design = designing.design_rig(lines, spacing, scale)
    rig = design.rig.replace(width=width)
    slowest, fastest = (step / rig.step - 1 for step in design.steps)
    report = [
        f"Tilt: {rig.tilt:.4f} degrees, within {design.tilts[0]:.3f} to {design.tilts[1]:.3f}",
        f"Step: {rig.step:.5f} pixels per read-out, within {slowest:+.2%} to {fastest:+.2%}",
        f"No point is over {design.gap:.3f} sensor pixels from a sample (one line: 0.707); "
        f"either tolerance adds up to {designing.SLACK:.0%} to that",
        f"Samples to an output pixel at x{scale}: {lines / (rig.step * scale**2):.2f}"
        + (f"; {scale**2} lines would give one each" if lines < scale**2 else ""),
    ]
    if output:
        rig.save(output)
        report.append(f"Wrote {output}. Its PSF and noise are placeholders: mfsr calibrate measures them")
    if plot:
        plot_design(plot, design)
        report.append(f"Wrote {plot}")
    typer.echo("\n".join(report))
