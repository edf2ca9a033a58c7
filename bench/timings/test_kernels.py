"""The main kernels beside OpenCV's and PyTorch's. Each peer is checked to compute the same thing."""

from collections.abc import Callable

import cv2
import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from mfsr import kernels
from mfsr.data_gen.motion import random_motion, sample_positions

_SIGMA, _TAPS = 2.5, 21
Call = Callable[[], np.ndarray]


class Ours:
    def __init__(self, size: int) -> None:
        rng = np.random.default_rng(0)
        self.frame_shape = (size // 2, size // 2)
        self.image = kernels.gaussian_blur(rng.standard_normal((size, size), np.float32), 3.0)
        self.motion = random_motion(rng, 8, self.frame_shape, 2, max_shift=2.0, max_rotation=1.0)
        self.frames = kernels.warp(self.image, self.motion, self.frame_shape)

    def warp(self) -> Call:
        return lambda: kernels.warp(self.image, self.motion, self.frame_shape)

    def warp_adjoint(self) -> Call:
        return lambda: kernels.warp_adjoint(self.frames, self.motion, self.image.shape)

    def gaussian_blur(self) -> Call:
        return lambda: kernels.gaussian_blur(self.image, _SIGMA)


class OpenCV(Ours):
    def warp(self) -> Call:
        matrices = self.motion[:, ::-1][:, :, [1, 0, 2]]
        flags, frames = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, np.empty_like(self.frames)

        def call() -> np.ndarray:
            for matrix, frame in zip(matrices, frames, strict=True):
                cv2.warpAffine(self.image, matrix, self.frame_shape, frame, flags, cv2.BORDER_REFLECT)
            return frames

        return call

    def gaussian_blur(self) -> Call:
        return lambda: cv2.GaussianBlur(self.image, (_TAPS, _TAPS), _SIGMA, borderType=cv2.BORDER_REFLECT)


class PyTorch(Ours):
    """The sampling grid is built beforehand and the blur pads with zeros, both of which favour PyTorch."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.torch = pytest.importorskip("torch")
        positions = np.moveaxis(sample_positions(self.motion, self.frame_shape)[:, ::-1], 1, -1)
        self.grid = self.torch.tensor((2 * positions + 1) / size - 1, dtype=self.torch.float32)
        self.batch = self.torch.from_numpy(self.image).expand(len(self.motion), 1, -1, -1)

    def warp(self) -> Call:
        sample = self.torch.nn.functional.grid_sample
        return lambda: sample(self.batch, self.grid, "bicubic", "reflection", align_corners=False)[:, 0].numpy()

    def warp_adjoint(self) -> Call:
        image = self.batch.detach().requires_grad_()
        frames = self.torch.nn.functional.grid_sample(image, self.grid, "bicubic", "reflection", align_corners=False)
        values = self.torch.from_numpy(self.frames)[:, None]
        return lambda: self.torch.autograd.grad(frames, image, values, retain_graph=True)[0].sum((0, 1)).numpy()

    def gaussian_blur(self) -> Call:
        taps = self.torch.from_numpy(cv2.getGaussianKernel(_TAPS, _SIGMA, cv2.CV_32F))[None, None]
        conv = self.torch.nn.functional.conv2d
        return lambda: conv(conv(self.batch[:1], taps, padding="same"), taps.mT, padding="same")[0, 0].numpy()


_LIBRARIES = {"mfsr": Ours, "OpenCV": OpenCV, "PyTorch": PyTorch}
_CASES = [
    (k, name) for k in ("warp", "warp_adjoint", "gaussian_blur") for name, c in _LIBRARIES.items() if k in vars(c)
]


@pytest.mark.benchmark(max_time=0.5, warmup=True, warmup_iterations=1)
@pytest.mark.parametrize("size", [512, 2048])
@pytest.mark.parametrize(("kernel", "library"), _CASES)
def test_kernel(benchmark: BenchmarkFixture, kernel: str, library: str, size: int) -> None:
    inputs = _LIBRARIES[library](size)
    result, ours = benchmark(getattr(inputs, kernel)()), getattr(Ours, kernel)(inputs)()
    benchmark.extra_info["label"] = f"{kernel}, {size}x{size}, {library}"
    # The peers' cubic has a = -3/4 where ours has -1/2, so the results agree only roughly.
    inside = np.s_[..., 32:-32, 32:-32]
    assert np.std((result - ours)[inside]) < 0.1 * np.std(ours[inside])
