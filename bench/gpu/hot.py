"""The kernels in which the methods spend their time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mfsr import kernels
from mfsr.data_gen.motion import random_motion
from mfsr.kernels.device import Device


def hot_calls(device: Device, side: int) -> dict[str, Callable[[], Any]]:
    """Each on an image of `side` x `side`. The cubic warps are between that and 8 frames of half its size."""
    rng, shape, half = np.random.default_rng(0), (side, side), (side // 2, side // 2)

    def noise(*shape: int) -> Any:
        return device.asarray(rng.standard_normal(shape, np.float32))

    image, other, out, one = noise(*shape), noise(*shape), device.full(shape, 0), device.full((), 1)
    turn = kernels.Sampling(random_motion(rng, 2, shape, 1, 2.0, 1.0)[1], shape)
    burst, frames = kernels.Sampling(random_motion(rng, 8, half, 2, 2.0, 1.0), half), np.stack([noise(*half)] * 8)
    weights = np.stack([other] * 8)
    return {
        "diagonal_product": partial(kernels.diagonal_product, image, other, out=out),
        "rbf": partial(kernels.rbf, image, noise(31), limits=(-3, 3), out=out),
        "gaussian_blur": partial(kernels.gaussian_blur, image, 1.0, out=out),
        "warp, linear": partial(kernels.warp, image, turn, shape, "linear", out=out),
        "warp, cubic": partial(kernels.warp, image, burst, half, out=frames),
        "warp_adjoint, cubic": partial(kernels.warp_adjoint, frames, burst, shape, out=out),
        "cg_advance": partial(kernels.cg_advance, out, other.copy(), image, image, one, one),
        "filter_bank_normal, 8 of 3x3": partial(kernels.filter_bank_normal, image, noise(8, 3, 3), weights, out=out),
        "filter_bank_rbf, 48 of 7x7": partial(
            kernels.filter_bank_rbf, image, noise(48, 7, 7) / 7, noise(48, 31), limits=(-3, 3), out=out
        ),
        "filter_bank_rbf, 32 of 3x3x8": partial(
            kernels.filter_bank_rbf, weights, noise(32, 8, 3, 3) / 8, noise(32, 11), limits=(-4, 4), out=weights.copy()
        ),
    }
