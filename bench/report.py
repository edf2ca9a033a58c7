"""What a benchmark measured, and how it is shown."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

FAILED = "Failed checks"
Rows = dict[str, dict[str, Any]]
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
    """A table of measurements (row, then column) and the figures drawn from it. ``timings`` is not shown."""

    title: str
    note: str = ""
    rows: Rows = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    timings: Rows = field(default_factory=dict)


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


def show(section: Section, markdown: bool = False) -> None:
    console = Console(highlight=False, markup=False)
    if markdown or not console.is_terminal:
        console.width = 200
    console.print(f"\n{'### ' * markdown}{section.title}", style="bold")
    if section.note:
        console.print("\n" * markdown + section.note)
    rows = {name: {column: _number(value) for column, value in row.items()} for name, row in section.rows.items()}
    for cells in filter(None, (rows, {figure.name: _describe(figure) for figure in section.figures})):
        columns = [c for c in {c: None for row in cells.values() for c in row} if any(r.get(c) for r in cells.values())]
        lines = [[name, *(row.get(column, "") for column in columns)] for name, row in cells.items()]
        console.print((_markdown if markdown else _table)(columns, lines))


def write_json(sections: Iterable[Section], path: Path) -> None:
    """Write strict JSON, with null for a number that is not finite."""
    records = [asdict(s) | {"figures": [asdict(f) | {"met": f.met} for f in s.figures]} for s in sections]
    finite = json.loads(json.dumps(records, default=float), parse_constant=lambda _: None)
    path.write_text(json.dumps(finite, indent=1) + "\n")


def read_json(path: Path) -> list[Section]:
    def figure(record: dict[str, Any]) -> Figure:
        known = {name: value for name, value in record.items() if name != "met" and value is not None}
        return Figure(value=known.pop("value", math.nan), **known)

    try:
        return [Section(**s | {"figures": [*map(figure, s["figures"])]}) for s in json.loads(path.read_text())]
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise ValueError(f"{path} holds no results from --json: {error}") from None


def _describe(figure: Figure) -> dict[str, str]:
    return {
        "measured": f"{_number(figure.value)} {figure.unit}",
        "target": figure.target,
        "verdict": {True: "met", False: "MISSED", None: ""}[figure.met],
        "range": f"{_number(min(figure.samples))} to {_number(max(figure.samples))}" if len(figure.samples) > 1 else "",
    }


def _table(columns: list[str], lines: list[list[str]]) -> Table:
    table = Table("", *(Column(column, justify="right") for column in columns), box=box.SIMPLE_HEAD, show_edge=False)
    for line in lines:
        table.add_row(*line)
    return table


def _markdown(columns: list[str], lines: list[list[str]]) -> str:
    return "".join(f"\n| {' | '.join(line)} |" for line in (["", *columns], ["---", *["--:"] * len(columns)], *lines))


def _number(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, int | str) or not math.isfinite(value):
        return str(value)
    return f"{value:.{4 if abs(value) < 1 else 2}f}"
