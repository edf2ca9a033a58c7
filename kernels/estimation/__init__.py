"""Private pointwise kernels for estimating motion, noise and the prior. They trust their float32 arguments."""
