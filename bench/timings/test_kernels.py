"""Every public kernel and the normal operator, beside the peers that have them. All are checked first."""

import inspect
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy import ndimage

from mfsr import ImagingModel, kernels
from mfsr.data_gen.motion import random_motion
from mfsr.kernels.device import to_host
from tests.kernels import filter_reference

from ..speed import ALONE, OURS
from . import answers
from .answers import CORNER, LIMITS, adjoint_of, local, whole
from .cases import DEVICE, SHAPES, SIZES, Case, Measure, each, offering, ours, peer

_PEERS = {"OpenCV": "opencv", "PyTorch": "pytorch", "SciPy": "scipy", "PyLops": "proximal"}
_UNPREPARED = "warp, motion as an array"  # the others have a `Sampling`, which matters only on a tiny image


class Inputs:
    """An image, and 8 frames of half its size from a hand-held camera."""

    def __init__(self, shape: Any) -> None:
        self.rng, self.shape = np.random.default_rng(0), shape[-2:]
        self.image = kernels.gaussian_blur(self.noise(*shape), 3.0) * np.float32(4)
        half = shape[-2] // 2, shape[-1] // 2
        self.model = ImagingModel(random_motion(self.rng, 8, half, 2, 2.0, 1.0), half, 0.5, self.shape)
        self.frames, self.other = self.model.forward(self.image), self.image[..., ::-1].copy()
        self.sampled = self.image, self.model.sampling, half
        self.spread = self.frames, self.model.sampling, self.shape
        self.filters, self.psf, self.weights = self.noise(8, 3, 3), self.noise(7, 7), self.noise(31)
        self.network = self.noise(48, 7, 7) / 7, self.noise(48, 31)
        self.ratio = np.array(1, np.float32), np.array(2, np.float32)
        self.upstream = np.zeros(shape, np.float32)  # no kernel is quicker for zeros, and the reference is
        self.upstream[CORNER] = self.other[CORNER]

    def noise(self, *shape: int) -> np.ndarray:
        return self.rng.standard_normal(shape, np.float32)

    @cached_property
    def responses(self) -> np.ndarray:
        return kernels.filter_bank(self.other, self.filters)

    @cached_property
    def wide(self) -> np.ndarray:
        return np.random.default_rng(1).standard_normal((min(63, *self.shape),) * 2, np.float32)

    @cached_property
    def transfer(self) -> np.ndarray:
        return np.abs(self.other.reshape(-1, *self.shape)[0, :, : self.shape[1] // 2 + 1])


class Kernel(NamedTuple):
    """`streams` counts the arrays of the image's size that it must read or write, and `flops` is for each pixel."""

    arguments: Callable[[Inputs], tuple[Any, ...]]
    check: answers.Check
    streams: float
    flops: float = 0


def _warps(interpolation: str, taps: int) -> dict[str, Kernel]:
    flops = 4 * taps * (taps + 1)
    return {
        f"warp, {interpolation}": Kernel(lambda s: (*s.sampled, interpolation), answers.warp, 3, flops),
        f"warp_adjoint, {interpolation}": Kernel(lambda s: (*s.spread, interpolation), answers.warp_adjoint, 3, flops),
    }


def _warp_by_array(answer: np.ndarray, image: np.ndarray, motion: np.ndarray, *args: Any) -> float:
    return answers.warp(answer, image, kernels.Sampling(motion, args[0]), *args)


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(image, sigma, axes=(-2, -1))


def _convolve(image: np.ndarray, psf: np.ndarray) -> np.ndarray:
    return filter_reference.bank(image, psf[None, ::-1, ::-1])[..., 0, :, :]


def _bank_normal(image: np.ndarray, filters: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return filter_reference.bank_adjoint(weights * filter_reference.bank(image, filters), filters)


def _normal(answer: np.ndarray, model: ImagingModel, image: np.ndarray, weights: np.ndarray) -> float:
    """Its parts have references of their own: here they are run in float64."""
    return answers.error(answer, model.normal(image.astype(np.float64), weights))


# The name up to its comma is the function's.
KERNELS = {
    **_warps("linear", 2),
    **_warps("cubic", 4),
    **_warps("lanczos3", 6),
    _UNPREPARED: Kernel(lambda s: (s.image, s.model.motion, s.model.frame_shape, "cubic"), _warp_by_array, 3),
    "warp_with_gradient": Kernel(lambda s: s.sampled, answers.warp_with_gradient, 7, 176),
    "gaussian_blur, 9 taps": Kernel(lambda s: (s.image, 1.0), local(_blur), 2, 36),
    "gaussian_blur, 21 taps": Kernel(lambda s: (s.image, 2.5), local(_blur), 2, 84),
    "gaussian_blur_adjoint, 9 taps": Kernel(lambda s: (s.image, 1.0), adjoint_of(_blur), 2, 36),
    "convolve, 7x7": Kernel(lambda s: (s.image, s.psf), local(_convolve), 2, 98),
    "convolve_adjoint, 7x7": Kernel(lambda s: (s.image, s.psf), adjoint_of(_convolve), 2, 98),
    "filter_bank, 8 of 3x3": Kernel(lambda s: (s.image, s.filters), local(filter_reference.bank), 9, 144),
    "filter_bank_adjoint, 8 of 3x3": Kernel(
        lambda s: (s.responses, s.filters), local(filter_reference.bank_adjoint), 9, 144
    ),
    "filter_bank_normal, 8 of 3x3": Kernel(lambda s: (s.image, s.filters, s.responses), local(_bank_normal), 10, 288),
    "filter_bank_rbf, 48 of 7x7": Kernel(lambda s: (s.image, *s.network), local(answers.bank_rbf), 2, 4 * 48 * 49),
    "filter_bank_rbf_gradients, 48 of 7x7": Kernel(
        lambda s: (s.image, s.upstream, *s.network), answers.bank_rbf_gradients, 3, 10 * 48 * 49
    ),
    "rbf": Kernel(lambda s: (s.image, s.weights), local(lambda x, w: filter_reference.rbf(x, w, LIMITS)[0]), 2),
    "rbf_derivative": Kernel(
        lambda s: (s.image, s.weights), local(lambda x, w: filter_reference.rbf(x, w, LIMITS)[1]), 2
    ),
    "rbf_weight_gradient": Kernel(lambda s: (s.image, s.upstream, s.weights), answers.rbf_weight_gradient, 2),
    "diagonal_product": Kernel(lambda s: (s.image, s.other), local(np.multiply), 3),
    "dot": Kernel(lambda s: (s.image, s.image + s.other), whole(np.vdot), 2),
    "cg_advance": Kernel(
        lambda s: (s.image.copy(), s.image.copy(), s.image, s.other, *s.ratio),
        whole(lambda x, r, d, product, top, bottom: np.sum((r - top / bottom * product) ** 2)),
        6,
    ),
    "cg_turn": Kernel(
        lambda s: (s.image.copy(), s.other, *s.ratio), local(lambda d, r, top, bottom: r + top / bottom * d), 3
    ),
    "circulant_product, 7x7": Kernel(lambda s: (s.image, s.psf), whole(answers.circulant_product), 2, 98),
    "circulant_product_adjoint, 7x7": Kernel(
        lambda s: (s.image, s.psf), whole(lambda image, psf: answers.circulant_product(image, psf[::-1, ::-1])), 2, 98
    ),
    "circulant_product, 63x63": Kernel(lambda s: (s.image, s.wide), whole(answers.circulant_product), 2),
    "spectral_product": Kernel(lambda s: (s.image, s.transfer), whole(answers.spectral_product), 2.5),
    "normal": Kernel(lambda s: (s.model, s.image, np.abs(s.frames.reshape(-1, *s.frames.shape[-3:])[0])), _normal, 4),
}
# On the large input these take gigabytes or many seconds.
_TOO_SLOW = {("warp_adjoint", "SciPy"), ("normal", "OpenCV"), ("normal", "PyLops")} | {
    (name, "PyTorch") for name in ("filter_bank", "filter_bank_adjoint", "filter_bank_normal")
}


def _function(task: str) -> str:
    return task.partition(",")[0]


def _cases(task: str, size: str) -> list[Case]:
    if task == _UNPREPARED and size != "tiny":
        return []
    name = _function(task)
    peers = [p for p in offering(name, _PEERS) if size != "tiny" and not (size == "large" and (name, p) in _TOO_SLOW)]
    return [*ours(task, size), *(Case(task, size, p, slow=name.startswith("rbf")) for p in peers)]


@lru_cache(maxsize=1)
def _inputs(size: str) -> Inputs:
    return Inputs(SHAPES[size])


def our_call(task: str, inputs: Inputs) -> tuple[Callable[[], Any], Any]:
    """The call on the device, which writes where its first run did; and a copy of that run's answer."""
    function = getattr(kernels, _function(task), ImagingModel.normal)
    args = [
        DEVICE.asarray(arg, None) if isinstance(arg, np.ndarray) else arg for arg in KERNELS[task].arguments(inputs)
    ]
    answer = function(*args)
    first, *others = answer if isinstance(answer, tuple) else [args[0] if answer is None else answer]
    options = {"out": first} if "out" in inspect.signature(function).parameters else {}
    kept = [np.array(to_host(part)) for part in (first, *others)]
    return partial(function, *args, **options), kept if others else kept[0]


@each(case for size in ("tiny", *SIZES) for task in KERNELS for case in _cases(task, size))
def test_kernel(case: Case, measure: Measure, note: dict[str, Any]) -> None:
    kernel, inputs = KERNELS[case.task], _inputs(case.size)
    call, answer = our_call(case.task, inputs)
    if case.contender == OURS:
        note["error"] = kernel.check(answer, *kernel.arguments(inputs))
        note.update(GB=1e-9 * kernel.streams * inputs.image.nbytes, GFLOP=1e-9 * kernel.flops * inputs.image.size)
        assert note["error"] < 1e-4
    elif case.contender != ALONE:
        call = getattr(peer(_PEERS[case.contender]), _function(case.task))(*kernel.arguments(inputs))
        if call is None:
            pytest.skip("the peer lacks this option")
        # Interpolators and borders differ, so a peer agrees only roughly, and in the middle.
        middle: Any = (..., *(slice(size // 4, -size // 4) for size in answer.shape[-2:]))
        assert answers.error(np.asarray(call())[middle], answer[middle]) < 0.1
    measure(call)
