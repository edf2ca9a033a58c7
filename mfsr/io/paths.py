"""From what people type to a list of files."""

import glob
import os
import re
from pathlib import Path

from .formats import FORMATS, PICTURES, suffix


def expand(argument: str | os.PathLike[str]) -> list[tuple[Path, str | None]]:
    """List the files that a path, folder or pattern means, each with the part named after ``::``, if any."""
    text, part = os.fspath(argument), None
    if "::" in text and not Path(text).exists():
        text, part = text.rsplit("::", 1)
    if not text:
        raise ValueError("a path to the frames is empty")
    path = Path(text).expanduser()
    if path.is_dir():
        files = _folder(path)
    elif path.exists():
        files = [path]
    elif re.search(r"[*?\[]", path.name if path.parent.is_dir() else text):
        files = _pattern(path)
    else:
        raise FileNotFoundError(f"{path}: no such file or folder")
    return [(file, part) for file in files]


def matches(argument: str) -> list[str]:
    """The files and folders that a pattern matches, for shells that leave it alone. Anything else is itself."""
    found = [] if Path(argument).exists() else glob.glob(argument, recursive=True)  # noqa: PTH207
    return [str(path) for path in sorted(map(Path, found), key=natural_order)] or [argument]


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """A sort key that puts f2 before f10."""
    pieces = re.split(r"(\d+)", str(path).casefold())
    return [int(piece) if k % 2 else piece for k, piece in enumerate(pieces)], str(path)


def _folder(folder: Path) -> list[Path]:
    files = _images(list(folder.iterdir()))
    if not files:
        raise ValueError(f"{folder}: the folder holds no image files")
    # A video beside its own decoded frames, or a calibration array beside pictures, is not more frames.
    kinds = {FORMATS[suffix(file)] for file in files}
    if len(kinds) > 1 and not kinds <= PICTURES:
        suffixes = ", ".join(sorted({suffix(file) for file in files}))
        raise ValueError(f"{folder}: the folder mixes {suffixes} files; name the ones to use, or give a pattern")
    return files


def _pattern(pattern: Path) -> list[Path]:
    # A folder that exists is meant literally, though it be called "run [2]".
    base = next(parent for parent in pattern.parents if parent.is_dir())
    found = glob.glob(str(pattern.relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
    if files := _images([base / match for match in found]):
        return files
    raise FileNotFoundError(f"{pattern}: no image file matches")


def _images(paths: list[Path]) -> list[Path]:
    wanted = (path for path in paths if suffix(path) in FORMATS and not path.name.startswith(".") and not path.is_dir())
    return sorted(wanted, key=natural_order)
