import os
from pathlib import Path

import pytest
from hypothesis import settings

import radiosift
from radiosift.simulate import preset

# On a busy machine, PyTorch's threads would spend most of their time spinning.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    if "RADIOSIFT_DATA" not in os.environ:
        pytest.skip("RADIOSIFT_DATA is not set")
    return Path(os.environ["RADIOSIFT_DATA"])


@pytest.fixture(scope="session")
def small_mock():
    return preset("askap", (160, 160, 192), galaxies=16, seed=11)


@pytest.fixture(scope="session")
def small_file(small_mock, tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "small.fits"
    small_mock.write(path)
    return path


@pytest.fixture(scope="session")
def small_result(small_file):
    return radiosift.find(small_file)


@pytest.fixture(scope="session")
def long_file(tmp_path_factory):
    """Three bands, so that each pass has several tasks."""
    path = tmp_path_factory.mktemp("long") / "long.fits"
    preset("artefacts", (1400, 72, 80), galaxies=40, seed=12).write(path)
    return path


@pytest.fixture(scope="session")
def long_catalogue(long_file):
    return radiosift.find(long_file).catalogue
