"""Bursts as the Bayesian solver hands them to the network, with the errors that it makes in use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import kernels
from ..imaging.alignment import FIXED, KINDS, within
from ..imaging.frames import cut
from ..imaging.model import ImagingModel
from ..imaging.motion import compose, invert, shift
from ..imaging.psf import gaussian_psf
from ..io.dataset import SPLITS, Dataset
from ..kernels.device import Array, Device, to_host
from ..methods.hybrid import Estimator
from ..methods.noise import FLOOR
from ..methods.spectrum import blur_powers
from ..methods.unrolled.evidence import Evidence, Findings

_CROP = 64  # output pixels a side
_REACH = 2.5  # sigmas: samples nearer to a crop's edge see past it

# Shares of the samples, and how they are spoilt.
FEWEST_FRAMES = 0.5
_REFINED, _REGISTRATION_ERROR = 0.6, 0.02  # frame pixels
_MISALIGNED, _MISALIGNMENT = 0.12, (0.01, 0.2)  # which stays, as where one affine motion does not fit
_PSF_WRONG, _PSF_ERROR = 0.25, (-0.03, 0.08)  # the mean and the sigma of its logarithm
_MASKED, _NOISE_GIVEN = 0.1, 0.2


class Solved(NamedTuple):
    """One sample on the solver's grid and in its units, on the host. `scored` marks where its `truth` is known.

    `units`, (2, C), are the solver's own rms error, and what its 1 is in the dataset.
    """

    model: ImagingModel
    sigma: np.ndarray
    found: Findings
    truth: np.ndarray
    scored: np.ndarray
    units: np.ndarray


def solved(dataset: Dataset, split: str, number: int, device: Device) -> Solved:
    """Solve a sample from some of its frames. At times samples are missing, and the motion or the PSF is wrong."""
    sample, rng = (
        dataset.read(split, [number]),
        np.random.default_rng([SPLITS.index(split), number, dataset.frame_count]),
    )
    count = max(1, round(dataset.frame_count * rng.uniform(FEWEST_FRAMES, 1)))
    refined, misaligned = rng.multinomial(1, [_REFINED, _MISALIGNED, 0])[:2]
    error = refined * _REGISTRATION_ERROR + misaligned * np.exp(rng.uniform(*np.log(_MISALIGNMENT)))
    motion = compose(
        sample.motion[0, :count], shift(error * rng.standard_normal((count, 2)) * (np.arange(count) > 0)[:, None])
    )
    wrong = 0 if "psf_range" in dataset.attributes else _PSF_WRONG
    sigma = sample.psf[0].mean(axis=0) * np.exp(rng.normal(*_PSF_ERROR) * (rng.random() < wrong))
    model = ImagingModel(motion, dataset.frame_shape, sigma, dataset.shape, scale=dataset.scale)
    frames = device.asarray(sample.frames[0, :, :count])
    good = device.asarray(_patchy(frames.shape[1:], rng)) if rng.random() < _MASKED else None

    solver = Estimator(model, refine=KINDS if refined and count > 1 else FIXED)
    posterior, basis = solver.infer(frames, good, noise=sample.noise[0] if rng.random() < _NOISE_GIVEN else None)
    parts = solver.findings(posterior)
    found = Findings(*map(to_host, parts[:4]), *np.broadcast_arrays(*parts[4:]))
    truth, scored, grid = np.zeros_like(found.mean), np.zeros(found.mean.shape[1:], bool), posterior.data.grid
    grid.crop(truth)[...] = to_host(basis.into(device.asarray(sample.truth[0])))
    grid.crop(scored)[...] = grid.crop(to_host(posterior.covered)[0]) > 0.5
    own = np.sqrt(((found.mean - truth) ** 2 * scored).sum(axis=(1, 2)) / max(scored.sum(), 1) + FLOOR**2)
    return Solved(posterior.data.model, sigma, found, truth, scored, np.array([own, np.full(len(own), basis.unit)]))


def _patchy(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """False in blobs that lie partly at the same places in all frames, as outliers and masks do."""
    field = kernels.gaussian_blur(rng.standard_normal(shape) + rng.standard_normal(shape[1:]), rng.uniform(0.3, 4))
    return field <= np.quantile(field, rng.uniform(0.6, 0.95))


def cropped(
    samples: Sequence[Solved], device: Device, dtype: np.dtype, rng: np.random.Generator
) -> tuple[Evidence, Array, Array, Array]:
    """A batch of one channel of a part of each sample: the evidence, the truth, what to score, and the `units`."""
    scale, count = samples[0].model.scale, max(len(sample.model.motion) for sample in samples)
    side = min(_CROP, *(size for sample in samples for size in sample.model.shape))
    rows, cols = (min(side // scale + 1, size) for size in samples[0].model.frame_shape)
    frame_shape = rows, cols
    crops = [_crop(sample, side, frame_shape, count, rng) for sample in samples]
    motion, truth, scored, units, *parts = (np.stack(column) for column in zip(*crops, strict=True))
    sigmas = np.array([sample.sigma for sample in samples])
    model = ImagingModel(motion, frame_shape, gaussian_psf(sigmas), (side, side), scale=scale)
    found = Findings(*(device.asarray(part, dtype) for part in parts[:4]), *parts[4:])
    truth, scored, units = (device.asarray(array, dtype) for array in (truth, scored, units.T[..., None, None]))
    return Evidence(model, blur_powers(model, device), found), truth, scored, units


def _crop(
    sample: Solved, side: int, frame_shape: tuple[int, int], count: int, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Its motion, truth, score's mask and units, and then its `Findings`. Frames of no weight make up the `count`."""
    model, found, channel, sign = sample.model, sample.found, rng.integers(len(sample.truth)), rng.choice([-1, 1])
    room = np.subtract(model.shape, side)
    corner = np.rint(np.clip(rng.uniform(-0.1, 1.1, 2), 0, 1) * room).astype(int)
    window = np.s_[corner[0] : corner[0] + side, corner[1] : corner[1] + side]
    places = (np.arange(count) % len(model.motion)).tolist()
    motion = compose(shift(-corner), model.motion[places])
    middles = invert(motion) @ [(side - 1) / 2, (side - 1) / 2, 1]
    starts = np.clip(np.rint(middles - np.subtract(frame_shape, 1) / 2), 0, np.subtract(model.frame_shape, frame_shape))
    motion, reach = compose(motion, shift(starts)), _REACH * model.scale * sample.sigma.max() + 0.5
    frames, weights = (cut(array[channel], places, starts.astype(int), frame_shape) for array in found[:2])
    weights = within(weights, motion, (side, side), reach)
    weights[len(model.motion) :] = 0
    scored = np.pad(np.ones((max(side - 2 * int(reach), 0),) * 2), min(int(reach), side // 2)) * sample.scored[window]
    truth, mean = (sign * image[channel][window] for image in (sample.truth, found.mean))
    numbers = (values[channel] for values in found[4:])
    return (
        motion,
        truth,
        scored,
        sample.units[:, channel],
        sign * frames,
        weights,
        mean,
        found.variance[channel][window],
        *numbers,
    )
