"""Writing without losing anything."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import FileError


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Raise, before any work is done, if an output cannot be written or would replace an input or another output."""
    inputs = list(inputs)
    seen = set()
    for path in outputs:
        target = path.resolve()
        if target in seen:
            raise ValueError(f"{path}: named for two outputs; give each its own file")
        seen.add(target)
        with writing(path):
            if target.exists():
                if any(target.samefile(other) for other in inputs):
                    raise ValueError(f"{path}: the output would replace an input; choose another name")
                if not target.is_file():
                    raise OSError("it is not an ordinary file")
                if not os.access(target, os.W_OK):
                    raise OSError("it is read-only")
            if not target.parent.is_dir():
                raise OSError(f"there is no folder {path.parent}")
            tempfile.TemporaryFile(dir=target.parent).close()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a hidden path to write to, which takes the place of `path` only once it is whole and on disk."""
    check_outputs([path])
    target = path.resolve()
    draft = target.with_name(f".mfsr-{secrets.token_hex(8)}.tmp")
    with writing(path):
        try:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def writing(path: object) -> Iterator[None]:
    """Put `path` on an error inside, unless that is another file's."""
    try:
        yield
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"{path}: cannot be written: {error.strerror or error}") from error
