"""Every method with the motion and PSF given; registration; and a whole reconstruction with no options."""

from functools import partial
from typing import Any

import numpy as np
import pytest

import mfsr
from mfsr.data_gen.scores import psnr
from mfsr.methods.problem import METHODS

from ..metrics import motion_error
from ..speed import OURS
from .bursts import burst
from .cases import SIZES, Case, Measure, each, ours, peer

_WHOLE, _REGISTER = "reconstruct, no options", "register"
_ECC = {"OpenCV ECC": False, "OpenCV ECC, pyramid": True}
_AT_LARGE = ("learned", "vb", "average")  # the others would take minutes


def _cases(size: str) -> list[Case]:
    cases = [*ours(_REGISTER, size), *(Case(_REGISTER, size, name) for name in _ECC if peer("opencv"))]
    for method in _AT_LARGE if size == "large" else METHODS:
        cases += ours(method, size) if method == "vb" else [Case(method, size)]
    if size != "large":
        cases.append(Case(_WHOLE, size))
    if size == "colour" and peer("vidsr"):
        cases.append(Case(_WHOLE, size, "vidsr"))
    return cases


@each(case for size in SIZES for case in _cases(size))
def test_method(case: Case, measure: Measure, note: dict[str, Any]) -> None:
    shot, call = burst(case.size), _call(case)
    if case.size == "small" or (case.task, case.contender) == (_REGISTER, OURS):
        call()
    found = measure(call, once=case.size == "large" or case.contender == "vidsr")
    if case.task == _REGISTER:
        note["motion error"] = motion_error(found, shot)
        assert note["motion error"] < 0.5
    else:
        note["PSNR"] = psnr(found["with RL"] if case.contender == "vidsr" else found.image, shot.truth)
        assert note["PSNR"] > psnr(np.full_like(shot.truth, shot.truth.mean()), shot.truth)


def _call(case: Case) -> Any:
    shot = burst(case.size)
    if case.contender in _ECC:
        return pytest.importorskip("bench.peers.opencv").register(shot.frames, 2, _ECC[case.contender])
    if case.contender == "vidsr":
        return partial(pytest.importorskip("bench.peers.vidsr").run_vidsr.__wrapped__, shot.frames, 2, None)
    if case.task in METHODS:
        return partial(mfsr.reconstruct, shot.frames, 2, case.task, shot.motion, shot.psf)
    return partial(mfsr.register if case.task == _REGISTER else mfsr.reconstruct, shot.frames)
