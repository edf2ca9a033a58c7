"""What mfsr's own file formats all check: their name and version, and their keys. Call these within `reading`."""

from collections.abc import Collection, Mapping
from typing import Any

from .errors import Unusable


def check_fixed(content: Mapping[str, Any], fixed: Mapping[str, Any]) -> None:
    """Raise unless `content` has each of the `fixed` values."""
    for key, value in fixed.items():
        if (found := content.get(key)) != value:
            raise Unusable(f"{key} is {found!r}, but this version of mfsr reads only {value!r}")


def check_keys(
    content: Mapping[str, Any], fixed: Mapping[str, Any], known: Collection[str], required: Collection[str]
) -> None:
    """Check a file that people edit. It may have the `fixed` and the `known` keys, and must have those `required`."""
    check_fixed({**fixed, **content}, fixed)  # first, so that a later version is refused for that, not for its new keys
    if unknown := [key for key in content if key not in fixed and key not in known]:
        raise Unusable(f"unknown key {unknown[0]!r}; the keys are {', '.join(known)}")
    if missing := [key for key in required if key not in content]:
        raise Unusable(f"key {missing[0]!r} is missing")
