"""A pytest plugin that turns CuPy's memory pool off: within a pooled block, the sanitizer would miss an overrun."""

from importlib import import_module


def pytest_configure() -> None:
    import_module("cupy").cuda.set_allocator(None)
