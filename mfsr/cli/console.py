"""What the commands show while they work, and how they describe what they read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..io import FrameSource

_COMPILING = "Compiling kernels for this machine. They are kept, so later runs start sooner."


@contextmanager
def progress_bar(first_stage: str) -> Iterator[Callable[[str, float], None]]:
    """Give a callback that takes (stage, fraction). The bar is drawn only on a terminal, and leaves no trace."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    from ..kernels.jit import announce_compilation

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True)
    with bar if console.is_interactive else nullcontext(), announce_compilation(lambda: console.print(_COMPILING)):
        task = bar.add_task(first_stage, total=None)
        # Short of the total, or Rich would stop its clock at the end of the first stage.
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction, total=1.001)


def describe_frames(source: "FrameSource") -> str:
    count, rows, cols = source.shape[:3]
    kind = "colour" if len(source.shape) == 4 else "grey"
    return f"Input: {count} {kind} frame{'s' * (count > 1)} of {rows} rows x {cols} columns, {source.dtype}"
