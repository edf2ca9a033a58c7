"""The PSF, the noise and the error bars, over their ranges."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from mfsr.data_gen.scores import scored_region

from ..metrics import burst_overlap
from ..report import Figure
from .trial import Trial, over_bicubic, score


def psf_width(trial: Trial) -> Iterator[Figure]:
    """The PSF estimated, against the PSF given."""
    for psf in (0.3, 0.5, 0.7, 1.0):
        burst = trial.burst(psf=psf)
        given, blind = trial.solve(burst, psf=psf), trial.solve(burst, psf=None)
        yield Figure(f"cost at {psf}", score(given.image, burst) - score(blind.image, burst), "dB", at_most=1)
        yield Figure(f"estimate of {psf}", float(np.mean(blind.psf)), "px")


def noise_levels(trial: Trial) -> Iterator[Figure]:
    """10 to 50 dB of a noise-free frame's variance over the noise's."""
    contrast = float(trial.burst(noise=0).frames[0].std())
    for snr in (10, 20, 30, 40, 50):
        burst = trial.burst(noise=contrast / 10 ** (snr / 20))
        result = trial.solve(burst)
        yield over_bicubic(result.image, burst, f"{snr} dB")
        yield Figure(f"{snr} dB estimated over true noise", result.noise / burst.noise)


def frame_counts(trial: Trial) -> Iterator[Figure]:
    """2 to 200 frames."""
    for count in (2, 4, 16, 50, 200):
        burst = trial.burst(frames=count)
        yield over_bicubic(trial.solve(burst).image, burst, f"{count} frames")


def coverage(trial: Trial) -> Iterator[Figure]:
    """How often the 95% interval holds the truth. Edges are the tenth of the pixels with the steepest gradient."""
    burst = trial.burst()
    result = trial.solve(burst, uncertainty=True)
    assert result.std is not None
    region = scored_region(burst.truth.shape, burst_overlap(burst))
    held = (np.abs(result.image - burst.truth) <= 1.96 * result.std)[region]
    slope = ndimage.gaussian_gradient_magnitude(burst.truth, 1.0)[region]
    yield Figure("all pixels", 100 * held.mean(), "%", at_least=92, at_most=98)
    yield Figure("edges", 100 * held[slope >= np.quantile(slope, 0.9)].mean(), "%", at_least=85)


CASES = (psf_width, noise_levels, frame_counts, coverage)
