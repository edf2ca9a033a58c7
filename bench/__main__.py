"""``python -m bench``."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from .report import Section, Skipped, show, write_json
from .settings import DEFAULT_DATA, Settings

# Imported on use, so that a part runs without the other parts' peers.
_PARTS = {
    "burst": ("burst", "run"),
    "solver": ("speed", "solver"),
    "startup": ("speed", "startup"),
    "kernels": ("speed", "kernels"),
    "variation": ("speed", "variation"),
    "unrolled": ("speed", "unrolled"),
    "cameraman": ("cameraman", "run"),
    "robustness": ("robustness", "run"),
    "binned": ("binned", "run"),
    "probav": ("probav", "run"),
    "large": ("large", "run"),
    "stress": ("stress", "run"),
}
_GROUPS = {
    "core": ["burst", "solver", "startup"],
    "speed": ["solver", "startup", "kernels", "variation", "unrolled"],
    "all": list(_PARTS),
}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def main(
    part: Annotated[str, typer.Argument(help=f"One of {', '.join([*_PARTS, *_GROUPS])}.")] = "core",
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help="Only these: grey or colour (burst), methods (cameraman), sequences (binned), cases (stress, large)."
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
    json: Annotated[Path | None, typer.Option(dir_okay=False, help="Also write the results to this file.")] = None,
) -> None:
    """Measure mfsr beside its peers and its targets. With no part named: burst, solver and startup."""
    if part not in _PARTS | _GROUPS:
        raise typer.BadParameter(f"there is no part {part}; choose from {', '.join([*_PARTS, *_GROUPS])}")
    if names and part in _GROUPS:
        raise typer.BadParameter(f"{part} is a group of parts, and takes no names")
    settings = Settings(data, images, crop, limit, psf_given, tune_vidsr, names or ())
    sections = []
    for name in _GROUPS.get(part, [part]):
        for section in _run(name, settings):
            show(section)
            sections.append(section)
            if json:
                write_json(sections, json)
    if part in _GROUPS:
        show(Section("Targets", figures=[f for section in sections for f in section.figures if f.met is not None]))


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
