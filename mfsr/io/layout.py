"""Which axis of a stored array is which.

A layout has one entry per axis: P (frames), H (rows), W (columns), C (colour), or a number, which picks that one plane.
"""

import re

from .errors import Unusable

Axes = tuple[str | int, ...]


def option(layout: str) -> str:
    """Spell a layout for a message that both Python and command-line users read."""
    return f'layout="{layout}" (--layout {layout})'


def parse_layout(layout: str, shape: tuple[int, ...]) -> Axes:
    axes = tuple(int(entry) if entry.isdecimal() else entry for entry in re.findall(r"\d+|[^,\s]", layout.upper()))
    letters = [axis for axis in axes if isinstance(axis, str)]
    if len(set(letters)) < len(letters) or not {"H", "W"} <= set(letters) <= set("PHWC"):
        raise Unusable(
            f"layout {layout!r} must name H (rows) and W (columns), and may name P (frames) and C (colour), once each"
        )
    if len(axes) != len(shape):
        raise Unusable(f"layout {layout!r} names {len(axes)} axes, but the shape is {shape}")
    if any(isinstance(axis, int) and axis >= size for axis, size in zip(axes, shape, strict=True)):
        raise Unusable(f"layout {layout!r} picks a plane that shape {shape} does not have; planes count from 0")
    return axes


def ambiguous(shape: tuple[int, ...], as_frames: str, as_colour: str) -> Unusable:
    return Unusable(
        f"shape {shape} may be one colour image or {shape[as_frames.index('P')]} grey frames; "
        f"give {option(as_colour)} for the first or {option(as_frames)} for the second"
    )


def by_rank(shape: tuple[int, ...], three: str, four: str) -> str:
    """The usual layout of a format whose arrays have no axis labels."""
    if not 2 <= len(shape) <= 4:
        raise Unusable(f"frames have 2 to 4 axes, but the shape is {shape}")
    return ("HW", three, four)[len(shape) - 2]


def array_axes(shape: tuple[int, ...], layout: str | None) -> Axes:
    """Frames first and colour last, as in NumPy."""
    if layout is None and len(shape) == 3 and (shape[2] == 3 or shape[2] <= 4 < shape[1]):
        raise ambiguous(shape, "PHW", "HWC")
    return parse_layout(layout or by_rank(shape, "PHW", "PHWC"), shape)
