"""Each row's values, against injected truth."""

from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from astropy.cosmology import Planck18
from skies import TELESCOPE, galaxy, sky

import radiosift
from radiosift import Quality
from radiosift.evaluate.scoring import score
from radiosift.products.line.distances import luminosity_distance_mpc
from radiosift.simulate import preset


@pytest.mark.parametrize("kind", ["ska", "wsrt"])
def test_faint_galaxies_are_unbiased_and_their_errors_honest(kind):
    mock = preset(kind, (384, 320, 320), seed=31)
    mock = replace(
        mock, population=replace(mock.population, count=220 if kind == "ska" else 150, faintest=6)
    )
    errors = score(radiosift.find(mock.cube()).catalogue, mock.truth).errors
    rows = {(row["parameter"], row["snr"]): row for row in errors}
    assert abs(rows["flux", "6 to 10"]["bias"]) < 0.1
    assert rows["flux", "6 to 10"]["error"] < 0.18
    assert rows["flux", "above 10"]["error"] < 0.09
    assert rows["w20", "6 to 10"]["error"] < 0.14
    for name in ("x", "y", "z", "flux", "w20", "pa_kin"):
        covered = [rows[name, label]["covered"] for label in ("6 to 10", "above 10")]
        assert 0.56 < np.mean(covered) < (0.78 if name == "pa_kin" else 0.82), name


@pytest.mark.parametrize("channel_hz", [45e3, -45e3])
@pytest.mark.parametrize(("snr", "from_pixels"), [(35, False), (900, True)])
def test_every_parameter_of_a_resolved_disc(snr, from_pixels, channel_hz):
    telescope = replace(
        TELESCOPE, channel_hz=channel_hz, beam_ratio=1.4, beam_pa_deg=20, hanning=True
    )
    mock = sky(galaxy(50, 44, 60, snr, beams=4, rotation=140), telescope=telescope)
    (row,), (true,) = radiosift.find(mock.cube()).catalogue, mock.truth
    assert bool(row["flags"] & Quality.FROM_PIXELS) == from_pixels
    tolerances = {
        "ra": 1.5 * u.arcsec,
        "dec": 1.5 * u.arcsec,
        "velocity": 8 * u.km / u.s,
        "frequency": 40 * u.kHz,
        "pa": 12 * u.deg,
        "pa_kin": 12 * u.deg,
        "inclination": 12 * u.deg,
    }
    shares = {"flux": 0.03, "flux_hz": 0.03, "w20": 0.02, "w50": 0.02, "major": 0.05, "minor": 0.1}
    tolerances |= {
        name: share * (1 if from_pixels else 4) * true[name] for name, share in shares.items()
    }
    for name, tolerance in tolerances.items():
        assert abs(row[name] - true[name]) < tolerance, name
        assert 0 < row[f"{name}_err"].value < np.inf, name
    distance = Planck18.luminosity_distance(row["redshift"]).value
    assert row["mass_hi"].value == pytest.approx(
        49.7 * distance**2 * row["flux_hz"].value, rel=1e-3
    )
    assert row["rms"].value == pytest.approx(telescope.rms_jy, rel=0.08)


def test_flagged_channel_inside_a_bright_line_is_bridged():
    mock = sky(galaxy(50, 44, 60, 500, beams=3))
    hdu = mock.hdu()
    hdu.data[60:62] = np.nan
    (row,) = radiosift.find(hdu).catalogue
    assert row["flux"].value == pytest.approx(mock.truth["flux"][0].value, rel=0.03)


def test_distance_is_planck18():
    redshift = np.array([0.004, 0.05, 0.5, 1])
    expected = Planck18.luminosity_distance(redshift).value
    np.testing.assert_allclose(luminosity_distance_mpc(redshift), expected, rtol=1e-4)


@pytest.mark.parametrize("frequency_hz", [1.418e9, 114e9])
def test_no_mass_when_nearby_or_not_hi(frequency_hz):
    telescope = replace(TELESCOPE, frequency_hz=frequency_hz, channel_hz=frequency_hz / 3e4)
    rest = "115.271204GHz" if frequency_hz > 2e9 else None
    mock = sky(galaxy(50, 44, 60, 30), telescope=telescope)
    (row,) = radiosift.find(mock.cube(), rest_frequency=rest).catalogue
    assert row["mass_hi"].mask
    assert row["velocity"].value > 0
