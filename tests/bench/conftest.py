import pytest


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    """Keep the tests away from the user's cache of peer results."""
    monkeypatch.setattr("bench.cache.cache_folder", lambda: tmp_path / "cache")
