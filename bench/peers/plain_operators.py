"""Our own solvers on plain CuPy or SciPy operators: the same algorithm, without our warp, blur or fused prior.

Several things favour it: sampling matrices are kept from one solve to the next, the prior pads with zeros, and the
pointwise steps and CG's updates are still our fused kernels.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from scipy.sparse import csr_matrix

from mfsr.kernels import Sampling
from mfsr.kernels.device import Array, Device

from .scipy import sampling_matrix


@contextmanager
def plain_operators(device: Device, ndimage: Any, sparse: Any) -> Iterator[None]:
    """Within this context, `device` works on single planes with these two libraries."""
    known: dict[Any, Any] = {}

    def matrices(sampling: Sampling, method: Any, shape: tuple[int, int]) -> Any:
        if (key := (sampling.motion.tobytes(), sampling.frame_shape, method, shape)) not in known:
            matrix = csr_matrix(sampling_matrix(sampling, method, shape))
            matrix.sum_duplicates()
            known[key] = sparse.csr_matrix(matrix), sparse.csr_matrix(matrix.T.tocsr())
        return known[key]

    def warp(images: Array, sampling: Sampling, method: Any, wrap: bool, frames: Array) -> None:
        for image, out in zip(images, frames, strict=True):
            out.reshape(-1)[...] = matrices(sampling, method, image.shape)[0] @ image.ravel()

    def warp_adjoint(frames: Array, sampling: Sampling, method: Any, wrap: bool, images: Array) -> None:
        for stack, out in zip(frames, images, strict=True):
            out.reshape(-1)[...] = matrices(sampling, method, out.shape)[1] @ stack.ravel()

    def blur(images: Array, down: Array, across: Array, wrap: bool, out: Array) -> None:
        ndimage.correlate1d(ndimage.correlate1d(images, down[0], 1), across[0], 2, output=out)

    def fuse(images: Array, bank: Array, axes: Any, recipe: Any, args: Any, add: bool, out: Array) -> None:
        total = sum(
            ndimage.convolve(
                weights * ndimage.correlate(images[0, 0], taps[0], mode="constant"), taps[0], mode="constant"
            )
            for taps, weights in zip(bank, args[0][0], strict=True)
        )
        out[...] = out + total if add else total

    with (
        patch.multiple(device.schedule("mfsr.kernels.warp"), warp=warp, warp_adjoint=warp_adjoint),
        patch.multiple(device.schedule("mfsr.kernels.blur"), blur=blur),
        patch.multiple(device.schedule("mfsr.kernels.filter_bank"), fuse=fuse),
    ):
        yield
