"""Errors that name the file at fault."""

from collections.abc import Iterator
from contextlib import contextmanager


class Unusable(ValueError):
    """The content was decoded, and is not what was asked for. `reading` adds the file's name."""


class FileError(OSError):
    """An error that already names its file."""


BAYER = "holds a raw Bayer mosaic, which is neither grey nor colour; demosaic it first"
TRUNCATED = "the file is cut short"


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Put `name` on whatever goes wrong inside. Decoders report a damaged file with any exception type they like."""
    try:
        yield
    except Unusable as error:
        raise ValueError(f"{name}: {error}") from None
    except MemoryError as error:
        raise MemoryError(f"{name}: too large for memory ({error})") from error
    except ImportError:
        raise
    except Exception as error:
        raise FileError(f"{name}: cannot be read: {getattr(error, 'strerror', None) or error}") from error
