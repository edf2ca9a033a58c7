"""A batch of bursts as the Bayesian solver would hand it to the network, with the errors that it makes."""

from dataclasses import replace

import numpy as np
from scipy import fft

from .. import kernels
from ..imaging.alignment import within
from ..imaging.model import ImagingModel
from ..imaging.motion import diversity
from ..imaging.psf import gaussian_psf
from ..imaging.smoothing import filled_ratio
from ..io.dataset import Batch
from ..kernels.device import Array, Device, device_of, to_host
from ..kernels.unrolled.burst import plane_dots
from ..methods.cg import conjugate_gradients
from ..methods.priors import LAPLACIAN
from ..methods.spectrum import blur_powers
from ..methods.unrolled.evidence import Camera, Evidence

_FRAMES_USED = (0, 0.3, 1), (0.03, 0.35, 1)  # the share of a sample's frames, by quantile
_REACH = 2.5  # sigmas: samples nearer to the truth's edge see past it
_LEAST_NOISE = 2e-4
_UNFITTED = 0.7  # the share of the camera model's misfit that an image cannot take up
_JITTER, _MISALIGNED, _MISALIGNMENT = 0.003, 0.15, (0.01, 0.15)  # frame pixels: always; and in a share of the bursts
_PSF_WRONG, _PSF_ERROR = 0.25, (-0.03, 0.08)  # a share of the bursts; the mean and sigma of the error's logarithm
_MASKED = 0.15  # a share of the batches
_START_STEPS = 8


def pose(
    batch: Batch, scale: int, device: Device, dtype: np.dtype, rng: np.random.Generator | None = None
) -> tuple[Evidence, Array, Array]:
    """The evidence, the truth (N, H, W), and which of its pixels to score. Each colour channel is an image.

    With `rng`, only some of the frames are used, some samples are missing, and the motion and PSF are at times wrong.
    """
    if rng:
        count = max(1, round(batch.frames.shape[2] * np.interp(rng.random(), *_FRAMES_USED)))
        batch = replace(batch, frames=batch.frames[:, :, :count], motion=batch.motion[:, :count])
    channels, shape, psf = batch.frames.shape[1], batch.truth.shape[2:], batch.psf.reshape(-1, 2)
    frames, truth = (device.asarray(a.reshape(-1, *a.shape[2:]), dtype) for a in (batch.frames, batch.truth))
    motion, noise = batch.motion.repeat(channels, axis=0), np.maximum(batch.noise.repeat(channels), _LEAST_NOISE)
    model = ImagingModel(motion, frames.shape[2:], gaussian_psf(psf), shape, scale=scale)
    present = device.full(frames.shape[1:], 1)
    good = np.stack(
        [within(present, m, shape, _REACH * scale * s.max() + 0.5) for m, s in zip(motion, psf, strict=True)]
    )
    good = device.asarray(good, dtype)
    density = kernels.gaussian_blur(model.spread(good), 0.7 * scale) * (scale**2 / motion.shape[1])

    frames, variances = _with_misfit(model, frames, good, truth, noise, rng)
    weights = good / variances
    precision = to_host(weights.sum(axis=(1, 2, 3)) / (density.sum(axis=(1, 2)) + 1e-9)) + 1e-9
    if rng:
        psf = psf * np.exp(rng.normal(*_PSF_ERROR, (len(psf), 1)) * (rng.random((len(psf), 1)) < _PSF_WRONG))
        model = model.replace(psf=gaussian_psf(psf))
        weights *= _patchy(frames, rng) if rng.random() < _MASKED else 1
    smoothing = _smoothing(to_host(truth), psf * scale, precision, rng)
    evenness = np.array([diversity(each, shape) for each in motion])
    camera = Camera(precision, smoothing, scale * np.sqrt((psf**2).mean(axis=1)), motion.shape[1], evenness)
    power = blur_powers(model, device)
    start = _start(model, frames, weights, power, camera)
    return Evidence(model, frames, weights, start, power, camera), truth, device.asarray(density > 0.6, dtype)


def _with_misfit(
    model: ImagingModel, frames: Array, good: Array, truth: Array, noise: np.ndarray, rng: np.random.Generator | None
) -> tuple[Array, Array]:
    """The frames, misaligned if there is an `rng`, and each sample's variance: the noise's, and more at edges."""

    def each(values: np.ndarray) -> Array:
        return device_of(frames).asarray(values, frames.dtype).reshape(len(frames), -1, 1, 1)

    predicted, down, across = kernels.warp_with_gradient(model.blur(truth), model.sampling, model.frame_shape)
    risk, residual = kernels.gaussian_blur(down * down + across * across, 0.8), frames - predicted
    excess = to_host(plane_dots(residual, residual, good)) - noise**2 * to_host(plane_dots(good, good))
    slack = _UNFITTED * np.maximum(excess, 0) / (to_host(plane_dots(risk, good)) + 1e-12)
    if rng:
        error = (rng.random(len(frames)) < _MISALIGNED) * np.exp(rng.uniform(*np.log(_MISALIGNMENT), len(frames)))
        shifts = model.scale * (0.7 * error[:, None] + _JITTER) * rng.standard_normal((2, *frames.shape[:2]))
        frames = frames + each(shifts[0]) * down + each(shifts[1]) * across
        slack = slack + 0.5 * (model.scale * error) ** 2
    return frames, each(noise**2) + each(slack) * risk


def _patchy(frames: Array, rng: np.random.Generator) -> Array:
    """1, or 0 in blobs that lie partly at the same places in all frames, as outliers and masks do."""
    count, _, rows, cols = frames.shape
    field = rng.standard_normal(frames.shape, np.float32) + rng.standard_normal((count, 1, rows, cols), np.float32)
    field = kernels.gaussian_blur(field, rng.uniform(0.3, 4))
    return device_of(frames).asarray(field < rng.uniform(0.3, 1.5) * field.std(), frames.dtype)


def _smoothing(
    truth: np.ndarray, sigmas: np.ndarray, precision: np.ndarray, rng: np.random.Generator | None
) -> np.ndarray:
    """The Laplacian's precision over the data's that maximises the evidence, were both stationary.

    In use it is found for a whole image, of which a patch may be an unusual part. So `rng` mixes the batch's spectra.
    """
    scene = fft.dctn(truth, axes=(1, 2), norm="ortho") ** 2
    if rng:
        share = rng.random((len(scene), 1, 1)) ** 2
        scene = ((1 - share) * scene + share * scene.mean(axis=0)) * np.exp(rng.normal(0, 0.6, share.shape))
    down, across = (np.arange(size) / (2 * size) for size in truth.shape[1:])
    blur = np.exp(
        -((2 * np.pi) ** 2) * ((sigmas[:, :1, None] * down[:, None]) ** 2 + (sigmas[:, 1:, None] * across) ** 2)
    )
    laplacian = _laplacian_power(down, across)
    seen, smoothing = laplacian * blur * (blur * scene * precision[:, None, None] + 1), np.full(len(scene), 0.05)
    for _ in range(4):
        inverse = 1 / (blur + smoothing[:, None, None] * laplacian)
        smoothing = (blur * inverse).sum(axis=(1, 2)) / (seen * inverse * inverse).sum(axis=(1, 2))
    return np.clip(smoothing, 1e-6, 1e3)


def _start(model: ImagingModel, frames: Array, weights: Array, power: Array, camera: Camera) -> Array:
    """The posterior's mean under that stationary prior."""
    device, (rows, cols) = device_of(frames), model.shape
    precision, smoothing = (
        device.asarray(v[:, None, None], frames.dtype) for v in (camera.precision, camera.smoothing)
    )
    weights, laplacian = weights / precision[:, None], device.asarray(LAPLACIAN, frames.dtype)
    pulls = device.full((len(frames), 1, rows, cols), 1, frames.dtype) * smoothing[:, None]
    transfer = 1 / (power + smoothing * device.asarray(_laplacian_power(fft.fftfreq(rows), fft.rfftfreq(cols))))

    def apply(image: Array) -> Array:
        return kernels.filter_bank_normal(image, laplacian, pulls, out=model.normal(image, weights), add=True)

    total, weight = (kernels.gaussian_blur(model.spread(a), 0.4 * model.scale) for a in (weights * frames, weights))
    image = device.asarray(filled_ratio(total, weight, 0.2, 3.0), frames.dtype)
    residual = model.adjoint(weights * frames) - apply(image)
    conjugate_gradients(apply, lambda r: kernels.spectral_product(r, transfer), image, residual, _START_STEPS)
    return image


def _laplacian_power(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    return (4 * np.sin(np.pi * down)[:, None] ** 2 + 4 * np.sin(np.pi * across) ** 2) ** 2
