"""OpenCV. Each function takes the arguments of ours of the same name, and returns the call to time.

Outputs are allocated beforehand. Its cubic has a = -3/4, and its Lanczos has 8 taps to our 6.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np

from mfsr import ImagingModel
from mfsr.imaging.motion import compose, invert, zoom
from mfsr.kernels import Sampling

from . import scipy

Call = Callable[[], np.ndarray]
_FLAGS = {"linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC, "lanczos3": cv2.INTER_LANCZOS4}
_ECC_STOP = (
    cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS,
    50,
    1e-5,
)  # within about 15% of the least error that it reaches


def warp(image: np.ndarray, motion: Sampling, frame_shape: tuple[int, int], interpolation: str) -> Call:
    matrices, flags = _swapped(motion.motion), _FLAGS[interpolation] | cv2.WARP_INVERSE_MAP
    out = np.empty((*image.shape[:-2], len(matrices), *frame_shape), np.float32)

    def call() -> np.ndarray:
        for plane in np.ndindex(image.shape[:-2]):
            for matrix, frame in zip(matrices, out[plane], strict=True):
                cv2.warpAffine(image[plane], matrix, frame_shape[::-1], frame, flags, cv2.BORDER_REFLECT)
        return out

    return call


def gaussian_blur(image: np.ndarray, sigma: float) -> Call:
    taps = (2 * int(4 * sigma + 0.5) + 1,) * 2
    return _each_plane(partial(cv2.GaussianBlur, ksize=taps, sigmaX=sigma, borderType=cv2.BORDER_REFLECT), image)


def convolve(image: np.ndarray, psf: np.ndarray) -> Call:
    turned = psf[::-1, ::-1].copy()
    return _each_plane(partial(cv2.filter2D, ddepth=-1, kernel=turned, borderType=cv2.BORDER_REFLECT), image)


def normal(model: ImagingModel, image: np.ndarray, weights: np.ndarray) -> Call:
    """OpenCV has no adjoint of its warp, so that is SciPy's sparse product."""
    blur = gaussian_blur(image, model.psf.value * model.scale)
    sample = warp(blur(), model.sampling, model.frame_shape, "cubic")
    frames = sample()
    spread = scipy.warp_adjoint(frames, model.sampling, model.shape, "cubic")

    def call() -> np.ndarray:
        blur()
        np.multiply(sample(), weights, out=frames)
        return gaussian_blur(spread(), model.psf.value * model.scale)()

    return call


def register(frames: np.ndarray, scale: int, pyramid: bool) -> Call:
    """ECC, told that the motion is rigid, with a frame to each thread."""
    options = cv2.ECCParameters()
    options.motionType, options.criteria = cv2.MOTION_EUCLIDEAN, _ECC_STOP
    options.nlevels = max(1, min(frames.shape[1:3]).bit_length() - 6)

    def align(first: np.ndarray, frame: np.ndarray) -> np.ndarray:
        if pyramid:
            return cv2.findTransformECCMultiScale(first, frame, np.eye(2, 3), options)[1]
        return cv2.findTransformECC(first, frame, np.eye(2, 3, dtype=np.float32), options.motionType, _ECC_STOP)[1]

    def call() -> np.ndarray:
        first, *others = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if frame.ndim == 3 else frame for frame in frames)
        with ThreadPoolExecutor(cv2.getNumThreads()) as pool:
            found = np.array([np.eye(2, 3), *pool.map(partial(align, first), others)])
        return compose(zoom(scale), invert(_swapped(found)))

    return call


def _swapped(motion: np.ndarray) -> np.ndarray:
    """Matrices between (row, col) and OpenCV's (x, y)."""
    return np.ascontiguousarray(motion[:, ::-1][:, :, [1, 0, 2]])


def _each_plane(function: Callable[..., np.ndarray], image: np.ndarray) -> Call:
    out = np.empty_like(image)

    def call() -> np.ndarray:
        for plane in np.ndindex(image.shape[:-2]):
            function(image[plane], dst=out[plane])
        return out

    return call
