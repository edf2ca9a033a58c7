"""The real CUDA path with no GPU: Numba types, compiles, links, caches and marshals each launch for an H100.

Only the driver is a mock, so no kernel runs.
"""

import re
import shutil
import subprocess
import tempfile
from contextlib import nullcontext
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import MagicMock

from mfsr.kernels import gpu

_CAPABILITY = (9, 0)


class Compiled(NamedTuple):
    """A launched kernel's PTX and machine code."""

    ptx: str
    cubin: bytes

    def resources(self) -> dict[str, int]:
        """Registers, and bytes of memory, under the keys "REG", "SHARED", "STACK" and "LOCAL"."""
        return {name: int(size) for name, size in re.findall(r"([A-Z]+):(\d+)", self._read("cuobjdump", "-res-usage"))}

    def listing(self) -> str:
        return self._read("nvdisasm", "--print-code")

    def _read(self, tool: str, option: str) -> str:
        program = shutil.which(tool) or next(
            str(file.locate()) for file in metadata.files(f"nvidia-cuda-{tool}") or () if file.name == tool
        )
        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            Path(file.name).write_bytes(self.cubin)
            return subprocess.run([program, option, file.name], capture_output=True, text=True, check=True).stdout


class Offline(gpu.Simulated):
    """A device whose launches end in `compiled`. Making one takes the driver from the whole process."""

    def __init__(self) -> None:
        self.compiled: list[Compiled] = []
        context = MagicMock()
        context.device.compute_capability = _CAPABILITY
        runtime = import_module("numba.cuda.cudadrv.devices")._runtime
        runtime.get_or_create_context, runtime.ensure_context = lambda number: context, nullcontext
        vars(import_module("numba.cuda.cudadrv.driver")).update(_to_core_stream=lambda stream: stream)
        dispatcher = import_module("numba.cuda.dispatcher")
        vars(dispatcher).update(LaunchConfig=dict, launch=self._take)
        launch = dispatcher._Kernel.launch

        def remember(kernel: Any, *args: Any) -> None:
            library = kernel.library
            self.compiled.append(Compiled(library.get_asm_str(), library.get_cubin().code))
            launch(kernel, *args)

        dispatcher._Kernel.launch = remember

    def start(self, kernel: Any, blocks: int, threads: tuple[int, ...], args: tuple[Any, ...]) -> None:
        gpu.enqueue(kernel, blocks, threads, 0, args)

    def _take(self, stream: Any, configuration: Any, function: Any, *parameters: Any) -> None:
        import_module("cuda.core._kernel_arg_handler").ParamHolder(parameters)
        entry = self.compiled[-1].ptx.partition(".entry")[2].partition(")")[0]
        if len(parameters) != entry.count(".param"):
            raise TypeError(f"{len(parameters)} parameters were passed to {entry}")
