"""Both papers in one: the Bayesian solver estimates the camera, and a trained network reconstructs."""

import numpy as np

from ..imaging.alignment import FIXED
from ..imaging.model import ImagingModel
from ..imaging.motion import diversity
from ..kernels.device import Array
from .posterior import Posterior
from .unrolled import BurstNetwork
from .unrolled.domain import sigmas_of
from .unrolled.evidence import Evidence, Findings
from .vb import WEIGHTINGS, VBSolver

# The estimates settle well before the image does, and the rounds that this saves pay for the network.
_WEIGHTING = WEIGHTINGS["vb"]._replace(settled=0.25, fewest=4)


class Estimator(VBSolver):
    """`vb`, as far as a burst network needs it."""

    def __init__(self, model: ImagingModel, *, refine: tuple[str, ...] = FIXED) -> None:
        super().__init__(model, "vb", refine=refine)
        self.weighting = _WEIGHTING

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
        evidence = Evidence(posterior.data.model, posterior.circulant.power, self.findings(posterior))
        change = self.network.on(posterior.device).run(evidence) - posterior.mean
        return posterior.mean + posterior.covered * change  # it has not learned what to do where no frame looks
