"""``mfsr info``"""

import typer

from ..extras import EXTRAS

_PACKAGES = ("numpy", "scipy", "numba")


def info() -> None:
    """Show versions, the device in use, and why not CUDA."""
    import platform
    from importlib.metadata import distributions

    from ..kernels.device import select_device, why_no_cuda
    from ..kernels.jit import cache_directory

    # CuPy's distribution is named for its CUDA version, as in cupy-cuda13x.
    installed = {
        package.name.lower().split("-cuda1")[0]: package.version for package in distributions() if package.name
    }

    def versions(*names: str) -> str:
        return ", ".join(f"{name} {installed.get(name, 'not installed')}" for name in names)

    facts = {
        "mfsr": installed.get("mfsr", "not installed"),
        "Python": f"{platform.python_version()} on {platform.platform(terse=True)}",
        "Libraries": versions(*_PACKAGES),
        **{f"Extra '{extra}'": versions(*names) for extra, names in EXTRAS.items()},
        "Kernel cache": str(cache_directory()),
        "Device": select_device("auto").description,
    }
    if reason := why_no_cuda():
        facts["No CUDA"] = reason
    for name, fact in facts.items():
        typer.echo(f"{name + ':':17}{fact}")
