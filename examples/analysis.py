"""The imaging model and a kernel inside one of SciPy's solvers."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

import mfsr
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.scenes import demo_scene
from mfsr.data_gen.scores import psnr

burst = simulate_burst(demo_scene((512, 512)))
model = mfsr.ImagingModel(mfsr.register(burst.frames), burst.frames.shape[1:], psf=0.5)
print(f"Dot test {mfsr.dot_test(model.forward, model.adjoint, model.shape):.0e}")


def high_pass(vector):
    return vector - mfsr.kernels.gaussian_blur(vector.reshape(model.shape), 1.0).ravel()


camera = model.linear_operator()
prior = LinearOperator((camera.shape[1],) * 2, high_pass, dtype=np.float32)
solution, _ = cg(camera.H @ camera + 0.002 * prior, camera.H @ burst.frames.ravel(), maxiter=40)
print(f"PSNR {psnr(solution.reshape(model.shape), burst.truth):.1f} dB")
