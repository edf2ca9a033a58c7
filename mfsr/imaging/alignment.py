"""One Gauss-Newton step on the frames' motion and brightness, with the kind of motion chosen by the data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..kernels.device import Array, device_of, to_host
from ..kernels.estimation.alignment import keep_within, normal_equations
from .motion import compose, corners, invert, shift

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
_UNCONSTRAINED = {"fixed": [], "shifted": _SHIFT, "affine": _LINEAR + _SHIFT}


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
        pairs = np.stack(np.broadcast_arrays(1 / self.gain, -self.offset / self.gain), axis=-1)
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
    sums = to_host(normal_equations(weights, frames, levels, predicted)).astype(np.float64)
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

    centre = shift((np.array(frame_shape) - 1) / 2)
    now = compose(alignment.motion, centre).reshape(count, 6)
    spaces = {kind: _subspace(kind, now) for kind in kinds}
    fits = {
        kind: _best_step(hessian, slope, start, [*basis, np.eye(7)[_GAIN]]) for kind, (start, basis) in spaces.items()
    }
    kind = min(fits, key=lambda kind: fits[kind][1])
    start, basis = spaces[kind]
    start[:, _GAIN] = 1 / alignment.gain - 1
    step = min(fits[kind], _best_step(hessian, slope, start, basis), key=lambda fit: fit[1])[0]

    if kind != "fixed":
        travel = np.abs(corners(compose(step[:, :6].reshape(count, 2, 3), invert(centre)), frame_shape))
        step /= np.maximum(travel.max(axis=(1, 2)) / _LONGEST_STEP, 1)[:, None]
    totals = gram[..., _OFFSET, :]
    rise = (totals[..., _RESIDUAL] - (totals[..., :7] * step).sum(axis=-1)) / np.maximum(totals[..., _OFFSET], 1e-30)
    gain = np.clip(alignment.gain * (1 + step[:, _GAIN]), *_GAINS)
    result = replace(alignment, gain=gain, offset=alignment.offset + alignment.gain * rise)
    if kind == "fixed":
        return result
    moved = (now + step[:, :6]).reshape(count, 2, 3)
    if kind == "rigid":
        moved[..., :2] /= np.sqrt(np.abs(np.linalg.det(moved[..., :2])))[:, None, None]
    return replace(result, motion=compose(moved, invert(centre)))


def _without_offset(gram: np.ndarray) -> np.ndarray:
    """The Gram matrices once each plane's best offset is taken out."""
    column = gram[..., _OFFSET]
    return gram - column[..., None] * column[..., None, :] / np.maximum(column[..., _OFFSET, None, None], 1e-30)


def _subspace(kind: str, now: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The steps after which the motion is of this `kind`: one such step, and the directions that stay within it."""
    start, axes = np.zeros((len(now), 7)), np.eye(7)
    if kind in _UNCONSTRAINED:
        return start, list(axes[_UNCONSTRAINED[kind]])
    angle = np.arctan2(now[:, 3] - now[:, 1], now[:, 0] + now[:, 4])[:, None] * (kind != "translation")
    zoom, turn = axes[0] + axes[4], axes[3] - axes[1]
    start[:, _LINEAR] = (np.cos(angle) * zoom + np.sin(angle) * turn)[:, _LINEAR] - now[:, _LINEAR]
    free = {"translation": [], "rigid": [np.cos(angle) * turn - np.sin(angle) * zoom], "similarity": [zoom, turn]}
    return start, [*axes[_SHIFT], *free[kind]]


def _best_step(
    hessian: np.ndarray, slope: np.ndarray, start: np.ndarray, directions: list[np.ndarray]
) -> tuple[np.ndarray, float]:
    """Each frame's best step from `start` along `directions`, and the change in chi-squared plus the penalty."""
    step = start.copy()
    if directions:
        basis = np.stack([np.broadcast_to(direction, start.shape) for direction in directions], axis=1)
        reduced = basis @ hessian @ basis.transpose(0, 2, 1)
        # The ridge holds still whatever the frames say nothing about, such as a shift along parallel lines.
        ridge = np.eye(len(directions)) * (1 + 1e-6 * np.abs(reduced))
        pull = basis @ (slope[..., None] - hessian @ start[..., None])
        step += (np.linalg.solve(reduced + ridge, pull) * basis).sum(axis=1)
    change = np.vdot(step, (hessian @ step[..., None])[..., 0] - 2 * slope)
    return step, float(change) + _PENALTY * len(directions) * len(step)
