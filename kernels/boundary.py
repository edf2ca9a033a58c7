"""Which pixel an index beyond the border stands for."""

from typing import Any

import numpy as np

from .jit import shared


def wraps(boundary: str) -> bool:
    """Whether the `boundary=` argument of a public kernel asks for periodic borders."""
    if boundary not in ("reflect", "wrap"):
        raise ValueError(f"boundary must be 'reflect' or 'wrap', not {boundary!r}")
    return boundary == "wrap"


@shared
def fold(index: Any, size: Any, wrap: Any) -> Any:
    """The pixel that `index` stands for: mirrored about the outer edge (d c b a | a b c d), or periodic."""
    if 0 <= index < size:
        return np.int32(index)
    mirrored = np.uint32(index if index >= 0 else -1 - index)
    copy = np.uint32(mirrored // np.uint32(size))  # 32-bit division: 64 bits are slow on a GPU
    inside = np.int32(mirrored - np.uint32(copy * np.uint32(size)))
    flipped = index < 0 if wrap else copy & 1 == 1
    return np.int32(size - 1 - inside) if flipped else inside


@shared
def unfold(index: Any, copy: Any, size: Any, wrap: Any) -> Any:
    """Where pixel `index` appears in the `copy`-th repeat of the image, which starts at `copy * size`."""
    return copy * size + (index if wrap or copy & 1 == 0 else size - 1 - index)
