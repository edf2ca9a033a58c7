"""The rig file: TOML with a comment on each key. What the values may be is `LineScanRig`'s business."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from .atomic import replacing
from .errors import Unusable, reading
from .header import check_keys

_FIXED = {"format": "mfsr-rig", "version": 1}
_REQUIRED = ("lines", "spacing", "tilt", "step", "psf")
_COMMENTS = {
    "name": "a label for reports and datasets",
    "lines": "sensor lines that are read out",
    "spacing": "pixels from one line to the next; negative if the lines are stored in the other order",
    "tilt": "degrees by which the sensor is turned",
    "step": "pixels that the object advances per read-out; negative for the other direction",
    "psf": "Gaussian sigma in pixels: [along, across] the transport, or a pair for each colour channel",
    "noise": "standard deviation, as a fraction of white",
    "width": "pixels in a line",
    "scale": "output pixels to a sensor pixel",
    "offsets": "[along, across] pixels by which each line lies off its place, or []",
    "blur_after_sampling": "true to blur the frames, as the paper does, and not the scene, as a lens does",
}


def rig_text(values: dict[str, Any]) -> str:
    """The file's content. JSON's spelling of these values is also TOML's."""
    head = "".join(f"{key} = {json.dumps(value)}\n" for key, value in _FIXED.items())
    entries = (
        f"\n# {text}\n{key} = {json.dumps(values[key], ensure_ascii=False)}\n" for key, text in _COMMENTS.items()
    )
    return head + "".join(entries)


def parse_rig(text: str) -> dict[str, Any]:
    """The values in a rig file's content. Call it within `reading`."""
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = "".join(text.split("\n")[int(number) - 1].strip() for number in re.findall(r"at line (\d+)", str(error)))
        raise Unusable(f"not a TOML rig file: {error}" + (f": {line:.80}" if line else "")) from None
    check_keys(values, _FIXED, _COMMENTS, _REQUIRED)
    return {key: value for key, value in values.items() if key not in _FIXED}


def save_rig(path: str | os.PathLike[str], values: dict[str, Any]) -> None:
    with replacing(Path(path)) as draft:
        draft.write_text(rig_text(values), encoding="utf-8")


def load_rig(path: str | os.PathLike[str]) -> dict[str, Any]:
    with reading(path):
        content = Path(path).read_bytes()
        # Only a comment or the name can hold a character that is not ASCII, so a wrong code page does no harm.
        text = content.decode(json.detect_encoding(content), errors="replace")
        return parse_rig("\n".join(text.splitlines()).replace("\N{NO-BREAK SPACE}", " "))
