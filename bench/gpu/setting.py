"""What all measurements share: the device, the peers' libraries on it, generated inputs, and the clock."""

import statistics
import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from mfsr import ImagingModel, kernels
from mfsr.data_gen.motion import random_motion
from mfsr.kernels.device import Array, select_device, to_host

PSF = 0.5


class Setting:
    """The peers run on a real GPU if ours do, and else on the CPU, with SciPy in CuPy's place."""

    def __init__(self, device: str, quick: bool) -> None:
        self.device, self.quick, self.rng = select_device(device), quick, np.random.default_rng(0)
        self.on_gpu = self.device.description.startswith("CUDA, ")
        self.xp = import_module("cupy" if self.on_gpu else "numpy")
        self.ndimage, self.sparse = (
            import_module("cupyx." * self.on_gpu + f"scipy.{name}") for name in ("ndimage", "sparse")
        )
        self.torch_device = "cuda" if self.on_gpu else "cpu"

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def torch(self) -> Any:
        """PyTorch, or None if it is not installed."""
        if not find_spec("torch"):
            print("PyTorch is not installed, so it is left out")
            return None
        torch = import_module("torch")
        torch.backends.cudnn.benchmark = True
        return torch

    def scene(self, *shape: int) -> Array:
        """Blobs with sharp edges, within 0..1."""
        noise = self.device.asarray(self.rng.standard_normal(shape, np.float32))
        return 0.5 + 0.4 * np.tanh(40 * kernels.gaussian_blur(noise, 3.0))

    def camera(self, rows: int, cols: int) -> ImagingModel:
        """8 frames of this shape, x2, from a hand-held camera."""
        return ImagingModel(random_motion(self.rng, 8, (rows, cols), 2, 2.0, min(1, 256 / cols)), (rows, cols), PSF)

    def photograph(self, camera: ImagingModel, scene: Array) -> np.ndarray:
        frames = to_host(camera.forward(scene))
        return frames + np.float32(0.01) * self.rng.standard_normal(frames.shape, np.float32)

    def time(self, name: str, call: Callable[[], Any]) -> float:
        """Print and return the median milliseconds of a call, after one to warm up. Short calls run back to back."""

        def clock(repeats: int) -> float:
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            if self.on_gpu:
                self.xp.cuda.Device().synchronize()
            return 1000 * (time.perf_counter() - start) / repeats

        clock(1)
        times = [clock(1)]
        if not self.quick and times[0] < 1000:
            times = [clock(max(1, int(20 / times[0]))) for _ in range(3 if times[0] > 100 else 9)]
        median = statistics.median(times)
        print(f"{name:<56} {median:10.3f} ms  ({min(times):.3f} to {max(times):.3f})")
        return median


def judge(name: str, value: float, *, at_least: float = -np.inf, at_most: float = np.inf) -> None:
    """Print a figure beside its target."""
    target = f">= {at_least:g}" if at_most == np.inf else f"<= {at_most:g}"
    print(f"{name:<56} {value:10.3f}     target {target}: {'met' if at_least <= value <= at_most else 'MISSED'}")


def check_agreement(name: str, theirs: Array, ours: Array, tolerance: float) -> None:
    """Raise unless a peer computes what we do, away from the borders."""
    theirs, ours = to_host(theirs), to_host(ours)
    middle = (..., *(slice(size // 4, -size // 4) for size in ours.shape[-2:]))
    if not (error := np.std((theirs - ours)[middle]) / np.std(ours[middle])) < tolerance:
        raise AssertionError(f"{name} differs from mfsr by {error:.2g} of the result's deviation")
