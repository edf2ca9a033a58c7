"""The motion file: JSON, one frame's matrix to a line."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from .atomic import replacing
from .errors import Unusable, reading
from .header import check_keys

_FIXED = {"format": "mfsr-motion", "version": 1, "kind": "affine"}
_KEYS = (*_FIXED, "scale", "matrices")


def save_motion(path: str | os.PathLike[str], motion: np.ndarray, scale: int) -> None:
    """Write (P, 2, 3) matrices, and the scale of the output that they point into, atomically and exactly."""
    content: dict[str, Any] = _FIXED | {"scale": np.asarray(scale).item(), "matrices": np.asarray(motion).tolist()}
    with reading(path):
        _validate(content)
    matrices = ",\n".join(f"    {json.dumps(matrix)}" for matrix in content.pop("matrices"))
    head = "".join(f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in content.items())
    with replacing(Path(path)) as draft:
        draft.write_text(f'{{\n{head}  "matrices": [\n{matrices}\n  ]\n}}\n', encoding="utf-8")


def load_motion(path: str | os.PathLike[str]) -> tuple[np.ndarray, int]:
    """Read a motion file: the (P, 2, 3) float64 matrices, and the scale."""
    with reading(path):
        try:
            content = json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise Unusable(f"not a JSON motion file: {error}") from None
        _validate(content)
    return np.array(content["matrices"], np.float64), int(content["scale"])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise Unusable(f"key {repeated[0]!r} is given twice")
    return dict(pairs)


def _validate(content: Any) -> None:
    if not isinstance(content, dict):
        raise Unusable(f"a motion file is an object with the keys {', '.join(_KEYS)}")
    check_keys(content, _FIXED, _KEYS, _KEYS)
    scale, matrices = content["scale"], content["matrices"]
    if not _is_number(scale) or scale < 1 or scale % 1:
        raise Unusable(f"scale must be a whole number, 1 or more, not {scale!r}")
    if not isinstance(matrices, list) or not matrices:
        raise Unusable("matrices must be a list with one matrix for each frame")
    for frame, matrix in enumerate(matrices):
        if not (_is_list(matrix, 2) and all(_is_list(row, 3) and all(map(_is_number, row)) for row in matrix)):
            raise Unusable(f"matrices[{frame}] must be two rows of three finite numbers, not {json.dumps(matrix):.120}")


def _is_list(value: Any, length: int) -> bool:
    return isinstance(value, list) and len(value) == length


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max
