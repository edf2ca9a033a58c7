import pytest

from mfsr.data_gen.dataset import generate_dataset


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "grey.h5"
    generate_dataset(path, samples=48, size=32, splits=(4, 1, 1))
    return path


@pytest.fixture(scope="session")
def bursts(tmp_path_factory):
    """Two datasets that differ in scale, frames, size and colour."""
    paths = [tmp_path_factory.mktemp("bursts") / name for name in ("x2.h5", "x3.h5")]
    generate_dataset(paths[0], burst=6, samples=24, size=40, splits=(2, 1, 0))
    generate_dataset(paths[1], burst=9, scale=3, colour=True, samples=16, size=36, splits=(1, 1, 0))
    return paths
