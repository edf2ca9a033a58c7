"""One measurement, printed as it is made: `python -m bench.gpu.measure NAME`."""

import argparse
import os
import platform
from importlib import metadata

from . import time_kernels, time_network, time_solvers
from .setting import Setting


def machine(setting: Setting) -> None:
    print(f"{setting.device.description}; {os.cpu_count()} cores; Python {platform.python_version()}")
    wanted = ("cuda-", "cupy", "numba", "numpy", "nvidia-nvvm", "nvidia-nvjitlink", "scipy", "torch")
    print(*sorted({f"{d.name} {d.version}" for d in metadata.distributions() if d.name.startswith(wanted)}), sep="\n")


_MEASUREMENTS = {
    "machine": machine,
    "bandwidth": time_kernels.bandwidth,
    "warp": time_kernels.cubic_warp,
    "compile": time_kernels.compile_hot_kernels,
    "kernels": time_kernels.hot_kernels,
    "vb": time_solvers.vb,
    "learned": time_solvers.learned,
    "alg2": time_solvers.alg2,
    "large": time_solvers.large,
    "tiles": time_solvers.tiles,
    "network": time_network.inference,
    "training": time_network.training,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=_MEASUREMENTS)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--block", help="threads in a block, as ROWSxCOLS; give it an MFSR_CACHE_DIR of its own")
    options = parser.parse_args()
    if options.device == "cuda":
        from mfsr.kernels import gpu

        if options.block:
            gpu.BLOCK_ROWS, gpu.BLOCK_COLS = map(int, options.block.split("x"))
        gpu.try_a_launch()  # for the whole traceback, if CUDA does not work
    _MEASUREMENTS[options.name](Setting(options.device, options.quick))


if __name__ == "__main__":
    main()
