"""What the network is given, in training and in use alike."""

import numpy as np

from ...imaging.grid import Grid
from ...imaging.model import ImagingModel
from ...imaging.psf import PSF
from ...kernels.device import Array, device_of
from ..average import average
from .domain import density_of


class Observation:
    """Frames, (planes, P, h, w) with white at 1, on a grid with a margin.

    `good` is (P, h, w), or has the frames' shape where each plane has its own motion. With `any_size`, nothing
    depends on the image's size, so that a tile gives what the whole would.

    Attributes
    ----------
    model, back
        A, from the grid to the frames, and the model whose adjoint leads back: A itself, unless given `return_psf`.
    weights, roots
        Each sample's weight, and its square root. They are `good` over the density of samples nearby, so that
        A' diag(weights) A has no eigenvalue above 1 however many frames there are, and steps learned on one rig suit
        another.
    start
        The average, u_0.
    """

    def __init__(
        self, imaging: ImagingModel, frames: Array, good: Array, return_psf: PSF | None = None, any_size: bool = False
    ) -> None:
        device, self.grid = device_of(frames, good), Grid(imaging, for_fft=not any_size)
        self.model, self.frames = self.grid.model, frames
        self.back = self.model if return_psf is None else self.model.replace(psf=return_psf)
        kept = self.grid.keep(good.reshape(-1, *good.shape[-2:]), self.model.motion.reshape(-1, 2, 3))
        kept = device.asarray(kept.reshape(good.shape), frames.dtype)
        usual = density_of(imaging.motion) if any_size else None
        self.start = device.asarray(average(self.back, frames, kept, usual), frames.dtype)
        if len(self.model.psf.kernels(1)) > 1:
            kept = np.broadcast_to(kept, frames.shape)
        density = self.model.forward(self.back.adjoint(kept))
        self.weights = device.asarray(kept / np.maximum(density, 0.05), frames.dtype)
        self.roots = np.sqrt(self.weights)
