"""The geometry and optics of a tilted multi-line scan camera: Klatzer, section 4."""

import dataclasses
import math
import os
import re
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ...io import rig_file
from ..motion import compose, corners, shift, zoom
from ..psf import GaussianPSF, gaussian_psf

# The smallest and largest value of each number.
_WHOLE = {"lines": (1, 64), "width": (1, 2**20), "scale": (1, 8)}
_REAL = {"spacing": (-4096, 4096), "tilt": (-30, 30), "step": (-8, 8), "noise": (0, 0.5)}
_SMALLEST_STEP = 0.05


@dataclasses.dataclass(frozen=True, kw_only=True)
class LineScanRig:
    """Sensor lines that each give an image of an object moving past. In pixels, pixel j of line l at read-out t sees

        row = t step + j sin(tilt) + l spacing cos(tilt),    col = j cos(tilt) - l spacing sin(tilt).

    Parameters
    ----------
    lines, spacing
        How many lines are read out, and the pixels from each to the next.
    tilt
        The sensor's angle, in degrees.
    step
        Pixels that the object advances per read-out.
    psf
        A Gaussian's sigma in sensor pixels, its (row, col), or a (row, col) for each colour channel.
    noise
        Standard deviation, as a fraction of white.
    width
        Pixels in a line. Narrower frames are taken as a part of it.
    scale
        The scale that the rig is built for.
    offsets
        What calibration adds to each line's (row, col).
    blur_after_sampling
        Blur the frames, as Klatzer's eq. 1 does, and not the scene, as a lens does.
    """

    lines: int = 4
    spacing: float
    tilt: float
    step: float
    psf: Any = (0.6, 0.5)
    noise: float = 2 / 255
    width: int = 2320
    scale: int = 2
    offsets: Any = ()
    blur_after_sampling: bool = False
    name: str = "custom"

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {key: _number(key, getattr(self, key)) for key in _WHOLE | _REAL}
        if abs(self.step) < _SMALLEST_STEP:
            raise ValueError(f"step must be at least {_SMALLEST_STEP} pixels per read-out in size, not {self.step}")
        sigma = _numbers(self.psf.sigma if isinstance(self.psf, GaussianPSF) else self.psf)
        if sigma is None or sigma.shape not in ((), (2,), (1, 2), (3, 2)):
            raise ValueError(f"psf must be a sigma, its [row, col], or three such pairs, not {self.psf!r}")
        offsets = _numbers(self.offsets)
        if offsets is None or offsets.shape not in ((0,), (self.lines, 2)):
            raise ValueError(f"offsets must be [] or a [row, col] for each of {self.lines} lines, not {self.offsets!r}")
        if not isinstance(self.blur_after_sampling, bool):
            raise ValueError(f"blur_after_sampling must be true or false, not {self.blur_after_sampling!r}")
        if not isinstance(self.name, str) or re.search(r"[\x00-\x1f\x7f]", self.name):
            raise ValueError(f"name must be one line of text, not {self.name!r}")
        checked |= {"psf": gaussian_psf(sigma), "offsets": tuple(map(tuple, offsets.tolist()))}
        for key, value in checked.items():
            object.__setattr__(self, key, value)

    @classmethod
    def preset(cls, name: str) -> "LineScanRig":
        """One of the paper's two set-ups: "tilt-1.75" or "tilt-1.15"."""
        if name not in PRESETS:
            raise ValueError(f"the presets are {' and '.join(PRESETS)}, not {name!r}")
        return PRESETS[name]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "LineScanRig":
        values: dict[str, Any] = {"name": Path(path).stem} | rig_file.load_rig(path)
        try:
            return cls(**values)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a TOML file that a person can edit."""
        rig_file.save_rig(path, self.values())

    def values(self) -> dict[str, Any]:
        """The parameters as plain numbers and tuples."""
        sigma = self.psf.sigma
        return vars(self) | {"psf": sigma if len(sigma) > 1 else sigma[0]}

    def replace(self, **changes: Any) -> "LineScanRig":
        """This rig with some of its parameters changed."""
        return dataclasses.replace(self, **changes)

    def placement(self) -> np.ndarray:
        """For each line, the matrix from (read-out, pixel, 1) to the object's (row, col) in pixels: (lines, 2, 3)."""
        sin, cos = math.sin(math.radians(self.tilt)), math.cos(math.radians(self.tilt))
        places = np.outer(self.spacing * np.arange(self.lines), (cos, -sin)) + (self.offsets or 0)
        return compose(shift(places), np.array([[self.step, sin, 0], [0, cos, 0]]))

    def lags(self) -> np.ndarray:
        """(lines, 2): line l's (read-out, pixel) sees what the first line sees at (read-out, pixel) + lags[l]."""
        placement = self.placement()
        return (placement[:, :, 2] - placement[0, :, 2]) @ np.linalg.inv(placement[0, :, :2]).T

    def geometry(self, frame_shape: tuple[int, int], scale: int | None = None) -> tuple[np.ndarray, tuple[int, int]]:
        """The motion onto, and the shape of, the largest upright rectangle that all lines cover."""
        scale = self.scale if scale is None else _number("scale", scale)
        placement = self.placement()
        # Of a frame's four corners, the second in each direction is where its full cover begins.
        ordered = np.sort(corners(placement, frame_shape), axis=-1)
        first, last = ordered[..., 1].max(axis=0), ordered[..., 2].min(axis=0)
        shear = (frame_shape[1] - 1) * abs(placement[0, 0, 1])
        rows, cols = np.floor(scale * (last - first + 1) + 1e-6).astype(int).tolist()
        if min(rows, cols) < 1 or (frame_shape[0] - 1) * abs(self.step) < shear:
            needed = np.ceil(np.ptp(self.lags(), axis=0) + np.array([shear / abs(self.step), 0]) + 1).astype(int)
            raise ValueError(
                f"the lines share no area in {frame_shape[0]} read-outs of {frame_shape[1]} pixels: "
                f"this rig needs more than {needed[0]} read-outs of that width, and {needed[1]} pixels"
            )
        return compose(zoom(scale), shift(-first), placement), (rows, cols)


def as_rig(rig: "LineScanRig | str | os.PathLike[str]") -> LineScanRig:
    """What `rig=` means: a rig, a preset's name or a rig file."""
    if isinstance(rig, LineScanRig):
        return rig
    if isinstance(rig, str) and rig in PRESETS:
        return PRESETS[rig]
    if isinstance(rig, str | os.PathLike) and Path(rig).is_file():
        return LineScanRig.load(rig)
    raise ValueError(f"rig must be a LineScanRig, a preset ({', '.join(PRESETS)}) or a rig file; there is no {rig}")


def _number(key: str, value: Any) -> Any:
    low, high = (_WHOLE | _REAL)[key]
    whole = key in _WHOLE
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not low <= float(value) <= high
        or (whole and value % 1)
    ):
        raise ValueError(f"{key} must be a {'whole ' * whole}number from {low} to {high}, not {value!r}")
    return round(float(value)) if whole else float(value)


def _numbers(values: Any) -> np.ndarray | None:
    """`values` as float64, or None unless they are a regular array of finite numbers."""
    try:
        array = np.asarray(values)
    except ValueError:
        return None
    return array.astype(np.float64) if array.dtype.kind in "iuf" and np.isfinite(array).all() else None


def _preset(tilt: float, spacing: int) -> LineScanRig:
    step = spacing / ((spacing + 0.5) * math.cos(math.radians(tilt)))  # each line lags by half a read-out more
    return LineScanRig(name=f"tilt-{tilt}", spacing=spacing, tilt=tilt, step=step)


PRESETS = {rig.name: rig for rig in (_preset(1.75, 8), _preset(1.15, 12))}
