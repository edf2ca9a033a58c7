"""One Gauss-Newton step on the frames' motion and brightness, with the kind of motion chosen by the data."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..kernels.device import Array, device_of, to_host
from ..kernels.estimation.alignment import keep_within, normal_equations
from .motion import compose, corners, invert

KINDS = ("translation", "rigid", "similarity", "affine")
LOCAL = ("shifted", "affine")  # for a part of the frames, which is too small to overrule the kind of the whole
FIXED = ("fixed",)

_PENALTY = 10.0  # the fall in chi-squared that one more parameter of one frame must bring
_LONGEST_STEP = 1.5  # frame pixels
_GAINS = (0.1, 10.0)

# The unknowns: a matrix from the frame's centred (row, col, 1), by rows; then gain and offset. The first eight columns
# of the Jacobian, and the residual, are each an element of the kernel's v times a power of the row.
_ELEMENT, _POWER = np.array([0, 1, 0, 2, 3, 2, 4, 5, 6]), np.array([1, 0, 0, 1, 0, 0, 0, 0, 0])
_TRIANGLE = np.zeros((7, 7), int)
_TRIANGLE[np.triu_indices(7)] = np.arange(28)
_TRIANGLE = np.maximum(_TRIANGLE, _TRIANGLE.T)
_LINEAR, _SHIFT, _GAIN, _OFFSET, _RESIDUAL = [0, 1, 3, 4], [2, 5], 6, 7, 8
_AXES = np.eye(7)
_ZOOM, _TURN = _AXES[0] + _AXES[4], _AXES[3] - _AXES[1]
# The directions in which a step keeps the motion of each kind. A rigid one's first turns with the motion.
_DIRECTIONS = {
    "fixed": [],
    "shifted": [*_AXES[_SHIFT]],
    "translation": [*_AXES[_SHIFT]],
    "rigid": [_TURN, *_AXES[_SHIFT]],
    "similarity": [_ZOOM, _TURN, *_AXES[_SHIFT]],
    "affine": [*_AXES[_LINEAR + _SHIFT]],
}


@dataclass(frozen=True)
class Alignment:
    """Frame k, at pixel p, shows gain[k] * reference(motion[k] p) + offset[:, k]. `motion` is in frame pixels."""

    motion: np.ndarray  # (P, 2, 3)
    gain: np.ndarray  # (P,)
    offset: np.ndarray  # (C, P)

    @classmethod
    def of(cls, motion: np.ndarray, channels: int = 1) -> "Alignment":
        """Frames that all have the reference's brightness."""
        return cls(motion, np.ones(len(motion)), np.zeros((channels, len(motion))))

    def __getitem__(self, frames: Any) -> "Alignment":
        return Alignment(self.motion[frames], self.gain[frames], self.offset[:, frames])

    def with_frames(self, frames: Any, other: "Alignment") -> "Alignment":
        """This alignment, with `other` in the place of `frames`."""
        motion, gain, offset = self.motion.copy(), self.gain.copy(), self.offset.copy()
        motion[frames], gain[frames], offset[:, frames] = other.motion, other.gain, other.offset
        return Alignment(motion, gain, offset)

    def levels(self, like: Array) -> Array:
        """The factor and addend that bring each plane to the reference's brightness, (C * P, 2), beside `like`."""
        pairs = np.empty((*self.offset.shape, 2), np.float32)
        pairs[..., 0], pairs[..., 1] = 1 / self.gain, -self.offset / self.gain
        return device_of(like).asarray(pairs.reshape(-1, 2))

    def levelled(self, frames: Array) -> Array:
        """Frames, (C, P, h, w), at the reference's brightness."""
        levels = self.levels(frames).reshape(*frames.shape[:2], 2, 1, 1)
        return frames * levels[:, :, 0] + levels[:, :, 1]

    def anchored(self, frame: int, motion: np.ndarray) -> "Alignment":
        """The same relations between frames, with `frame` at gain 1, offset 0 and `motion`."""
        gain = np.clip(self.gain / self.gain[frame], *_GAINS)
        still = np.array_equal(motion, self.motion[frame])
        moved = self.motion.copy() if still else compose(motion, invert(self.motion[frame]), self.motion)
        moved[frame] = motion
        return Alignment(moved, gain, self.offset - gain * self.offset[:, frame, None])


def within(good: Array, motion: np.ndarray, shape: tuple[int, int], margin: float) -> Array:
    """`good`, (P, h, w), without the samples that `motion` puts less than `margin` inside an image of `shape`."""
    device = device_of(good)
    out = device.empty(good.shape)
    bounds = device.asarray([margin, margin, shape[0] - 1 - margin, shape[1] - 1 - margin])
    keep_within(good, device.asarray(motion), bounds, out)
    return out


def gram_matrices(weights: Array, frames: Array, levels: Array, predicted: Array) -> np.ndarray:
    """[J r]' W [J r] for each plane, (C * P, 9, 9)."""
    sums = to_host(normal_equations(weights, frames, levels, predicted))
    rows = np.arange(frames.shape[1]) - (frames.shape[1] - 1) / 2
    moments = rows ** np.arange(3)[:, None] @ sums
    return moments[:, _POWER[:, None] + _POWER, _TRIANGLE[_ELEMENT[:, None], _ELEMENT]]


def correlations(gram: np.ndarray) -> np.ndarray:
    """Each plane's weighted correlation with its prediction."""
    parts = np.ix_(range(len(gram)), *[[_GAIN, _RESIDUAL]] * 2)
    covariance = _without_offset(gram)[parts]
    both, frame = covariance[:, 0].sum(axis=1), covariance.sum(axis=(1, 2))
    return both / np.sqrt(np.maximum(covariance[:, 0, 0] * frame, 1e-30))


def stepped(
    alignment: Alignment, gram: np.ndarray, frame_shape: tuple[int, int], scale: float, kinds: tuple[str, ...] = KINDS
) -> Alignment:
    """The alignment after one step. The weights behind `gram` are the precisions of independent samples.

    The prediction's slopes are per pixel of a grid that has `scale` pixels to a frame pixel. The motion becomes one of
    `kinds`. A richer kind, or any gain, is taken only if the data call for it.
    """
    count = len(alignment.gain)
    units = np.array([scale] * 6 + [1, 1, 1])
    gram = (gram * units * units[:, None]).reshape(-1, count, 9, 9)
    joint = _without_offset(gram).sum(axis=0)
    hessian, slope = joint[:, :7, :7], joint[:, :7, _RESIDUAL]

    centre = (np.array(frame_shape) - 1) / 2
    now = _about(alignment.motion, centre).reshape(count, 6)
    starts, bases = _subspaces(kinds, now)
    steps, costs = _best_steps(hessian, slope, starts, bases)
    best = costs.argmin()
    kind, start = kinds[best], starts[best]
    start[:, _GAIN] = 1 / alignment.gain - 1
    plain, cost = _best_steps(hessian, slope, start, bases[best, :, :-1])
    step = plain if cost < costs[best] else steps[best]

    if kind != "fixed":
        travel = np.abs(corners(_about(step[:, :6].reshape(count, 2, 3), -centre), frame_shape))
        step /= np.maximum(travel.max(axis=(1, 2)) / _LONGEST_STEP, 1)[:, None]
    totals = gram[..., _OFFSET, :]
    rise = (totals[..., _RESIDUAL] - (totals[..., :7] * step).sum(axis=-1)) / np.maximum(totals[..., _OFFSET], 1e-30)
    gain = np.clip(alignment.gain * (1 + step[:, _GAIN]), *_GAINS)
    offset = alignment.offset + alignment.gain * rise
    if kind == "fixed":
        return Alignment(alignment.motion, gain, offset)
    moved = (now + step[:, :6]).reshape(count, 2, 3)
    if kind == "rigid":
        moved[..., :2] /= np.sqrt(np.abs(np.linalg.det(moved[..., :2])))[:, None, None]
    return Alignment(_about(moved, -centre), gain, offset)


def _about(motion: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """The same motion, from pixels that are counted from `origin`."""
    moved = motion.copy()
    moved[..., 2] += motion[..., :2] @ origin
    return moved


def _without_offset(gram: np.ndarray) -> np.ndarray:
    """The Gram matrices once each plane's best offset is taken out."""
    column = gram[..., _OFFSET]
    return gram - column[..., None] * column[..., None, :] / np.maximum(column[..., _OFFSET, None, None], 1e-30)


@cache
def _bases(kinds: tuple[str, ...]) -> np.ndarray:
    """Each kind's directions, then zeros to make up their number, then the gain's: (K, 1, n, 7)."""
    most = max(len(_DIRECTIONS[kind]) for kind in kinds)
    rows = [[*_DIRECTIONS[kind], *np.zeros((most - len(_DIRECTIONS[kind]), 7)), _AXES[_GAIN]] for kind in kinds]
    return np.array(rows)[:, None]


def _subspaces(kinds: tuple[str, ...], now: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The steps after which the motion is of each kind: one such step, (K, P, 7), and directions, (K, P, n, 7)."""
    starts, bases = np.zeros((len(kinds), len(now), 7)), _bases(kinds).repeat(len(now), axis=1)
    angle = np.arctan2(now[:, 3] - now[:, 1], now[:, 0] + now[:, 4])[:, None]
    cos, sin = np.cos(angle), np.sin(angle)
    for kind, start, basis in zip(kinds, starts, bases, strict=True):
        if kind in ("translation", "rigid", "similarity"):
            start[:, :6] = (_ZOOM if kind == "translation" else cos * _ZOOM + sin * _TURN)[..., :6] - now
            start[:, 2::3] = 0
        if kind == "rigid":
            basis[:, 0] = cos * _TURN - sin * _ZOOM
    return starts, bases


def _best_steps(hessian: np.ndarray, slope: np.ndarray, starts: np.ndarray, bases: np.ndarray) -> tuple[Any, Any]:
    """The frames' best steps from each of `starts` along its `bases`; and the change in chi-squared plus a penalty."""
    reduced = bases @ hessian @ bases.swapaxes(-1, -2)
    # The ridge holds still whatever the frames say nothing about, such as a shift along parallel lines.
    ridge = np.eye(bases.shape[-2]) * (1 + 1e-6 * np.abs(reduced))
    pull = bases @ (slope[..., None] - hessian @ starts[..., None])
    steps = starts + (np.linalg.solve(reduced + ridge, pull) * bases).sum(axis=-2)
    change = (steps * ((hessian @ steps[..., None])[..., 0] - 2 * slope)).sum(axis=(-2, -1))
    return steps, change + _PENALTY * bases.any(axis=-1).sum(axis=(-2, -1))
