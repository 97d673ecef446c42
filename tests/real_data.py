"""The --data option. It is a plugin because pytest reads options before it finds conftest.py."""

from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, metavar="FOLDER", help="also test on real readings")


@pytest.fixture(scope="session")
def data_folder(pytestconfig):
    """The folder of real readings, which are not part of the repository."""
    folder = pytestconfig.getoption("data")
    if folder is None:
        pytest.skip("needs --data FOLDER")
    return folder.resolve(strict=True)
