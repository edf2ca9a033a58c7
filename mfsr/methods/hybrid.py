"""The Bayesian solver estimates the camera, and a trained network reconstructs."""

from itertools import islice

import numpy as np

from ..imaging.alignment import FIXED
from ..imaging.model import ImagingModel
from ..imaging.motion import diversity
from ..kernels.device import Array
from . import priors
from .posterior import Posterior
from .unrolled import BurstNetwork
from .unrolled.domain import sigmas_of
from .unrolled.evidence import Camera, Evidence
from .vb import SETTLING_ROUNDS, Callback, VBSolver, squared_errors_of

R0=3
EXTRA=False

class HybridSolver(VBSolver):
    def __init__(self, model: ImagingModel, network: BurstNetwork, *, refine: tuple[str, ...] = FIXED) -> None:
        super().__init__(model, "vb", refine=refine)
        self.network = network

    def _infer(self, posterior: Posterior, uncertainty: bool, callback: Callback) -> tuple[Array, Array | None]:
        data = posterior.data
        for number, prior in enumerate(priors.stationary(posterior)):
            total_weight = self._update_likelihood(posterior, max(number, 3) if number==R0 else number)
            LOG.append((round(float(data.noise.variance[0])**.5,4),round(float(total_weight[0]/posterior.area)),round(float(data.trust.sum()/data.present.sum()),4)))
            if number==R0 and not EXTRA: break
            posterior.improve(prior, total_weight, self._steps)
            if number==R0: break
        precision = total_weight / posterior.area + 1e-20
        model = data.model
        width = self.model.scale * np.sqrt(np.mean(sigmas_of(self.model) ** 2, keepdims=True)[0])
        camera = Camera(precision, posterior.prior.typical[:, 0] / precision, width, int(data.used.sum()), diversity(model.motion[data.used], model.shape))
        evidence = Evidence(model, data.frames(), data.weights, posterior.mean, posterior.circulant.power, camera)
        image = self.network.on(posterior.device).run(evidence)
        return posterior.mean + posterior.covered * (image - posterior.mean), None
LOG=[]
