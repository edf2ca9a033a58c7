import pytest

from mfsr.data_gen.dataset import generate_dataset


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "grey.h5"
    generate_dataset(path, samples=48, size=32, splits=(4, 1, 1))
    return path
