"""What a caller may say about a reconstruction, checked before any work."""

from dataclasses import dataclass
from typing import Any

from .imaging.budget import DEFAULT_MEMORY
from .imaging.linescan import as_rig
from .imaging.psf import as_psf
from .kernels.device import select_device
from .methods.problem import METHODS
from .selection import checked_number, checked_scale

_SET_BY_A_RIG = ("motion", "shape", "reference", "frame_range", "sharpest")


@dataclass(kw_only=True)
class Options:
    """The arguments of `reconstruct`, which describes them."""

    scale: int | None = None
    method: str = "auto"
    motion: Any = None
    psf: Any = None
    shape: tuple[int, int] | None = None
    rig: Any = None
    model: Any = None
    mask: Any = None
    noise: float | None = None
    data_range: float | None = None
    uncertainty: bool = False
    device: str = "auto"
    reference: int | None = None
    region: tuple[int, int, int, int] | None = None
    frame_range: slice | None = None
    sharpest: float | None = None
    layout: str | None = None
    memory: float = DEFAULT_MEMORY
    cluster: Any = None
    progress: Any = None

    def __post_init__(self) -> None:
        if self.method not in ("auto", *METHODS):
            raise ValueError(f"method must be one of auto, {', '.join(METHODS)}, not {self.method!r}")
        if self.model is not None and self.method not in ("auto", "learned"):
            raise ValueError(f"model is for the method 'learned', not for {self.method!r}")
        self.scale = None if self.scale is None else checked_scale(self.scale)
        self.psf = None if self.psf is None else as_psf(self.psf)
        self.noise = checked_number("noise", self.noise, 0)
        self.sharpest = checked_number("sharpest", self.sharpest, 0, 1, above=True)
        self.data_range = checked_number("data_range", self.data_range, 0, above=True)
        self.memory = checked_number("memory, in GB,", self.memory, 0, 1e5, above=True) or DEFAULT_MEMORY
        if self.rig is not None:
            self.rig = as_rig(self.rig)
            if clashes := [name for name in _SET_BY_A_RIG if getattr(self, name) is not None]:
                raise ValueError(f"{clashes[0]} cannot be used with rig, which sets the frames' geometry itself")
        elif self.shape is not None and self.motion is None:
            raise ValueError("shape needs motion: without it the output is `scale` times the frames' size")
        if self.cluster is None:
            select_device(self.device)
        elif not hasattr(self.cluster, "nthreads"):
            raise ValueError(f"cluster must be a dask.distributed.Client, not {self.cluster!r}")

    def report(self, stage: str, fraction: float) -> None:
        if self.progress:
            self.progress(stage, fraction)
