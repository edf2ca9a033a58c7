"""The imaging model inside one of SciPy's solvers."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

import mfsr
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.scenes import demo_scene
from mfsr.data_gen.scores import psnr

burst = simulate_burst(demo_scene((512, 512)))
model = mfsr.ImagingModel(mfsr.register(burst.frames), burst.frames.shape[1:], psf=0.5)


def tikhonov(vector):
    image = vector.reshape(model.shape)
    return (model.normal(image) + 0.002 * (image - mfsr.kernels.gaussian_blur(image, 1.0))).ravel()


size = burst.truth.size
solution, _ = cg(
    LinearOperator((size, size), tikhonov, dtype=np.float32), model.adjoint(burst.frames).ravel(), maxiter=40
)
print(f"PSNR {psnr(solution.reshape(model.shape), burst.truth):.1f} dB")
