"""The programs in docs/recipes.md give the right numbers."""

import re
from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.cosmology import Planck18
from astropy.table import QTable

from radiosift.core.spectral_axis import C_KMS, HI_HZ
from radiosift.evaluate.selection import LINE_FORM, Completeness
from radiosift.simulate import Mock, Population, Telescope
from radiosift.simulate.surveys import schechter_galaxies

KMS = u.km / u.s


@pytest.fixture(scope="module")
def recipes():
    page, names = (Path(__file__).parents[2] / "docs/recipes.md").read_text("utf-8"), {}
    for block in re.findall(r"```python\n((?:import|def|[A-Z_]+) .*?)```", page, re.DOTALL):
        exec(block, names)
    return names


def test_a_stack_has_the_mean_flux_and_honest_errors(recipes):
    population = Population(count=40, faintest=5, slope=20, diameter_beams=0.5, rotation_kms=60)
    mock = Mock(shape=(256, 128, 128), telescope=Telescope(), population=population, seed=3)
    edges = np.arange(-600, 601, 25) * KMS
    stack = recipes["stacked_spectrum"](mock.cube(), mock.truth, 7 * u.arcsec, edges)
    line = np.abs(stack["velocity"]) < 150 * KMS
    flux = stack["flux_density"][line].sum() * 25 * KMS
    assert u.isclose(flux, mock.truth["flux"].mean(), rtol=0.2)
    assert 0.7 < np.std((stack["flux_density"] / stack["flux_density_err"])[~line]) < 1.3


def test_masses_follow_the_distances_given(recipes, small_result, small_mock, tmp_path):
    small_result.write(tmp_path, products="catalogue")
    distances = small_mock.truth["ra", "dec", "velocity"]
    redshift = (distances["velocity"] / (C_KMS * KMS)).value
    distances["distance"] = 2 * Planck18.luminosity_distance(redshift).to(u.kpc)
    distances["distance_err"] = 0.1 * distances["distance"]
    masses = recipes["hi_masses"](tmp_path, distances)
    rows = small_result.catalogue[masses["id"] - 1]
    assert len(masses) >= len(small_result.catalogue) - 1
    assert u.allclose(masses["mass_hi"], 4 * rows["mass_hi"], rtol=0.02)
    assert np.all(masses["mass_hi_err"] > 0.2 * masses["mass_hi"])


def test_the_mass_function_has_the_true_slope_and_knee_within_its_errors(recipes):
    """The selection is known here. benchmarks/mass_function.py measures it in a searched cube."""
    meta = {"beam_arcsec": 60.0, "coefficients": [31.0, 8.0, -4.2, -3.5]}
    selection, redshifts = Completeness(QTable(), QTable(meta=meta), LINE_FORM), (0.005, 0.05)
    pulls = []
    for seed in range(16):
        rng = np.random.default_rng(seed)
        rows = schechter_galaxies(rng, 3000, redshifts, -1.3, 9.9, 7.6)
        rows["flux"] = rows["flux_hz"] * C_KMS * KMS * (1 + rows["redshift"]) / (HI_HZ * u.Hz)
        rows["w20"] = 2 * rows["rotation"] * np.sin(rows["inclination"]) + 28 * KMS
        rows["major"], rows["probability"] = rows["diameter"] / 2, 1.0
        chance = selection.predict(rows["flux"], rows["w20"], rows["diameter"])
        rows = rows[rng.random(len(rows)) < chance]
        edges = np.arange(7.8, 11.3, 0.2)
        fit = recipes["mass_function"](rows, selection, 3 * u.deg**2, redshifts, edges)[1]
        pulls.append(
            [(fit[n][0] - true) / fit[n][1] for n, true in (("slope", -1.3), ("log_knee", 9.9))]
        )
        assert fit["slope"][1] < 0.15
    assert np.all(np.abs(np.mean(pulls, axis=0)) < 0.6)
    assert np.all(np.abs(np.std(pulls, axis=0) - 1) < 0.4)
