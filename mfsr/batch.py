"""Many bursts or scans, each to a file of its own, here or on a cluster."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .io import check_outputs, stored_dtype
from .methods.tiled import submit_to
from .options import Options
from .reconstruction import reconstruct_to_file
from .result import Report


@dataclass(frozen=True)
class Outcome:
    """What became of one `item`: its `report`, or its `error`, or neither if its `output` was there already."""

    item: str
    output: Path
    report: Report | None = None
    error: str | None = None


def reconstruct_batch(
    items: Iterable[str | os.PathLike[str]],
    folder: str | os.PathLike[str],
    suffix: str = ".tif",
    *,
    dtype: Any = None,
    cluster: Any = None,
    **options: Any,
) -> list[Outcome]:
    """Reconstruct each item, a file or a folder of frames, to a file of the same name and `suffix` in `folder`.

    An item whose output exists is skipped, and one that fails does not stop the rest. A `cluster`, a Dask client, runs
    whole items on its workers. The other arguments are those of `reconstruct_to_file`.
    """
    shared = Options(**options, cluster=cluster)
    # Workers may have another working folder.
    model = Path(shared.model).absolute() if isinstance(shared.model, str | Path) else None
    options |= {"rig": shared.rig, "progress": None} | ({"model": model} if model and model.is_file() else {})
    pairs = _with_outputs([items] if isinstance(items, str | os.PathLike) else items, Path(folder), suffix, dtype)
    outcomes = {output: Outcome(item, output) for item, output in pairs}
    tasks = {
        output: partial(reconstruct_to_file, Path(item).absolute(), output.absolute(), dtype=dtype, **options)
        for item, output in pairs
        if not output.exists()
    }
    for number, (output, result) in enumerate(_started(tasks, cluster)):
        shared.report("reconstructing", number / len(tasks))
        item = outcomes[output].item
        try:
            outcomes[output] = Outcome(item, output, report=result())
        except Exception as error:  # whatever one item does, the others deserve their turn
            outcomes[output] = Outcome(item, output, error=" ".join(str(error).split()) or type(error).__name__)
    return list(outcomes.values())


def _started(tasks: dict[Path, partial[Report]], cluster: Any) -> Iterator[tuple[Path, Any]]:
    """For each output, a function that waits for its report."""
    if cluster is None:
        return iter(tasks.items())
    from distributed import as_completed

    futures = {submit_to(cluster, task): output for output, task in tasks.items()}
    return ((futures[future], future.result) for future in as_completed(list(futures), loop=cluster.loop))


def _with_outputs(items: Iterable[Any], folder: Path, suffix: str, dtype: Any) -> list[tuple[str, Path]]:
    """Each item with its output, once it is known that those can be written, and replace nothing that is needed."""
    suffix = "." + suffix.removeprefix(".")
    named: dict[Path, str] = {}
    stored_dtype(folder / f"*{suffix}", dtype or "uint8")
    paths = {os.fspath(item): Path(item).resolve() for item in items}
    if not paths:
        raise ValueError("items is empty")
    taken = set(paths.values())
    for item, path in paths.items():
        name = Path(os.path.abspath(item))  # noqa: PTH100 - a link goes by its own name
        output = folder / ((name.name if path.is_dir() else name.stem) + suffix)
        if {output.resolve(), folder.resolve()} & taken:
            raise ValueError(f"{output} would replace an input, or lie among its frames; choose another folder")
        if named.setdefault(output, item) != item:
            raise ValueError(f"{named[output]} and {item} would both be written to {output}; rename one")
    folder.mkdir(parents=True, exist_ok=True)
    check_outputs([output for output in named if not output.exists()][:1])
    return [(item, output) for output, item in named.items()]
