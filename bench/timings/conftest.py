from pathlib import Path

import pytest

from ..settings import DEFAULT_DATA


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--data", type=Path, default=DEFAULT_DATA, help="the folder that holds classic/")
