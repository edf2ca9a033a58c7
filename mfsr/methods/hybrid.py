"""Both papers in one: the Bayesian solver estimates the camera, and a trained network reconstructs."""

import math

import numpy as np

from .. import kernels
from ..imaging.alignment import FIXED
from ..imaging.model import ImagingModel
from ..imaging.motion import diversity
from ..kernels.device import Array
from ..kernels.unrolled.burst import plane_dots
from .posterior import Posterior
from .unrolled import BurstNetwork
from .unrolled.burst import error_clues, settled
from .unrolled.domain import sigmas_of
from .unrolled.evidence import Evidence, Findings
from .vb import SETTLING_ROUNDS, VBSolver, widened

# The estimates settle well before the image does, and the rounds that this saves pay for the network.
_SETTLED, _STEADY = 0.2, 0.06
# Where the detail has this kurtosis, and peaks at so many times the noise, vb does better.
_SPARSE, _BRIGHT = 30, 550
_BLANK = 1e-11  # the mean squared detail that rounding leaves, at unit contrast
_SIGMAS_IN_95 = 1.96
_POINTS = "points of light that are far above the noise"


class Estimator(VBSolver):
    """`vb`, as far as a burst network needs it."""

    def _done(self, posterior: Posterior, number: int, moved: float, drift: float) -> bool:
        early = number >= SETTLING_ROUNDS and moved < _SETTLED and drift < _STEADY
        return (early and self._suits(posterior)) or super()._done(posterior, number, moved, drift)

    def _suits(self, posterior: Posterior) -> bool:
        return True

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
    """Solves as `VBSolver` does, but the image is that of a `network`, which takes each colour axis alone.

    With `only_if_best`, it stays `vb` on a scene where that is the better.
    """

    def __init__(
        self, model: ImagingModel, network: BurstNetwork, *, refine: tuple[str, ...] = FIXED, only_if_best: bool = False
    ) -> None:
        super().__init__(model, refine=refine)
        self.network, self.only_if_best = network, only_if_best

    def _suits(self, posterior: Posterior) -> bool:
        if not self.only_if_best:
            return True
        squares = self._detail(posterior.mean[:1]) ** 2
        peak = math.sqrt(float(squares.max()) * posterior.precision[0])
        return peak < _BRIGHT or float((squares * squares).mean()) < _SPARSE * float(squares.mean()) ** 2

    def _result(self, posterior: Posterior, uncertainty: bool) -> tuple[Array, Array | None, str | None]:
        mean = posterior.mean
        if not self._suits(posterior):
            return mean, super()._result(posterior, uncertainty)[1], _POINTS
        found, detail = self.findings(posterior), self._detail(mean)
        squared_errors = widened(posterior, found.variance) if uncertainty else None
        # Each image is shown with its sharpest peaks upwards, so that a negative gives the negative.
        sign = np.copysign(np.float32(1), plane_dots(detail, detail, detail))[:, None, None]
        found = found._replace(frames=sign[:, None] * found.frames, mean=sign * found.mean)
        evidence = Evidence(posterior.data.model, posterior.circulant.power, found)
        # It has not learned what to do where no frame looks, nor with frames that show nothing at all, not even noise.
        covered = posterior.covered * (plane_dots(detail, detail) > _BLANK * detail[0].size)[:, None, None]
        network = self.network.on(posterior.device)
        image, state = network.run(evidence)
        if squared_errors is not None:
            deviation = network.error_bound(evidence, error_clues(evidence, state)) / _SIGMAS_IN_95
            squared_errors += covered * (deviation * deviation - squared_errors)
        return mean + covered * (sign * settled(evidence, image) - mean), squared_errors, None

    def _detail(self, images: Array) -> Array:
        return images - kernels.gaussian_blur(images, self.model.scale)
