import numpy as np
import pytest

from mfsr.data_gen.patterns import microtext


@pytest.fixture(scope="session")
def page():
    return 0.1 + 0.8 * microtext(np.random.default_rng(0), 640)
