"""What a benchmark measured, and how it is shown."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypeVar

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

Rows = dict[str, dict[str, float]]
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Figure:
    """A measured number, and the range that it should lie in if it has a target. A mean keeps its ``samples``."""

    name: str
    value: float
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None
    samples: Sequence[float] = ()

    @property
    def met(self) -> bool | None:
        """None where there is no target. NaN meets none."""
        if self.at_least is None and self.at_most is None:
            return None
        return bool(
            (self.at_least is None or self.value >= self.at_least)
            and (self.at_most is None or self.value <= self.at_most)
        )

    @property
    def target(self) -> str:
        bounds = {">=": self.at_least, "<=": self.at_most}
        return ", ".join(f"{sign} {bound:g}" for sign, bound in bounds.items() if bound is not None)


@dataclass(frozen=True)
class Section:
    """A table of measurements (row, then column) and the figures drawn from it."""

    title: str
    note: str = ""
    rows: Rows = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)


class Skipped(Exception):
    """A benchmark cannot run here; the message says what it lacks."""


def require(path: Path) -> Path:
    if not path.exists():
        raise Skipped(f"there is no {path}; name the data folder with --data")
    return path


def track(items: Iterable[_Item], description: str) -> Iterable[_Item]:
    """Show a progress bar while the items are worked through, on a terminal only."""
    console = Console(stderr=True)
    return progress.track(items, description, console=console, transient=True, disable=not console.is_terminal)


def show(section: Section) -> None:
    console = Console(highlight=False, markup=False)
    if not console.is_terminal:
        console.width = 160
    console.print(f"\n{section.title}", style="bold")
    if section.note:
        console.print(section.note)
    if section.rows:
        console.print(_table({name: {c: _number(v) for c, v in row.items()} for name, row in section.rows.items()}))
    if section.figures:
        console.print(_table({figure.name: _describe(figure) for figure in section.figures}))


def write_json(sections: Iterable[Section], path: Path) -> None:
    """Write strict JSON, with null for a number that is not finite."""
    records = [asdict(s) | {"figures": [asdict(f) | {"met": f.met} for f in s.figures]} for s in sections]
    finite = json.loads(json.dumps(records, default=float), parse_constant=lambda _: None)
    path.write_text(json.dumps(finite, indent=1) + "\n")


def _describe(figure: Figure) -> dict[str, str]:
    return {
        "measured": f"{_number(figure.value)} {figure.unit}",
        "target": figure.target,
        "verdict": {True: "met", False: "MISSED", None: ""}[figure.met],
        "range": f"{_number(min(figure.samples))} to {_number(max(figure.samples))}" if len(figure.samples) > 1 else "",
    }


def _table(rows: dict[str, dict[str, str]]) -> Table:
    """Lay out the columns that hold anything."""
    columns = [c for c in {c: None for row in rows.values() for c in row} if any(row.get(c) for row in rows.values())]
    table = Table("", *(Column(column, justify="right") for column in columns), box=box.SIMPLE_HEAD, show_edge=False)
    for name, row in rows.items():
        table.add_row(name, *(row.get(column, "") for column in columns))
    return table


def _number(value: float) -> str:
    if isinstance(value, int) or not math.isfinite(value):
        return str(value)
    return f"{value:.{4 if abs(value) < 1 else 2}f}"
