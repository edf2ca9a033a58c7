"""The forward operator for a solver's loop."""

from ..kernels.device import Array, device_of
from .model import ImagingModel


class BufferedModel(ImagingModel):
    """A model that keeps the image between its blur and its warp in one array, and so serves one thread at a time.

    Given `out`, its `forward` and `adjoint` allocate nothing if the PSF is separable and comes before the sampling.
    What `blur` and `spread` return lasts only until the next call.
    """

    _between: Array = None

    @classmethod
    def of(cls, model: ImagingModel) -> "BufferedModel":
        buffered = cls.__new__(cls)
        vars(buffered).update(vars(model), _between=None)
        return buffered

    def blur(self, image: Array) -> Array:
        return self._blur.apply(image, self.boundary, self._buffer(image.shape, image))

    def spread(self, frames: Array, out: Array | None = None) -> Array:
        return super().spread(frames, self._buffer((*frames.shape[:-3], *self.shape), frames) if out is None else out)

    def _buffer(self, shape: tuple[int, ...], like: Array) -> Array:
        if self._between is None or (self._between.shape, self._between.dtype) != (shape, like.dtype):
            self._between = device_of(like).empty(shape, like.dtype)
        return self._between
