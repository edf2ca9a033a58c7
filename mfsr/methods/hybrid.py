"""Both papers in one: the Bayesian solver estimates the camera, and a trained network reconstructs."""

import numpy as np

from .. import kernels
from ..imaging.alignment import FIXED
from ..imaging.model import ImagingModel
from ..imaging.motion import diversity
from ..kernels.device import Array
from ..kernels.unrolled.burst import plane_dots
from .posterior import Posterior
from .unrolled import BurstNetwork
from .unrolled.domain import sigmas_of
from .unrolled.evidence import Evidence, Findings
from .vb import SETTLING_ROUNDS, VBSolver

# The estimates settle well before the image does, and the rounds that this saves pay for the network.
_SETTLED, _STEADY = 0.25, 0.06


class Estimator(VBSolver):
    """`vb`, as far as a burst network needs it."""

    def _done(self, number: int, moved: float, drift: float) -> bool:
        early = number >= SETTLING_ROUNDS and moved < _SETTLED and drift < _STEADY
        return early or super()._done(number, moved, drift)

    def findings(self, posterior: Posterior) -> Findings:
        data, precision = posterior.data, posterior.precision
        return Findings(
            data.frames(),
            data.weights,
            posterior.mean,
            posterior.variance(),
            precision,
            smoothing=posterior.prior.typical.mean(axis=1) / precision,
            fine_detail=posterior.fine_detail,
            width=self.model.scale * np.sqrt(np.mean(sigmas_of(self.model) ** 2)),
            used=data.used.sum(),
            diversity=np.array(diversity(data.model.motion[data.used], data.model.shape)),
        )


class HybridSolver(Estimator):
    """Solves as `VBSolver` does, but the image is that of a `network`, which takes each colour axis alone."""

    def __init__(self, model: ImagingModel, network: BurstNetwork, *, refine: tuple[str, ...] = FIXED) -> None:
        super().__init__(model, refine=refine)
        self.network = network

    def _image(self, posterior: Posterior) -> Array:
        found = self.findings(posterior)
        # Each image is shown with its sharpest peaks upwards, so that a negative gives exactly the negative.
        detail = found.mean - kernels.gaussian_blur(found.mean, self.model.scale)
        sign = np.copysign(np.float32(1), plane_dots(detail, detail, detail))[:, None, None]
        found = found._replace(frames=sign[:, None] * found.frames, mean=sign * found.mean)
        evidence = Evidence(posterior.data.model, posterior.circulant.power, found)
        change = self.network.on(posterior.device).run(evidence) - found.mean
        return posterior.mean + sign * posterior.covered * change  # it has not learned what to do where no frame looks
