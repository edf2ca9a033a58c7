"""The Bayesian methods, from host arrays to a host array."""

from functools import partial
from typing import Any

import mfsr

from ..peers.plain_operators import plain_operators
from .setting import PSF, Setting, check_agreement, judge


def vb(setting: Setting) -> None:
    solve = _small(setting, "vb")
    ours, image = setting.time("vb, motion and PSF given", solve), solve().image
    judge("vb, ms", ours, at_most=30)
    with plain_operators(setting.device, setting.ndimage, setting.sparse):
        check_agreement("the plain solve", solve().image, image, 0.05)
        theirs = setting.time(f"the same with {setting.ndimage.__name__} and sparse matrices", solve)
    judge("vb's speed over the plain operators'", theirs / ours, at_least=3)


def learned(setting: Setting) -> None:
    ours, theirs = (setting.time(f"{name}, motion and PSF given", _small(setting, name)) for name in ("learned", "vb"))
    judge("the burst model's time over vb's", ours / theirs, at_most=1)


def alg2(setting: Setting) -> None:
    judge("alg2, ms", setting.time("alg2, motion and PSF given", _small(setting, "alg2")), at_most=1000)


def large(setting: Setting) -> None:
    judge("8 frames of 12 megapixels, ms", setting.time("everything estimated", _large(setting)), at_most=4000)


def tiles(setting: Setting) -> None:
    solve = _large(setting, given=True, shrink=2)
    for side in (1024, 2048, 4096):
        setting.device.tile_side = side
        setting.time(f"motion and PSF given, tiles of {side}", solve)


def _small(setting: Setting, method: str) -> Any:
    side = setting.size(128, 32)
    return _reconstruction(setting, side, side, True, method)


def _large(setting: Setting, given: bool = False, shrink: int = 1) -> Any:
    return _reconstruction(setting, setting.size(3000 // shrink, 48), setting.size(4000 // shrink, 64), given, "vb")


def _reconstruction(setting: Setting, rows: int, cols: int, given: bool, method: str) -> Any:
    print(f"8 frames of {rows}x{cols}, x2")
    camera = setting.camera(rows, cols)
    frames = setting.photograph(camera, setting.scene(*camera.shape))
    known: dict[str, Any] = {"motion": camera.motion, "psf": PSF} if given else {}
    return partial(mfsr.reconstruct, frames, 2, method=method, device=setting.device.name, **known)
