"""``python -m bench``."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from .compare import compare
from .report import FAILED, Section, Skipped, read_json, show, write_json
from .settings import DEFAULT_DATA, Settings

_SPEED = ["kernels", "methods", "solver", "variation", "unrolled", "avx2", "startup", "steady"]
# Imported on use, so that a part runs without the other parts' peers.
_PARTS = {
    "burst": ("burst", "run"),
    "learned": ("learned", "run"),
    **{part: ("speed", part) for part in _SPEED},
    "cameraman": ("cameraman", "run"),
    "robustness": ("robustness", "run"),
    "binned": ("binned", "run"),
    "probav": ("probav", "run"),
    "large": ("large", "run"),
    "stress": ("stress", "run"),
}
_GROUPS = {"speed": _SPEED, "core": ["burst", "solver", "startup"], "all": list(_PARTS)}
_CHOICES = ", ".join([*_PARTS, *_GROUPS, "show", "compare"])

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def main(
    part: Annotated[str, typer.Argument(help=f"One of {_CHOICES}.")] = "speed",
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help="Only these: grey or colour (burst), methods (cameraman), sequences (binned), cases (stress, large), "
            "sizes or parts of tasks' names (speed's parts). "
            "For show, files from --json; for compare, the older and the newer."
        ),
    ] = None,
    data: Annotated[Path, typer.Option(help="The folder that holds test/, classic/ and real/.")] = DEFAULT_DATA,
    images: Annotated[Path | None, typer.Option(help="Scenes for burst and stress, in place of DATA/test.")] = None,
    crop: Annotated[int | None, typer.Option(min=128, help="Use the central CROP x CROP pixels of each image.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Use this many images, spread over the folder.")] = None,
    psf_given: Annotated[bool, typer.Option("--psf-given", help="Pass the true PSF in the stress cases.")] = False,
    tune_vidsr: Annotated[
        bool, typer.Option("--tune-vidsr", help="In burst, add vidsr's best of 12, 40 and 100 back-projections.")
    ] = False,
    quick: Annotated[bool, typer.Option("--quick", help="Time the usual size only, and no slow peers.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the tables as Markdown.")] = False,
    chart: Annotated[Path | None, typer.Option(dir_okay=False, help="Draw the targets, as .png, .svg or .pdf.")] = None,
    json: Annotated[Path | None, typer.Option(dir_okay=False, help="Also write the results to this file.")] = None,
) -> None:
    """Measure mfsr beside its peers and its targets. With no part named: its speed."""
    if chart and chart.suffix not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter(f"{chart} must end in .png, .svg or .pdf")
    for path in filter(None, (chart, json)):
        if not path.parent.is_dir():
            raise typer.BadParameter(f"there is no folder {path.parent}")
    sections = []
    for section in _sections(part, Settings(data, images, crop, limit, psf_given, tune_vidsr, names or (), quick)):
        show(section, markdown)
        sections.append(section)
        if json:
            write_json(sections, json)
    targets = [figure for section in sections for figure in section.figures if figure.met is not None]
    if targets and part not in _PARTS:
        missed = [figure for figure in targets if not figure.met]
        show(Section(f"Targets: {len(targets) - len(missed)} of {len(targets)} met", figures=missed), markdown)
    if chart:
        import_module(".chart", __package__).draw(targets, chart)
    if any(section.title == FAILED for section in sections):
        raise typer.Exit(1)


def _sections(part: str, settings: Settings) -> Iterator[Section]:
    if part in ("show", "compare"):
        if not settings.names or (part == "compare" and len(settings.names) != 2):
            raise typer.BadParameter("show takes files from --json, and compare takes two: the older and the newer")
        try:
            runs = [read_json(Path(name)) for name in settings.names]
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None
        # Of sections with the same title the last is shown, so that a part can be run again.
        yield from [compare(*runs)] if part == "compare" else {s.title: s for run in runs for s in run}.values()
        return
    if part not in _PARTS | _GROUPS:
        raise typer.BadParameter(f"there is no part {part}; choose from {_CHOICES}")
    if settings.names and part in _GROUPS:
        raise typer.BadParameter(f"{part} is a group of parts, and takes no names")
    for name in _GROUPS.get(part, [part]):
        yield from _run(name, settings)


def _run(part: str, settings: Settings) -> Iterator[Section]:
    module, function = _PARTS[part]
    try:
        yield from getattr(import_module(f".{module}", __package__), function)(settings)
    except Skipped as reason:
        yield Section(f"Skipped {part}: {reason}")
    except ModuleNotFoundError as error:
        yield Section(f"Skipped {part}: {error}; install mfsr's bench extra")


if __name__ == "__main__":
    app(prog_name="python -m bench")
