"""Refusing what cannot fit, before any of it is allocated or written."""

import math
import os
import shutil
from functools import cache
from pathlib import Path


def check_memory(size: int, what: str, advice: str) -> None:
    """Raise if `what`, of `size` bytes, is larger than this machine's memory."""
    if size > _memory():
        raise ValueError(f"{what} would take {size / 1e9:.3g} GB, but memory is {_memory() / 1e9:.3g} GB: {advice}")


def check_disk(size: int, folder: Path) -> None:
    """Raise unless `folder` has room for `size` bytes."""
    if size > (free := shutil.disk_usage(folder).free):
        raise OSError(f"it needs {size / 1e9:.3g} GB, but {folder} has {free / 1e9:.3g} GB free")


@cache
def _memory() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
