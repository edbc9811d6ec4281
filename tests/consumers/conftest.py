"""Checks against the programs that use radiosift's products. Each skips without its program."""

import gc
import warnings
from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    """Other people's programs warn of things that are not ours to mend."""
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.filterwarnings("ignore"))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    # PyBDSF leaves files open, which must not be reported in a later test.
    with warnings.catch_warnings(action="ignore"):
        gc.collect()
