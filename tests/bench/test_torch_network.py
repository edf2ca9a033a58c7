"""PyTorch's networks compute what ours do, or the timings beside them would mean nothing."""

import numpy as np
import pytest

from mfsr import ImagingModel, LineScanRig, UnrolledNetwork
from mfsr.data_gen.linescan import simulate_scan
from mfsr.data_gen.patterns import printed_scene
from mfsr.methods.unrolled import Observation
from mfsr.training.backward import backward

torch = pytest.importorskip("torch")

INSIDE = (..., slice(40, -40), slice(40, -40))  # the peer pads with zeros


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
@pytest.mark.parametrize("form", ["by_convolutions", "by_products"])
@pytest.mark.parametrize("kind", "abc")
def test_images_and_gradients_match_ours(kind, form):
    from bench.peers import torch_network

    network, rig = UnrolledNetwork.load(f"linescan-{kind}"), LineScanRig.preset("tilt-1.75")
    network = network.replace(parameters={name: values[:3] for name, values in network.parameters.items()})
    scene = printed_scene(np.random.default_rng(0), "hatching", 400, network.channels)
    scans = [simulate_scan(scene[..., channel], rig) for channel in range(network.channels)]
    frames = np.stack([scan.frames for scan in scans])
    imaging = ImagingModel(scans[0].motion, frames.shape[2:], rig.psf, scans[0].truth.shape)
    observed, tape = Observation(imaging, frames, np.ones(frames.shape[1:], np.float32)), []
    ours = network.run(observed, tape)
    peer = torch_network.TorchNetwork(network, observed, getattr(torch_network, form), compiled=False)
    theirs = peer()
    assert np.std((theirs.detach().numpy() - ours)[INSIDE]) < 0.02 * np.std((observed.start - ours)[INSIDE])

    upstream = np.zeros_like(ours)
    upstream[INSIDE] = ((ours - observed.start) * (ours > 0) * (ours < 1))[INSIDE]
    theirs.backward(torch.tensor(upstream))
    for name, gradient in backward(network, observed, tape, upstream).items():
        assert np.linalg.norm(peer.parameters[name].grad.numpy() - gradient) < 0.05 * np.linalg.norm(gradient), name
