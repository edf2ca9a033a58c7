"""Checks and timings of the CUDA path: `python -m bench.gpu`. See docs/gpu.md."""
