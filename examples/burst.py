"""Several frames of one scene in; a sharper image, and how far to trust it, out."""

import numpy as np

import mfsr
from mfsr.data_gen.burst import simulate_burst
from mfsr.data_gen.scenes import demo_scene

burst = simulate_burst(demo_scene((512, 512)))  # for your own frames: mfsr.reconstruct("frames/*.png")
result = mfsr.reconstruct(burst.frames, scale=2, uncertainty=True)

print(result.summary())
print(f"Error {np.std(result.image - burst.truth):.3f} rms; expected {np.sqrt(np.mean(result.std**2)):.3f}")
