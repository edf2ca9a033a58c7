"""What must survive, and what must not appear. These cases draw their own scenes."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from mfsr.data_gen.burst import Burst, simulate_burst
from mfsr.data_gen.scenes import demo_scene
from mfsr.data_gen.scores import scored_region

from ..metrics import burst_overlap
from ..report import Figure
from .trial import Trial

_SKY = 0.1
_STAR_PITCH = 48  # scene pixels
_APERTURE_RADIUS = 4  # output pixels


def stars(trial: Trial) -> Iterator[Figure]:
    """25 unresolved stars that peak at 0.3 to 0.9 in a frame, over noise of 1/255; rms errors, in output pixels."""
    for psf in (0.35, 0.5):
        burst = _star_field(trial, psf)
        true, found = _cutouts(burst.truth, burst), _cutouts(trial.solve(burst).image, burst)
        flux_error = found.sum(axis=(1, 2)) / true.sum(axis=(1, 2)) - 1
        centre_error = np.linalg.norm(_centroids(found) - _centroids(true), axis=1)
        ring = -found.min(axis=(1, 2)) / found.max(axis=(1, 2))
        yield Figure(f"PSF {psf}, flux error", 100 * np.sqrt(np.mean(flux_error**2)), "%", at_most=2)
        yield Figure(f"PSF {psf}, centre error", np.sqrt(np.mean(centre_error**2)), "px", at_most=0.05)
        yield Figure(f"PSF {psf}, dark ring over the peak", 100 * ring.mean(), "%", at_most=2)
        yield Figure(f"PSF {psf}, stars that lost a fifth of their flux", (flux_error < -0.2).sum(), at_most=0)


def false_colour(trial: Trial) -> Iterator[Figure]:
    """Grey line work seen by a colour camera: the rms colour in the result, over that which noise puts in a frame."""
    burst = simulate_burst(np.dstack([demo_scene((320, 320))] * 3), seed=trial.seed)
    image = trial.solve(burst).image[scored_region(burst.truth.shape, burst_overlap(burst))]
    yield Figure(
        "colour over a frame's", np.sqrt(image.var(axis=-1).mean() / burst.frames.var(axis=-1).mean()), at_most=1
    )


def _star_field(trial: Trial, psf: float) -> Burst:
    rng, scene = trial.rng(), np.zeros((7 * _STAR_PITCH, 7 * _STAR_PITCH))
    rows, cols = _STAR_PITCH * (1.5 + np.indices((5, 5))) + rng.uniform(-4, 4, (2, 5, 5))
    scene[rows.astype(int), cols.astype(int)] = rng.uniform(1 / 3, 1, (5, 5))
    scene = ndimage.gaussian_filter(scene, 1.0)
    scene *= 0.9 / simulate_burst(scene, psf=psf, noise=0, seed=trial.seed).frames.max()
    return simulate_burst(_SKY + scene, psf=psf, noise=1 / 255, seed=trial.seed)


def _cutouts(image: np.ndarray, burst: Burst) -> np.ndarray:
    """A square of ``image`` about each of the truth's stars, less the sky."""
    labels, count = ndimage.label(burst.truth > 2 * _SKY)
    peaks, reach = ndimage.maximum_position(burst.truth, labels, range(1, count + 1)), _APERTURE_RADIUS
    return np.stack([image[r - reach : r + reach + 1, c - reach : c + reach + 1] for r, c in peaks]) - np.median(image)


def _centroids(cutouts: np.ndarray) -> np.ndarray:
    return np.array([ndimage.center_of_mass(cutout) for cutout in cutouts])


CASES = (stars, false_colour)
