"""The slanted-edge method: a straight edge at a slight angle is sampled at every phase, which shows its blur."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import ndimage, optimize, special

FREQUENCIES = np.linspace(0, 1, 51)
"""Where MTFs are given, in cycles per pixel."""

_LENGTH = 32  # of the window about an edge, in pixels
_HALF_WIDTHS = 10, 7, 5  # the narrower ones serve charts of bars and wedges
_SLOPES = 0.035, 0.45  # 2 to 24 degrees: over the window the edge must cross a whole pixel
_ENOUGH_EDGES, _MOST_EDGES = 4, 40
_BIN = 0.125  # pixels


@dataclass(frozen=True)
class Edge:
    """One edge in one channel. `normal` is a unit (row, col), and `sigma` is along it, in the object's pixels."""

    normal: np.ndarray
    sigma: float
    noise: float  # beside the edge, in the image's units
    brightest: float  # the mean of its bright side
    distances: np.ndarray  # of each pixel from the edge
    levels: np.ndarray  # 0 on the side behind the normal, and 1 on the other


def measure_edges(image: np.ndarray, linear: np.ndarray, axis: int) -> list[list[Edge]]:
    """Find clean slanted edges that `axis` crosses in (C, h, w), and fit each in every channel.

    `linear` maps the image's (row, col) to the object's.
    """
    if axis == 1:
        image, linear = image.swapaxes(1, 2), linear[:, ::-1]
    edges: list[list[Edge]] = []
    for half_width in _HALF_WIDTHS:
        windows = _candidates(image.mean(axis=0), half_width)
        fits = ([_fit(plane[rows, cols], line, linear) for plane in image] for rows, cols, line in windows)
        edges += (list(filter(None, fit)) for fit in islice(filter(all, fits), _MOST_EDGES))
        if len(edges) >= _ENOUGH_EDGES:
            break
    return edges


def mtf(edges: list[Edge]) -> np.ndarray:
    """The modulation transfer at `FREQUENCIES`, from the edges' binned profile, with no model of its shape."""
    distances, levels = (np.concatenate([getattr(edge, name) for edge in edges]) for name in ("distances", "levels"))
    reach = min(np.percentile(np.abs(distances), 90), 2 + 6 * np.median([edge.sigma for edge in edges]))
    near = np.abs(distances) < reach
    _, bins, counts = np.unique(np.round(distances[near] / _BIN), return_inverse=True, return_counts=True)
    places, profile = (np.bincount(bins, values[near]) / counts for values in (distances, levels))
    middles = (places[1:] + places[:-1]) / 2
    spread = np.diff(profile) * np.clip(3 * (1 - np.abs(middles) / reach), 0, 1)
    transfer = np.abs(np.exp(-2j * np.pi * np.outer(FREQUENCIES, middles)) @ spread)
    return transfer / transfer[0] / np.sinc(FREQUENCIES * _BIN) ** 2  # the bins and their differences each blur


def _candidates(grey: np.ndarray, half_width: int) -> list[tuple[slice, slice, np.ndarray]]:
    """Windows with one straight, nearly level edge, strongest first; and the edge's row as a polynomial in col."""
    change = np.abs(ndimage.gaussian_filter1d(grey, 1.0, axis=0, order=1))
    strength = ndimage.uniform_filter1d(change, 5, axis=0)
    found, places, heights = [], np.arange(_LENGTH), np.arange(2 * half_width + 1)
    for left in range(0, grey.shape[1] - _LENGTH + 1, _LENGTH // 2):
        cols = slice(left, left + _LENGTH)
        profile = strength[:, cols].mean(axis=1)
        peaks = (profile == ndimage.maximum_filter1d(profile, half_width)) & (profile > 0.15 * strength.max())
        for top in np.flatnonzero(peaks[half_width:-half_width]):
            rows = slice(top, top + len(heights))
            weights = change[rows, cols] ** 2
            totals = weights.sum(axis=0)
            if totals.min() > 0.4 * totals.max():
                centres = heights @ weights / totals
                line = np.polyfit(places, centres, 1)
                if _SLOPES[0] < abs(line[0]) < _SLOPES[1] and np.std(centres - np.polyval(line, places)) < 0.2:
                    found.append((totals.mean(), rows, cols, line))
    return [window[1:] for window in sorted(found, key=lambda window: -window[0])[: 10 * _MOST_EDGES]]


def _fit(window: np.ndarray, line: np.ndarray, linear: np.ndarray) -> Edge | None:
    """Fit a step under a Gaussian. None if the window holds more than that."""
    rows, cols = np.indices(window.shape).reshape(2, -1)
    contrast = float(window[-1].mean() - window[0].mean())
    values = (window.ravel() - window[0].mean()) / (contrast or np.inf)

    def misfit(guess: np.ndarray) -> np.ndarray:
        slope, row, sigma, low, high = guess
        return low + (high - low) * special.ndtr((rows - row - slope * cols) / sigma) - values

    if not 0.1 < values.mean() < 0.9:
        return None
    fit = optimize.least_squares(misfit, [*line, 0.8, 0, 1], method="lm", max_nfev=120)
    slope, row, sigma, low, high = fit.x
    if not fit.success or fit.fun.std() > 0.05 * (high - low) or not 0.1 < sigma < len(window) / 7:
        return None
    normal = np.linalg.solve(linear.T, [1, -slope])
    stretch = np.linalg.norm(normal)
    brightest = float(max(window[0].mean(), window[-1].mean()))
    noise = abs(contrast) * np.diff(window[[0, 1, -2, -1]] / contrast).std() / np.sqrt(2)
    return Edge(
        normal / stretch,
        sigma / stretch,
        noise,
        brightest,
        (rows - row - slope * cols) / stretch,
        (values - low) / (high - low),
    )
