"""A pytest plugin: a "GPU" with the simulator's arrays and the CPU's kernels, which `device="auto"` then picks.

It is quick enough for whole reconstructions, and so finds what the code above the kernels asks of CuPy in vain.
"""

from types import SimpleNamespace

from mfsr.kernels import device, gpu
from mfsr.kernels.filter_bank import cpu_gradients
from mfsr.kernels.simulated import on_device, on_host


def _on_cpu(function):
    return lambda *args: on_device(function(*on_host(args)))


class StrictCpu(gpu.Simulated):
    def schedule(self, package):
        members = vars(device.CPU.schedule(package))
        return SimpleNamespace(
            **{name: _on_cpu(value) if callable(value) else value for name, value in members.items()}
        )


def pytest_configure():
    from mfsr.kernels.filter_bank import cuda_gradients

    gpu.CUDA, gpu.try_a_launch, device.find_spec = StrictCpu(), lambda: None, lambda name: True
    cuda_gradients.gradients = _on_cpu(cpu_gradients.gradients)
