"""How far each line's image lags behind its neighbour's, by generalised cross-correlation.

A lag is (read-outs, pixels), as in `LineScanRig.lags`. Frames are (C, P, h, w), on any device; only the blocks that
are compared come to the host.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ...kernels.device import Array, to_host

SMALLEST_BLOCK = 16
_HIGHEST = 0.3  # cycles per pixel: above this, aliasing turns the phase
_ALIASED = 0.02  # the share of a frequency's power that may be aliased, which caps the weight of a strong one
_SIGNIFICANT = 12.0  # blank paper scores about 2, and a pure grating under 10
_SEARCHED = 384  # the side of a block in which a lag is searched for

Block = tuple[slice, slice]


@dataclass(frozen=True)
class Correction:
    """What to add to the lag from each line to the next, and the standard error of that."""

    value: np.ndarray
    error: np.ndarray


def shared_block(frame_shape: tuple[int, ...], lags: np.ndarray) -> Block | None:
    """What all lines see, in the first line's pixels, or None if it is too small to compare."""
    first, last = np.round(lags.max(axis=0)), np.add(frame_shape, np.round(lags.min(axis=0)))
    if (last - first).min() < SMALLEST_BLOCK:
        return None
    return slice(int(first[0]), int(last[0])), slice(int(first[1]), int(last[1]))


def correct_lags(frames: Array, lags: np.ndarray, block: Block) -> Correction | None:
    """Fit one correction, of under a pixel, to all neighbouring lines in `block`. None if they do not show one."""
    spectrum, down, across = _cross_spectrum(frames, lags, block)
    slopes = 2 * np.pi * np.stack(np.broadcast_arrays(down[:, None], across)).reshape(2, -1)
    value = np.zeros(2)
    for _ in range(8):  # Newton's method, up the correlation
        turned = (
            spectrum * np.outer(*(np.exp(-2j * np.pi * f * v) for f, v in zip((down, across), value, strict=True)))
        ).ravel()
        curvature = (slopes * turned.real) @ slopes.T
        if np.linalg.eigvalsh(curvature)[0] <= 0:
            return None
        step = np.linalg.solve(curvature, slopes @ turned.imag)
        value += np.clip(step, -0.4, 0.4)
        if np.abs(step).max() < 1e-3:
            break
    if np.abs(value).max() > 1 or turned.real.sum() < _SIGNIFICANT * np.linalg.norm(turned) / np.sqrt(2):
        return None
    influence = np.linalg.solve(curvature, slopes * turned.imag)
    return Correction(value, 2 * np.linalg.norm(influence, axis=1) + 1e-4)  # the window ties frequencies in fours


def search_lags(frames: Array, longest: float = 0) -> np.ndarray | None:
    """Each line's lag behind the first, (P, 2), from the images alone; None on blank or periodic print.

    `longest` is roughly the read-outs from one line to the next, if that may be over a hundred.
    """
    steps = [np.zeros(2)]
    blocks = _busiest_blocks(frames, max(_SEARCHED, round(4 * longest)))
    for line in range(1, frames.shape[1]):
        pair = frames[:, line - 1 : line + 1]
        found = (_search_pair(pair, block) for block in blocks)
        if (step := next((step for step in found if step is not None), None)) is None:
            return None
        steps.append(step)
    return np.cumsum(steps, axis=0)


def _search_pair(pair: Array, block: Block) -> np.ndarray | None:
    """The one clear peak of two lines' correlation, refined."""
    lags, shape = np.zeros((2, 2)), np.array([part.stop - part.start for part in block])
    spectrum, down, across = _cross_spectrum(pair, lags, block)
    whole = np.zeros((shape[0], shape[1] // 2 + 1), np.complex64)
    whole[np.ix_(np.round(down * shape[0]).astype(int), np.round(across * shape[1]).astype(int))] = spectrum.conj()
    correlation = fft.irfft2(whole, tuple(shape))
    peak, highest = np.array(np.unravel_index(correlation.argmax(), shape)), correlation.max()
    correlation[np.ix_(*((peak[:, None] + np.arange(-3, 4)) % shape[:, None]))] = 0
    if highest <= 2 * correlation.max():
        return None
    lags[1] = (peak + shape // 2) % shape - shape // 2
    for _ in range(2):  # again with the windows in their right places
        inner = shared_block(tuple(shape), lags)
        if inner is None or (correction := correct_lags(pair[:, :, block[0], block[1]], lags, inner)) is None:
            return None
        lags[1] += correction.value
    return lags[1]


def _busiest_blocks(frames: Array, side: int) -> list[Block]:
    """The three blocks, of those that tile the frames, in which the first line's image changes most."""
    shape = frames.shape[2:]
    if min(shape) < SMALLEST_BLOCK:
        return []
    rows, cols = (
        [
            slice(start, start + min(side, size))
            for start in np.linspace(0, max(0, size - side), -(-size // side), dtype=int)
        ]
        for size in shape
    )
    blocks = [(down, across) for down in rows for across in cols]
    change = [np.abs(np.diff(_grey(frames[:, 0, down, across][:, :, ::4]), axis=0)).mean() for down, across in blocks]
    return [blocks[number] for number in np.argsort(change)[:-4:-1]]


def _cross_spectrum(frames: Array, lags: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Neighbouring lines' cross-spectra, once aligned by `lags`, weighted and summed; and their two frequency axes."""
    corner, shape = np.array([part.start for part in block]), [part.stop - part.start for part in block]
    down, across = fft.fftfreq(shape[0]), fft.rfftfreq(shape[1])
    # The axes hold what does not move with the object: each pixel's own gain, and the lamp's flicker.
    rows, cols = (
        np.flatnonzero((abs(f) * n > 1.5) & (abs(f) < _HIGHEST)) for f, n in zip((down, across), shape, strict=True)
    )
    spectra, noise = [], []
    for line, lag in enumerate(lags):
        (top, left), fraction = corner - np.round(lag).astype(int), lag - np.round(lag)
        pixels = _grey(frames[:, line, top : top + shape[0], left : left + shape[1]])
        pixels -= pixels.mean(dtype=np.float64)
        pixels /= np.abs(pixels).max() or 1
        pixels *= _window(shape[0], fraction[0])[:, None] * _window(shape[1], fraction[1])
        spectrum = fft.rfft2(pixels)
        noise.append(np.median(np.abs(spectrum[np.ix_(abs(down) > 0.4, across > 0.4)]) ** 2) / np.log(2))
        turn = np.outer(
            np.exp(-2j * np.pi * down[rows] * fraction[0]), np.exp(-2j * np.pi * across[cols] * fraction[1])
        )
        spectra.append(spectrum[np.ix_(rows, cols)] * turn)
    cross = np.multiply(spectra[1:], np.conj(spectra[:-1]))
    magnitude = np.abs(cross)
    floor = np.mean(noise) + 1e-6 * magnitude.max() + 1e-20
    return (cross / (floor + _ALIASED * magnitude)).sum(axis=0), down[rows], across[cols]


def _window(size: int, offset: float) -> np.ndarray:
    return (np.sin(np.pi * (np.arange(size) + 0.5 + offset) / size) ** 2).astype(np.float32)


def _grey(channels: Array) -> np.ndarray:
    return np.nan_to_num(to_host(channels), posinf=0, neginf=0).mean(axis=0, dtype=np.float32)
