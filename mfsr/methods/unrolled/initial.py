"""The parameters that training starts from."""

import numpy as np
from scipy import fft

LIMITS, DATA_LIMITS = 0.4, 0.2  # the RBFs' centres span plus and minus this; white is 1
BURST_LIMITS = 4.0  # the same for the burst network, in units of the local contrast
_DATA_FILTERS, _DATA_SIZE = 8, 5
# As in Chebyshev's iteration, long steps bring in the detail that the PSF weakened, and short ones damp the overshoot.
_CYCLE, _SHORT_CYCLE = (1.7, 8.5, 1.2, 3.5, 1.2, 30.0, 1.3, 2.0, 6.4, 1.1), (1.5, 3.0, 1.2)
_SHRINK, _KNEE = 0.3, 0.02  # the share of a small response that a step removes, and what counts as small
_TAPER = 1.5  # pixels


def check_sizes(steps: int, filters: int, size: int, rbfs: int, *others: int) -> None:
    if min(steps, filters, *others) < 1 or rbfs < 2 or size < 3 or not size % 2:
        raise ValueError("a network's sizes must be at least 1, but rbfs at least 2, and size odd and 3 or more")


def regulariser(steps: int, count: int, shape: tuple[int, int, int], rbfs: int, seed: int) -> dict[str, np.ndarray]:
    """Tapered cosine filters of `shape`, (C, h, w), under an activation that shrinks small responses alone."""
    filters = cosines(shape)[1 : count + 1]
    extra = np.random.default_rng(seed).standard_normal((count - len(filters), *shape))
    taper = np.exp(-0.5 * ((np.arange(shape[-1]) - shape[-1] // 2) / _TAPER) ** 2)
    centres = np.linspace(-LIMITS, LIMITS, rbfs) / _KNEE
    weights = _SHRINK * shape[0] / count * _KNEE * centres / (1 + centres**2)
    return {
        "filters": np.tile(np.concatenate([filters, extra]) * np.outer(taper, taper), (steps, 1, 1, 1, 1)),
        "weights": np.tile(weights, (steps, count, 1)),
        "linear": np.zeros((steps, count)),
        "lambdas": np.concatenate(
            [np.resize(_SHORT_CYCLE, steps % len(_CYCLE)), np.tile(_CYCLE, steps // len(_CYCLE))]
        ),
    }


def data_term(steps: int, rbfs: int) -> dict[str, np.ndarray]:
    """Type B's filters and activations, set so that they pass the residual unchanged, as type A does."""
    filters = np.pad(cosines((3, 3))[:_DATA_FILTERS], [(0, 0), *2 * [((_DATA_SIZE - 3) // 2,) * 2]])
    filters[0] = 0
    filters[0, _DATA_SIZE // 2, _DATA_SIZE // 2] = 1
    return {
        "data_filters": np.tile(filters[:, None], (steps, 1, 1, 1, 1)),
        "data_weights": np.zeros((steps, _DATA_FILTERS, rbfs)),
        "data_linear": np.tile(np.eye(_DATA_FILTERS)[0], (steps, 1)),
    }


def burst(
    steps: int, count: int, shape: tuple[int, int, int], rbfs: int, inputs: tuple[int, int], seed: int
) -> dict[str, np.ndarray]:
    """Short steps towards the data. The second channel holds the image's detail, and the rest start at random.

    `inputs` is the number of features and of conditions.
    """
    rng, channels, (features, conditions) = np.random.default_rng(seed), shape[0], inputs
    filters, basis = rng.standard_normal((steps, count, *shape)) / np.sqrt(np.prod(shape)), cosines(shape[1:])
    plain = min(count // 2, len(basis) - 1)
    filters[:, :plain] *= 0.4
    filters[:, :plain, min(1, channels - 1)] += basis[1 : plain + 1]
    mix = np.zeros((steps, channels, conditions, channels + features + 3))
    mix[:, :, 0, :channels], mix[:, 0, 0, -2] = np.eye(channels), 0.2
    mix[:, 1:, 0, channels:-1] = rng.normal(0, 0.1, (steps, channels - 1, features + 2))
    mix[0, 1:, 0, channels:-1] *= 2.5
    mix[0, 1:, :, -1] = rng.normal(0, 0.25, (channels - 1, conditions))
    mix[:, 1:2, 0, 1:2], mix[:, 1:2, 0, -3] = 0.3, 1
    centres = np.linspace(-BURST_LIMITS, BURST_LIMITS, rbfs)
    return {
        "filters": filters / np.sqrt((filters**2).sum(axis=(2, 3, 4), keepdims=True)),
        "weights": np.tile(-0.01 * centres / (1 + 4 * centres**2), (steps, count, 1)),
        "linear": np.zeros((steps, count)),
        "mix": mix,
        "error_bars": np.eye(1, conditions + features - 1 + channels),
        "damping": np.tile(np.pad([-2.7, 1.4], (0, conditions - 2)), (steps, 1)),
    }


def cosines(shape: tuple[int, ...]) -> np.ndarray:
    """The orthonormal DCT basis of blocks of `shape`, from the constant to the finest."""
    size = int(np.prod(shape))
    basis = fft.idctn(np.eye(size).reshape(size, *shape), axes=range(1, len(shape) + 1), norm="ortho")
    return basis[np.argsort((np.indices(shape) ** 2).sum(axis=0), axis=None, kind="stable")]
