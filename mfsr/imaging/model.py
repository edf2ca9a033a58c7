"""The forward operator that every method inverts."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from .. import kernels
from ..kernels.arguments import output, plane_shape
from ..kernels.device import Array
from ..kernels.tensors import takes_tensors
from .motion import scale_of
from .psf import as_psf
from .sinc import SincWarp

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

ANY_SIZE = 2**60  # pixels: a model may describe more than a kernel takes, if it is only to be cut into tiles


class ImagingModel:
    """B: blur an image, (..., H, W), and sample it once for each frame, (..., P, h, w). Chantas's eq. 1.

    It works on NumPy, CuPy or PyTorch arrays, and returns the same kind. Colour channels are a leading axis.

    Parameters
    ----------
    motion
        (P, 2, 3), or (..., P, 2, 3) for a motion of its own for each image of a batch.
    frame_shape, shape
        (h, w) and (H, W). By default the image is `scale` times the size of a frame.
    psf
        A Gaussian's sigma in frame pixels, its (row, col), a 2-D kernel on the image's grid, or a PSF object.
    scale
        Image pixels to a frame pixel, by default read from the motion.
    interpolation, boundary
        "spline", the cubic spline, is as exact as "lanczos3" and as quick as "cubic". The others are as for
        `kernels.warp`; or "sinc" with "wrap", Chantas's periodic warp, for rigid motion.
    blur_after_sampling
        Blur each frame on its own coarse grid, as Klatzer's eq. 1 does, and not the image as a camera does.
    """

    def __init__(
        self,
        motion: Any,
        frame_shape: tuple[int, int],
        psf: Any = 0.0,
        shape: tuple[int, int] | None = None,
        *,
        scale: int | None = None,
        interpolation: str = "spline",
        boundary: str = "reflect",
        blur_after_sampling: bool = False,
    ) -> None:
        self.sampling = kernels.Sampling(motion, frame_shape)
        self.motion, self.frame_shape = self.sampling.motion, self.sampling.frame_shape
        if self.motion.ndim < 3:
            raise ValueError(f"motion must have shape (P, 2, 3), not {self.motion.shape}")
        self.psf = as_psf(psf)
        self.scale = scale or scale_of(self.motion)
        rows, cols = self.frame_shape
        self.shape = (self.scale * rows, self.scale * cols) if shape is None else plane_shape("shape", shape, ANY_SIZE)
        self.interpolation, self.boundary, self.blur_after_sampling = interpolation, boundary, blur_after_sampling
        if interpolation == "sinc" and boundary != "wrap":
            raise ValueError(f"interpolation 'sinc' is periodic, so boundary must be 'wrap', not {boundary!r}")
        self._warp = "bspline" if interpolation == "spline" else interpolation
        self._blur = (as_psf(0) if blur_after_sampling else self.psf).on_grid(self.scale, interpolation == "spline")
        self._sinc = SincWarp(self.motion, (rows, cols), self.shape, self.scale) if interpolation == "sinc" else None

    @property
    def coarse_shape(self) -> tuple[int, int]:
        """The image's size in frame pixels."""
        return -(-self.shape[0] // self.scale), -(-self.shape[1] // self.scale)

    def replace(self, **changes: Any) -> "ImagingModel":
        """This model with some of its parameters changed."""
        names = "motion", "frame_shape", "psf", "shape", "scale", "interpolation", "boundary", "blur_after_sampling"
        return type(self)(**({name: getattr(self, name) for name in names} | changes))

    @takes_tensors
    def forward(self, image: Array, out: Array | None = None) -> Array:
        """B x: the frames that `image` would give, without noise."""
        _check("image", image, self.shape)
        if self.blur_after_sampling:
            return self._blur_frames(self.psf.on_grid(1).apply, self.sample(self.blur(image)), out)
        return self.sample(self.blur(image), out)

    @takes_tensors
    def adjoint(self, frames: Array, out: Array | None = None) -> Array:
        """B' y."""
        _check("frames", frames, (self.motion.shape[-3], *self.frame_shape))
        if self.blur_after_sampling:
            frames = self._blur_frames(self.psf.on_grid(1).adjoint, frames)
        return self._blur.adjoint(self.spread(frames), self.boundary, out)

    @takes_tensors
    def normal(self, image: Array, weights: Array | None = None, out: Array | None = None) -> Array:
        """B' diag(weights) B x. `weights` has the shape of the frames, or of their last axes."""
        frames = self.forward(image)
        if weights is not None:
            kernels.diagonal_product(frames, weights, out=frames)
        return self.adjoint(frames, out)

    def linear_operator(self, batch: tuple[int, ...] = (), dtype: DTypeLike = np.float32) -> "LinearOperator":
        """B for SciPy's and PyLops's solvers: from a flattened image, (*batch, H, W), to flattened frames.

        `batch` is (3,) for colour. A motion for each image of a batch sets it. Solvers take `dtype` as the least
        precision to work in: a float64 vector is always computed in float64.
        """
        from scipy.sparse.linalg import LinearOperator

        batch = tuple(batch) or self.motion.shape[:-3]
        image, frames = (*batch, *self.shape), (*batch, self.motion.shape[-3], *self.frame_shape)
        return LinearOperator(
            (math.prod(frames), math.prod(image)),
            matvec=lambda vector: self.forward(vector.reshape(image)).ravel(),
            rmatvec=lambda vector: self.adjoint(vector.reshape(frames)).ravel(),
            dtype=dtype,
        )

    @takes_tensors
    def blur(self, image: Array) -> Array:
        """The first half of `forward`. For the spline it gives the blurred image's coefficients."""
        return self._blur.apply(image, self.boundary)

    @takes_tensors
    def sample(self, image: Array, out: Array | None = None) -> Array:
        """The second half of `forward`."""
        if self._sinc:
            return self._sinc.sample(image, out)
        return kernels.warp(image, self.sampling, self.frame_shape, self._warp, boundary=self.boundary, out=out)

    @takes_tensors
    def spread(self, frames: Array, out: Array | None = None) -> Array:
        """The adjoint of `sample`."""
        if self._sinc:
            return self._sinc.spread(frames, out)
        return kernels.warp_adjoint(frames, self.sampling, self.shape, self._warp, boundary=self.boundary, out=out)

    def _blur_frames(self, blur: Any, frames: Array, out: Array | None = None) -> Array:
        if frames.ndim == 3:
            return blur(frames, self.boundary, out)
        # A PSF for each channel needs the channels next to the rows.
        blurred = blur(frames.swapaxes(-3, -4), self.boundary).swapaxes(-3, -4)
        out = output(out, frames.shape, blurred)
        out[...] = blurred
        return out


def _check(name: str, array: Array, ending: tuple[int, ...]) -> None:
    if (shape := np.shape(array))[-len(ending) :] != ending:
        raise ValueError(f"{name} must have shape (..., {', '.join(map(str, ending))}), not {shape}")
