import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from folders import mock_hdu

import radiosift


class Run(NamedTuple):
    input: Path
    folder: Path
    result: radiosift.Result


@pytest.fixture(scope="session", params=["line", "continuum"])
def first_run(request, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    mock_hdu(request.param).writeto(home / "field.fits")
    result = radiosift.find(home / "field.fits")
    result.write(home / "first", products="catalogue,mask")
    return Run(home / "field.fits", home / "first", result)


@pytest.fixture
def searched(first_run, tmp_path):
    """A search of a cube or an image, with a copy of its folder that a test may change."""
    return first_run._replace(folder=shutil.copytree(first_run.folder, tmp_path / "first"))
