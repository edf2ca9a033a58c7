import numpy as np
import pytest

from mfsr.data_gen.linescan import simulate_scan
from mfsr.kernels.device import CPU
from mfsr.methods import tiled

from ..bursts import burst, leaves

RIG = "tilt-1.75"
TINY = 0.002  # GB: no test's frames fit in this, and their tiles are the smallest


@pytest.fixture(scope="session")
def shot():
    return burst(640)


@pytest.fixture(scope="session")
def scan():
    """8-bit lines of a scene whose contrast grows along it, so that each tile has another range of values."""
    scene = np.tile(leaves(384), (3, 2))
    scene = 0.5 + (scene - 0.5) * np.linspace(0.1, 1.2, len(scene))[:, None]
    return (255 * simulate_scan(scene, RIG).frames).round().clip(0, 255).astype(np.uint8)


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(CPU, "tile_side", 128)
    monkeypatch.setattr(tiled, "_HALOS", 1)
