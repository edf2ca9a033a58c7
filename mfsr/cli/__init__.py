"""The ``mfsr`` command. Each command imports the library only when it runs, so that ``--help`` is quick."""

import io
import logging
import sys
from collections.abc import Sequence

import typer

from .batch import batch
from .calibrate import calibrate
from .demo import demo
from .design_rig import design_rig
from .info import info
from .options import ManyMasks
from .reconstruct import reconstruct
from .register import register


def new_app(summary: str | None = None) -> typer.Typer:
    """A program with no commands yet, and plain help."""
    return typer.Typer(
        help=summary,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


app = new_app("Multi-frame super-resolution: several frames of one scene in, one sharper image out.")
app.command(cls=ManyMasks)(reconstruct)
app.command()(batch)
app.command(cls=ManyMasks)(register)
app.command()(design_rig)
app.command()(calibrate)
app.command()(demo)
app.command()(info)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run an ``mfsr`` command and return its exit status."""
    return run(app, "mfsr", arguments)


def run(program: typer.Typer, name: str, arguments: Sequence[str] | None = None) -> int:
    """Run a program and return its exit status. Bad input costs one line on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name must not fail a finished job
    # The decoders log what they go on to recover from, or what mfsr.io then reports in its own words.
    for decoder in ("tifffile", "imagecodecs"):
        logging.getLogger(decoder).setLevel(logging.CRITICAL)
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        return program(arguments or ["--help"], prog_name=name, standalone_mode=False) or 0
    except typer.TyperException as error:
        return _fail(error.format_message(), error.exit_code)
    except MemoryError as error:
        return _fail(f"out of memory; try a smaller --memory, or an output of .h5, .npy or .tif. {error}")
    except (ValueError, OSError, ModuleNotFoundError) as error:
        return _fail(str(error))


def _fail(message: str, status: int = 1) -> int:
    typer.echo("mfsr: error: " + " ".join(line.strip() for line in message.splitlines()), err=True)
    return status
