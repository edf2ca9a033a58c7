"""The type A network and its training step, beside PyTorch's."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from mfsr import ImagingModel, LineScanRig, UnrolledNetwork
from mfsr.data_gen.linescan import covering_shape, patch_motion
from mfsr.io.dataset import Batch
from mfsr.kernels.device import to_host
from mfsr.methods.unrolled import Observation
from mfsr.training.backward import loss_and_gradients, pose

from .setting import PSF, Setting, check_agreement, judge

_RIG = LineScanRig.preset("tilt-1.75")
_NETWORK = UnrolledNetwork.load("linescan-a")


def inference(setting: Setting) -> None:
    """The peers get a smaller scan, since their sampling matrix takes long to build."""
    imaging, frames = _scan(setting, setting.size(4096, 96))
    megapixels, network = np.prod(imaging.shape) / 1e6, _NETWORK.on(setting.device)
    solve = partial(network.solve, imaging, setting.device.asarray(frames))
    whole = setting.time(f"type A, {megapixels:.1f} megapixels on the device", solve)
    judge("type A, ms per output megapixel", whole / megapixels, at_most=3)

    imaging, frames = _scan(setting, setting.size(1280, 96))
    arrays = frames, np.ones(frames.shape[1:], np.float32)
    observed = Observation(imaging, *map(setting.device.asarray, arrays))
    ours = setting.time(
        f"its steps alone, {np.prod(imaging.shape) / 1e6:.1f} megapixels", partial(network.run, observed)
    )
    if torch := setting.torch():
        times, image = [], network.run(observed)
        for name, peer in _peers(setting, torch, Observation(imaging, *arrays)):
            with torch.no_grad():
                times.append(setting.time(name, peer))
                check_agreement(name, peer().cpu().numpy(), image, 0.05)
        judge("type A's speed over the best PyTorch", min(times) / ours, at_least=3)


def training(setting: Setting) -> None:
    count, side = setting.size(16, 1), setting.size(96, 16)
    batch, network = _batch(setting, count, side), _NETWORK.on(setting.device)
    step = partial(loss_and_gradients, network, *pose(network, batch), "mse")
    ours = setting.time(f"a training step, {count} patches of {side}x{side}", step)
    if torch := setting.torch():
        observed, truth = pose(_NETWORK, batch)
        target = torch.tensor(truth[:, 0], device=setting.torch_device)

        def by_autograd(peer: Any) -> Any:
            loss = ((observed.grid.crop(peer()) - target) ** 2).mean()
            return torch.autograd.grad(loss, list(peer.parameters.values()))

        times = [setting.time(name, partial(by_autograd, peer)) for name, peer in _peers(setting, torch, observed)]
        judge("the step's speed over the best PyTorch", min(times) / ours, at_least=3)


def _peers(setting: Setting, torch: Any, observed: Observation) -> Iterator[tuple[str, Any]]:
    from ..peers.torch_network import TorchNetwork, by_convolutions, by_products

    forms = [(by_convolutions, False), (by_products, False), (by_convolutions, True)]
    for regulariser, compiled in forms[: setting.size(3, 2)]:
        with torch.device(setting.torch_device):
            peer = TorchNetwork(_NETWORK, observed, regulariser, compiled)
        peer.matrices = [matrix.to(setting.torch_device) for matrix in peer.matrices]
        yield f"PyTorch {regulariser.__name__.replace('_', ' ')}{', torch.compile' * compiled}", peer


def _scan(setting: Setting, side: int) -> tuple[ImagingModel, np.ndarray]:
    frame_shape = covering_shape(_RIG, side)
    motion = patch_motion(_RIG, side, frame_shape, np.zeros(2))
    imaging = ImagingModel(motion, frame_shape, PSF, (side, side), scale=_RIG.scale)
    return imaging, setting.photograph(imaging, setting.scene(1, *imaging.shape))


def _batch(setting: Setting, count: int, side: int) -> Batch:
    imaging, truth = _scan(setting, side)[0], setting.scene(count, 1, side, side)
    motion, names = np.stack([imaging.motion] * count), np.full(count, "")
    frames, psf = setting.photograph(imaging, truth), np.full((count, 1, 2), PSF)
    return Batch(frames, to_host(truth), motion, psf, np.full(count, 0.01), names, names)
