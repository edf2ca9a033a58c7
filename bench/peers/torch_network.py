"""The networks of types A, B and C in PyTorch, made as quick as we know how.

Several things favour it: the start, the weights and the sampling matrix are made beforehand, filters and blurs pad
with zeros, and activations are read from a table.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from mfsr.data_gen.motion import sample_positions
from mfsr.methods.unrolled import Observation, UnrolledNetwork

_TABLE, _TABLE_REACH = 1024, 1.5  # its entries, and its range over the RBFs'

# Each bank and image size is to get code of its own. Past the limit, PyTorch would fall back on eager mode.
torch._dynamo.config.recompile_limit = 256
_compile = partial(torch.compile, dynamic=False)


def by_convolutions(image: Tensor, filters: Tensor, table: Tensor, limit: float) -> Tensor:
    """sum_i K_i' phi_i'(K_i image) for images (N, C, H, W), as one would write it."""
    filters, half = filters.contiguous(memory_format=torch.channels_last), filters.shape[-1] // 2
    responses = functional.conv2d(image.contiguous(memory_format=torch.channels_last), filters, padding=half)
    return functional.conv_transpose2d(_activate(responses, table, limit), filters, padding=half)


def by_products(image: Tensor, filters: Tensor, table: Tensor, limit: float) -> Tensor:
    """The same as two matrix products, which avoids the slow convolution onto few channels."""
    side, (rows, cols) = filters.shape[-1], image.shape[-2:]
    taps, places = filters.permute(0, 2, 3, 1), list(np.ndindex(side, side))
    padded = functional.pad(image, (side // 2,) * 4)
    patches = torch.cat([padded[..., i : i + rows, j : j + cols] for i, j in places], 1)
    responses = (taps.flatten(1) @ patches.flatten(2)).unflatten(2, (rows, cols))
    spread = taps.flip(1, 2).flatten(1).T @ _activate(responses, table, limit).flatten(2)
    planes = functional.pad(spread.reshape(len(image), len(places), -1, rows, cols), (side // 2,) * 4).unbind(1)
    return sum(plane[..., i : i + rows, j : j + cols] for plane, (i, j) in zip(planes, places, strict=True))


def _activate(responses: Tensor, table: Tensor, limit: float) -> Tensor:
    """Linear interpolation in `table`, (K, entries), which goes on straight beyond its ends."""
    position = (responses / (_TABLE_REACH * limit) + 1) * ((_TABLE - 1) / 2)
    below = position.detach().clamp(0, _TABLE - 2).floor()
    index = below.long() + _TABLE * torch.arange(len(table), device=table.device)[:, None, None]
    low = table.flatten()[index]
    return low + (table.flatten()[index + 1] - low) * (position - below)


class _Sparse(torch.autograd.Function):
    """A product with a sparse matrix whose transpose is at hand."""

    @staticmethod
    def forward(context: Any, vector: Tensor, matrix: Tensor, transpose: Tensor) -> Tensor:
        context.transpose = transpose
        return matrix @ vector

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> Any:
        return context.transpose @ upstream.contiguous(), None, None


def _sample(planes: Tensor, matrix: Tensor, transpose: Tensor) -> Tensor:
    """The product with all planes at once, or with each in turn where they share their motion."""
    if planes.numel() == matrix.shape[1]:
        return _Sparse.apply(planes.flatten(), matrix, transpose)
    return torch.stack([_Sparse.apply(plane.flatten(), matrix, transpose) for plane in planes])


class TorchNetwork:
    """`network` on `observed`, with one of the two regularisers above, compiled or not."""

    def __init__(self, network: UnrolledNetwork, observed: Observation, regulariser: Any, compiled: bool) -> None:
        self.parameters = {
            name: torch.tensor(values, requires_grad=True) for name, values in network.parameters.items()
        }
        self.kind, self.channels, self.limits = network.kind, network.channels, network.limits
        self.regulariser = _compile(regulariser) if compiled else regulariser
        self.blur: Any = _compile(self._blur) if compiled else self._blur
        self.start, self.frames = torch.tensor(observed.start)[:, None], torch.tensor(observed.frames)
        self.weights = torch.tensor(observed.roots if self.kind == "B" else observed.weights)
        matrix = _sampling_matrix(observed)
        self.matrices = [_as_tensor(matrix), _as_tensor(matrix.T.tocsr())]
        psf = observed.model.blur(np.pad(np.ones((1, 1), np.float32), 32))  # with the spline's prefilter
        self.taps = [np.trim_zeros(psf.sum(axis)).tolist() for axis in (1, 0)]
        self.places = torch.linspace(-_TABLE_REACH, _TABLE_REACH, _TABLE)
        centres = torch.linspace(-1, 1, network.parameters["weights"].shape[-1])
        self.basis = torch.exp(
            -0.5 * (((self.places - centres[:, None]) / (centres[1] - centres[0])) ** 2).clamp(max=80)
        )

    def __call__(self) -> Tensor:
        image, banks = self.start, self._banks("")
        data_banks = self._banks("data_") if self.kind == "B" else []
        for t, step in enumerate(self.parameters["lambdas"]):
            residual = self.weights * (_sample(self.blur(image), *self.matrices).view_as(self.frames) - self.frames)
            if data_banks:
                influence = self.regulariser(residual.flatten(0, 1)[:, None], *data_banks[t])
                residual = self.weights * influence.reshape(residual.shape)
            data = self.blur(_sample(residual, *self.matrices[::-1]).view_as(image))
            prior = self.regulariser(image.reshape(-1, self.channels, *image.shape[2:]), *banks[t])
            image = (image - prior.reshape(image.shape) - step * data).clamp(0, 1)
        return image[:, 0]

    def _banks(self, prefix: str) -> list[tuple[Tensor, Tensor, float]]:
        """Each step's filters, table and limit."""
        filters, weights, linear = (self.parameters[prefix + name] for name in ("filters", "weights", "linear"))
        limit = self.limits[prefix]
        tables = weights @ self.basis + linear[..., None] * (limit * self.places)
        return [(*pair, limit) for pair in zip(filters, tables, strict=True)]

    def _blur(self, image: Tensor) -> Tensor:
        for axis, taps in zip((-2, -1), self.taps, strict=True):
            half = len(taps) // 2
            padded = functional.pad(image, (half, half) if axis == -1 else (0, 0, half, half))
            size, image = image.shape[axis], torch.zeros_like(image)
            for place, tap in enumerate(taps):
                image = image.add(padded.narrow(axis, place, size), alpha=tap)
        return image


def _sampling_matrix(observed: Observation) -> sparse.csr_array:
    """The cubic B-spline, from all planes' pixels to all their samples."""
    model, blocks = observed.model, []
    for motion in model.motion.reshape(-1, *model.motion.shape[-3:]):
        positions = np.moveaxis(sample_positions(motion, model.frame_shape), 1, 0).reshape(2, -1, 1)
        pixels = np.floor(positions).astype(int) + np.arange(-1, 3)
        gap = np.abs(pixels - positions)
        down, across = np.where(gap < 1, 2 / 3 + gap**2 * (gap / 2 - 1), (2 - gap) ** 3 / 6)
        places = np.ravel_multi_index((pixels[0, :, :, None], pixels[1, :, None]), model.shape, mode="clip")
        entries = (down[:, :, None] * across[:, None]).ravel(), (np.arange(places.size) // 16, places.ravel())
        blocks.append(sparse.csr_array(entries, (len(places), np.prod(model.shape)), np.float32))
    return sparse.block_diag(blocks, "csr")


def _as_tensor(matrix: sparse.csr_array) -> Tensor:
    parts = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data
    starts, columns, values = map(torch.from_numpy, parts)
    return torch.sparse_csr_tensor(starts, columns, values, matrix.shape, check_invariants=False)
