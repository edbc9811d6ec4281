"""The options of `find`, and `completeness`."""

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import Angle
from astropy.io import fits
from astropy.table import QTable
from hypothesis import given
from hypothesis import strategies as st
from skies import KMS, TELESCOPE, galaxy, positions, sky

import radiosift
from radiosift import InputError, Quality
from radiosift.io.region import parse_region
from radiosift.simulate import preset

MOCK = sky(galaxy(25, 30, 30, 120), galaxy(70, 64, 95, 20))


@pytest.fixture(scope="module")
def plain():
    return radiosift.find(MOCK.cube()).catalogue


def test_absorption_is_listed_only_when_asked_for(plain):
    hdu = MOCK.hdu()
    hdu.data[64:] *= -1
    assert len(radiosift.find(hdu).catalogue) == 1
    both = radiosift.find(hdu, negative=True).catalogue
    np.testing.assert_allclose(both["flux"], plain["flux"] * [1, -1], rtol=0.05)
    assert both["peak"][1].value < 0
    assert both["mass_hi"].mask.tolist() == [False, True]


@pytest.mark.parametrize(
    ("region", "rows"),
    [
        ("x=50:", [1]),
        ("z=:60", [0]),
        ("z=:55,z=70:", [0, 1]),
        ("x=15:35,y=20:40", [0]),
        ("v=8800:", [0]),
    ],
)
def test_region_keeps_the_whole_cubes_coordinates(plain, region, rows):
    catalogue = radiosift.find(MOCK.cube(), region=region).catalogue
    np.testing.assert_allclose(positions(catalogue), positions(plain[rows]), atol=0.5)
    np.testing.assert_allclose(catalogue["flux"], plain["flux"][rows], rtol=0.08)


def test_region_on_the_sky():
    cube = sky(shape=(8, 96, 96)).cube()
    pixel = TELESCOPE.pixel_arcsec / 3600
    region = parse_region(f"ra=180:181,dec={-30 + 9.5 * pixel}:", cube)
    assert (region.y, region.x) == (slice(58, 96), slice(0, 49))


@given(st.text("xyzvfradec=:,-.0123456789e ", max_size=14))
def test_any_region_is_inside_the_cube_or_refused(text):
    cube = sky(shape=(8, 8, 8)).cube()
    try:
        window = parse_region(text, cube).window
    except InputError as error:
        assert "--region" in str(error)
    else:
        assert all(0 <= part.start < part.stop <= 8 for part in window)


def gain(x, y):
    return np.exp(-((x - 48.0) ** 2 + (y - 48.0) ** 2) / 1800)


@pytest.mark.parametrize("layout", ["image", "cube", "coarse image"])
def test_primary_beam_raises_fluxes(plain, layout, tmp_path):
    header = TELESCOPE.header(MOCK.shape)
    y, x = np.mgrid[:96, :96]
    if layout == "coarse image":
        y, x = 4 * np.mgrid[:26, :26]
        for axis in "12":
            header[f"CDELT{axis}"] *= 4
            header[f"CRPIX{axis}"] = 13
    image = gain(x, y).astype(np.float32)
    fits.writeto(
        tmp_path / "pb.fits", np.tile(image, (128, 1, 1)) if layout == "cube" else image, header
    )
    corrected = radiosift.find(MOCK.cube(), primary_beam=tmp_path / "pb.fits").catalogue
    for name in ("flux", "flux_err", "rms"):
        np.testing.assert_allclose(
            corrected[name], plain[name] / gain(plain["x"], plain["y"]), rtol=0.04
        )


def test_noise_map_too_sharp_to_measure(plain, tmp_path):
    pattern = np.where(np.arange(96) % 7 == 0, 9, 1).astype(np.float32) * np.ones(
        (96, 1), np.float32
    )
    pattern[:, 15:36], pattern[:, 60:81] = 2, 3
    fits.writeto(tmp_path / "noise.fits", pattern)
    hdu = MOCK.hdu()
    hdu.data *= pattern
    catalogue = radiosift.find(hdu, noise=tmp_path / "noise.fits").catalogue
    for name in ("flux", "rms"):
        np.testing.assert_allclose(catalogue[name], plain[name] * [2, 3], rtol=0.01)


def test_given_noise_level_replaces_the_measured_one(plain):
    catalogue = radiosift.find(MOCK.cube(), noise="1.5mJy/beam").catalogue
    np.testing.assert_allclose(catalogue["rms"].value, 1.5e-3, rtol=0.05)
    np.testing.assert_allclose(catalogue["snr"], plain["snr"] / 1.5, rtol=0.12)
    np.testing.assert_allclose(catalogue["flux"], MOCK.truth["flux"], rtol=0.2)


def test_at_gives_measurements_and_limits(plain, tmp_path):
    truth = MOCK.truth
    table = QTable({"Name": ["faint", "empty", "bright", "elsewhere"]})
    table["RA"] = Angle([truth["ra"][1], 180 * u.deg, truth["ra"][0], 10 * u.deg]).to_string(
        u.hour, sep=":"
    )
    table["Dec"] = Angle([truth["dec"][1], -30 * u.deg, truth["dec"][0], 0 * u.deg]).to_string(
        sep=":"
    )
    table["velocity"] = truth["velocity"][[1, 1, 0, 0]].value
    table.write(tmp_path / "targets.csv")
    result = radiosift.find(MOCK.cube(), at=tmp_path / "targets.csv")
    result.write(tmp_path / "out")
    catalogue = QTable.read(tmp_path / "out" / "catalogue.ecsv")
    assert catalogue["target"].tolist() == ["faint", "empty", "bright"]
    np.testing.assert_allclose(catalogue["flux"][[2, 0]], plain["flux"])
    assert catalogue["flux_limit"].mask.tolist() == [True, False, True]
    assert catalogue["flags"][1] == Quality.FORCED | Quality.UPPER_LIMIT
    assert "1 of the positions" in result.run["notes"][-1]


@pytest.mark.parametrize("kind", ["ska", "wsrt"])
def test_forced_fluxes_are_unbiased_with_honest_errors(kind):
    telescope = preset(kind).telescope
    places = [
        (x, y, z) for x in range(12, 180, 21) for y in range(12, 180, 21) for z in (30, 90, 150)
    ]
    faint = [galaxy(*place, 2.5, 0.1, 60, telescope=telescope) for place in places]
    mock = sky(*faint, shape=(180, 192, 192), telescope=telescope)
    catalogue = radiosift.find(mock.cube(), at=mock.truth["x", "y", "z"]).catalogue
    pulls = (catalogue["flux"] - mock.truth["flux"]) / catalogue["flux_err"]
    assert abs(np.mean(pulls)) < 0.25
    assert 0.85 < np.std(pulls) < 1.15


def test_at_names_the_missing_column():
    with pytest.raises(InputError, match="frequency"):
        radiosift.find(MOCK.cube(), at=QTable({"ra": [180.0], "dec": [-30.0], "z": [0.03]}))


def test_completeness_predicts_what_find_finds(tmp_path):
    mock = preset("ska", (256, 256, 256), galaxies=110, seed=3)
    cube = mock.cube()
    selection = radiosift.completeness(cube, galaxies=600)
    expected = selection.predict(*(mock.truth[name] for name in ("flux", "w20", "diameter"))).sum()
    assert len(radiosift.find(cube).catalogue) == pytest.approx(expected, rel=0.2)
    narrow, wide = selection.predict(0.015 * u.Jy * KMS, [50, 400] * KMS, 5 * u.arcsec)
    assert narrow > wide + 0.2
    rows = selection.injections
    assert len(rows) > 450
    obvious = rows[rows["snr"] > 40]
    assert obvious["found"].mean() > 0.9
    assert len(set(obvious["shape"])) > 4
    assert obvious["diameter"].max() > 10 * 7 * u.arcsec
    selection.write(tmp_path)
    table = QTable.read(tmp_path / "completeness.ecsv")
    assert table["injected"].sum() == len(selection.injections)
    assert (tmp_path / "completeness.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="--overwrite"):
        selection.write(tmp_path)


def test_direction_of_the_spectral_axis_changes_nothing(tmp_path):
    mock = sky(galaxy(25, 30, 30, 120, beams=4), galaxy(70, 64, 95, 9), shape=(131, 96, 96))
    hdu = mock.hdu()
    hdu.data[28] = np.nan
    options = {"region": "v=8000:9300", "at": mock.truth["ra", "dec", "velocity"]}
    rising = radiosift.find(hdu, **options)
    hdu = fits.PrimaryHDU(hdu.data[::-1].copy(), hdu.header)
    hdu.header["CDELT3"] *= -1
    falling = radiosift.find(hdu, **options)
    for name in ("x", "velocity", "flux", "flux_err", "w20", "pa_kin", "snr"):
        np.testing.assert_allclose(falling.catalogue[name], rising.catalogue[name], rtol=1e-5)
    np.testing.assert_allclose(falling.catalogue["z"], 130 - rising.catalogue["z"], atol=1e-4)
    np.testing.assert_array_equal(falling.catalogue["z_max"], 130 - rising.catalogue["z_min"])
    np.testing.assert_array_equal(falling.noise.channel_rms(), rising.noise.channel_rms()[::-1])
    for order in (0, 1):
        np.testing.assert_allclose(
            falling.moment(order).data, rising.moment(order).data, rtol=1e-3, atol=1e-6
        )
