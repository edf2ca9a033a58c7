"""What `reconstruct` and `reconstruct_to_file` return."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from .notebook import as_html


@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """What a reconstruction estimated and did.

    Attributes
    ----------
    shape : the image's, (H, W) or (H, W, 3)
    motion : (P, 2, 3), as given or estimated
    psf : as given, or the estimated Gaussian's sigma in frame pixels
    noise : its standard deviation, as given or estimated
    used : (P,), False for a frame that was left out
    reference : the frame whose brightness the image has, and whose grid too, unless the motion was given
    contributing : how many frames' worth of detail fitted the image
    left_out : why each frame that was left out was
    notes : what else a user should know
    saturated : how many pixels were beyond the range of a file's integer type
    """

    shape: tuple[int, ...]
    scale: int
    motion: np.ndarray = field(repr=False)
    psf: Any
    noise: float
    used: np.ndarray = field(repr=False)
    method: str
    device: str
    reference: int
    contributing: float
    left_out: dict[int, str]
    notes: list[str]
    saturated: int = 0

    def summary(self) -> str:
        """A few lines on what was estimated and done."""
        used = int(self.used.sum())
        lines = [
            f"Method {self.method}, on {self.device}",
            f"PSF {_describe(self.psf)}; noise {self.noise:.3g}",
            f"Used {used} of {len(self.used)} frames, with frame {self.reference} as the reference",
        ]
        if self.contributing < 0.9 * used:
            lines.append(
                f"About {self.contributing:.1f} frames really contributed: where one affine motion does not fit "
                "the others, the result leans on the reference"
            )
        for reason, frames in groupby(sorted(self.left_out, key=lambda k: (self.left_out[k], k)), self.left_out.get):
            numbers = list(map(str, frames))
            lines.append(
                f"Left out, {reason}: {', '.join(numbers) if len(numbers) <= 12 else f'{len(numbers)} frames'}"
            )
        return "\n".join([*lines, *self.notes])

    def _repr_html_(self) -> str:
        return as_html(self.summary(), {})


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Report):
    """A reconstruction, with its `Report`. Arrays are NumPy's, in the frames' own units and with colour last.

    Attributes
    ----------
    image : float32, (H, W) or (H, W, 3)
    std : each pixel's standard deviation, if `uncertainty=True` asked for it
    valid : (H, W), True where a frame that was used covers the output
    """

    image: np.ndarray = field(repr=False)
    std: np.ndarray | None = field(default=None, repr=False)
    valid: np.ndarray = field(repr=False)

    def _repr_html_(self) -> str:
        return as_html(self.summary(), {"image": self.image, "std": self.std})


def _describe(psf: Any) -> str:
    if isinstance(psf, np.ndarray):
        return f"of {psf.shape[0]} x {psf.shape[1]} output pixels"
    pairs = getattr(psf, "sigma", [np.atleast_1d(psf)])
    return "sigma " + " / ".join(", ".join(f"{sigma:.2f}" for sigma in pair) for pair in pairs) + " frame pixels"
