"""Single kernels beside a copy, CuPy's `ndimage` and PyTorch's `grid_sample`."""

from functools import partial
from typing import Any

import numpy as np

from mfsr import kernels
from mfsr.kernels.device import to_host

from .hot import hot_calls
from .setting import Setting, check_agreement, judge

# The arrays of the image's size that each must read or write.
_STREAMS = {"diagonal_product": 3, "rbf": 2, "gaussian_blur": 2, "warp, linear": 2}


def bandwidth(setting: Setting) -> None:
    side = setting.size(8192, 16)
    calls, source = hot_calls(setting.device, side), setting.scene(side, side)
    copy = setting.time(f"copy, {side}x{side}", partial(np.copyto, source.copy(), source))
    print(f"copy bandwidth: {2e-6 * source.nbytes / copy:.0f} GB/s, read and written")
    for name, streams in _STREAMS.items():
        judge(f"{name}, % of copy bandwidth", 50 * streams * copy / setting.time(name, calls[name]), at_least=70)


def cubic_warp(setting: Setting) -> None:
    """The peers' cubics differ from Keys's, so they agree only roughly. `ndimage` has no adjoint."""
    side = setting.size(4096, 16)
    half, camera = (side // 2, side // 2), setting.camera(side // 2, side // 2)
    image = kernels.gaussian_blur(setting.scene(side, side), 2.0)
    frames = kernels.warp(image, camera.sampling, half)
    spread = kernels.warp_adjoint(frames, camera.sampling, (side, side))
    print(f"between {side}x{side} and 8 frames of half that")
    forward = setting.time("warp", partial(kernels.warp, image, camera.sampling, half, out=frames))
    back = setting.time("adjoint", partial(kernels.warp_adjoint, frames, camera.sampling, (side, side), out=spread))

    source, motion, result = (setting.xp.asarray(to_host(array)) for array in (image, camera.motion, frames * 0))

    def by_ndimage() -> None:
        for matrix, frame in zip(motion, result, strict=True):
            setting.ndimage.affine_transform(source, matrix, 0, half, frame, order=3, mode="reflect", prefilter=False)

    peers = [setting.time("warp, ndimage", by_ndimage)]
    check_agreement("ndimage", result, frames, 0.15)
    if torch := setting.torch():
        tensor = partial(torch.tensor, dtype=torch.float32, device=setting.torch_device)
        places = torch.einsum(
            "kab,bij->kija", tensor(camera.motion), tensor(np.vstack([np.indices(half), np.ones((1, *half))]))
        )
        grid, pixels = (2 * places.flip(-1).contiguous() + 1) / side - 1, tensor(to_host(image)).requires_grad_()

        def by_torch() -> Any:
            return torch.nn.functional.grid_sample(pixels.expand(8, 1, -1, -1), grid, "bicubic", "reflection", False)

        sampled, upstream = by_torch(), tensor(to_host(frames))[:, None]
        adjoint = partial(torch.autograd.grad, sampled, pixels, upstream, retain_graph=True)
        check_agreement("grid_sample", sampled.detach().cpu().numpy()[:, 0], frames, 0.15)
        peers.append(setting.time("warp, grid_sample", by_torch))
        judge("adjoint's speed over grid_sample's", setting.time("adjoint, grid_sample", adjoint) / back, at_least=2)
    judge("warp's speed over the faster peer's", min(peers) / forward, at_least=2)


def hot_kernels(setting: Setting) -> None:
    side = setting.size(4096, 16)
    for name, call in hot_calls(setting.device, side).items():
        setting.time(f"{name}, {side}x{side}", call)


def compile_hot_kernels(setting: Setting) -> None:
    for call in hot_calls(setting.device, 16).values():
        call()
