"""The optional libraries, and what a user is told when one is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

EXTRAS = {
    "cluster": ("distributed",),
    "cuda": ("numba-cuda", "cupy"),
    "fits": ("astropy",),
    "plot": ("matplotlib",),
    "train": ("matplotlib", "scikit-image"),
    "video": ("av",),
}


@contextmanager
def needing(extra: str, what: object) -> Iterator[None]:
    """Around the import of an `extra`'s library, for `what`: a file, or a few words."""
    try:
        yield
    except ModuleNotFoundError as error:
        install = f"python -m pip install {' '.join(EXTRAS[extra])}"
        message = f"{what}: needs mfsr's '{extra}' extra; install it with: {install}"
        raise ModuleNotFoundError(message, name=error.name) from error
