"""The lists of PyBDSF, Aegean, Selavy and SoFiA, as pipelines read them."""

import ast
import re
from dataclasses import replace
from datetime import datetime
from importlib.resources import files
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from fitted import RMS, Field, gaussians
from hypothesis import given
from hypothesis import strategies as st

import radiosift
from radiosift.cli import main
from radiosift.products.choices import parse_products
from radiosift.products.continuum.equatorial import sexagesimal

# A point, an ellipse, and a double whose parts touch.
PARTS = gaussians(
    x=[40.3, 120, 180, 190],
    y=[50.6, 140, 60, 62],
    snr=[100, 40, 30, 20],
    major=[0, 12, 6, 6],
    minor=[0, 4, 6, 6],
    angle=np.radians(30),
    source=[0, 1, 2, 2],
)
FIELD = Field(PARTS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("lists")
    FIELD.result().write(path, products="aegean,selavy")
    return path


def selavy_text(path):
    return Table.read(path.read_text().replace("comment", ""), format="ascii.commented_header")


@given(st.floats(0, 360), st.floats(-90, 90), st.integers(0, 6))
def test_sexagesimal_positions_read_back(ra, dec, decimals):
    place = SkyCoord(*sexagesimal(ra, dec, decimals, decimals), unit=(u.hourangle, u.deg))
    assert place.separation(SkyCoord(ra, dec, unit="deg")).arcsec < 7.6 / 10**decimals


def test_aegean_components(folder):
    table = Table.read(folder / "aegean_comp.fits")
    assert table["island", "source"].as_array().tolist() == [(1, 0), (2, 0), (3, 0), (3, 1)]
    assert table["flags"].tolist() == [4, 0, 0, 0]
    np.testing.assert_allclose(table["int_flux"], PARTS["integrated_flux"], rtol=1e-5)
    np.testing.assert_allclose(table["peak_flux"] / table["local_rms"], PARTS["snr"], rtol=1e-5)
    shape = [table[name][1] for name in ("a", "b", "pa", "psf_a", "psf_b")]
    assert shape == pytest.approx([np.hypot(18, 6), np.hypot(6, 6), -60, 6, 6], rel=1e-3)
    spelled = SkyCoord(table["ra_str"], table["dec_str"], unit=(u.hourangle, u.deg))
    true = FIELD.cube().sky.pixel_to_world(PARTS["x"], PARTS["y"])
    assert spelled.separation(true).max() < 0.1 * u.arcsec
    assert SkyCoord(table["ra"], table["dec"], unit="deg").separation(true).max() < 1e-4 * u.arcsec
    assert table["err_dec"][0] * 3600 == pytest.approx(0.15, rel=1e-3)
    assert len(set(table["uuid"])) == 4


def test_selavy_components(folder):
    text = selavy_text(folder / "selavy.components.txt")
    table = Table.read(folder / "selavy.components.xml")
    assert text["component_id"].tolist() == [f"component_{end}" for end in ("1a", "2a", "3a", "3b")]
    assert text["has_siblings"].tolist() == [0, 0, 1, 1]
    assert text["component_name"][0] == "J100010-300113"
    assert u.allclose(table["flux_int"].quantity, PARTS["integrated_flux"] * u.Jy)
    assert u.allclose(table["rms_image"].quantity, RMS * u.Jy / u.beam)
    names = ["freq", "maj_axis", "maj_axis_deconv", "min_axis_deconv", "pos_ang", "spectral_index"]
    expected = [1400, np.hypot(18, 6), 18, 6, 120, -99]
    assert [text[name][1] for name in names] == pytest.approx(expected, rel=1e-3)
    for name in text.colnames[5:]:
        np.testing.assert_allclose(text[name], table[name], rtol=1e-3)


def test_selavy_list_is_like_selavys_own_for_the_same_image(data, tmp_path):
    image = data / "continuum" / "vast_epoch2.fits"
    radiosift.find(image).write(tmp_path, products="selavy")
    paths = tmp_path / "selavy.components.txt", image.with_suffix(".selavy.txt")
    names, units = zip(*(path.read_text().splitlines()[:2] for path in paths), strict=True)
    assert names[0].split() == names[1].split()
    assert [each for each in units[0].split() if each != "--"] == units[1].replace("--", "").split()
    ours, theirs = map(selavy_text, paths)
    places = (
        SkyCoord(each["ra_deg_cont"], each["dec_deg_cont"], unit="deg") for each in (theirs, ours)
    )
    row, apart, _ = SkyCoord.match_to_catalog_sky(*places)
    assert apart.max() < 0.5 * u.arcsec
    for name in ("flux_peak", "flux_int", "maj_axis", "min_axis"):
        np.testing.assert_allclose(ours[name][row], theirs[name], rtol=0.03)


def test_pybdsf_lists_have_each_channel(tmp_path):
    frequency, field = np.array([1e9, 1.4e9, 1.8e9]), replace(FIELD, noise=0.1)
    spectrum = (frequency / 1.4e9) ** -0.7
    planes = np.array([replace(field, seed=n).pixels() * spectrum[n] for n in range(3)])
    cube = field.cube(planes, CTYPE3="FREQ", CRVAL3=1e9, CDELT3=4e8, CRPIX3=1)
    field.result(cube).write(tmp_path, products="pybdsf")
    fluxes = PARTS["integrated_flux"]
    for kind, flux in (("gaul", fluxes), ("srl", np.bincount(PARTS["source"], fluxes))):
        table = fits.getdata(tmp_path / f"pybdsf.{kind}.fits")
        for n in range(3):
            np.testing.assert_allclose(table[f"Total_flux_ch{n + 1}"], flux * spectrum[n], 0.01)
            assert np.all(table[f"Freq_ch{n + 1}"] == frequency[n])
            assert np.all(
                (table[f"E_Total_flux_ch{n + 1}"] > 0) & (table["E_Total_flux_ch1"] < RMS)
            )


def test_pybdsf_lists_carry_the_header_of_the_image(tmp_path):
    cards = {"CTYPE3": "STOKES", "CTYPE4": "FREQ", "CRVAL4": 1.5e8, "TELESCOP": "LOFAR"}
    cards |= {"CD1_1": -1 / 2400, "CD2_2": 1 / 2400, "OBJECT": "x" * 68}
    cube = FIELD.cube(FIELD.pixels()[None, None], without=["CDELT1", "CDELT2"], **cards)
    FIELD.result(cube).write(tmp_path, products="pybdsf")
    lines = (
        line.split(" = ") for line in fits.getheader(tmp_path / "pybdsf.srl.fits", 1)["COMMENT"]
    )
    read = {key: ast.literal_eval(value) for key, value in lines}
    expected = {"NAXIS": 4, "NAXIS1": 260, "CRVAL1": 150, "CRVAL4": 1.5e8, "TELESCOP": "LOFAR"}
    assert read.items() >= expected.items()
    assert read["CDELT1"] == pytest.approx(-1 / 2400)


def test_other_programs_layouts_take_a_base_name(tmp_path):
    FIELD.result().write(tmp_path, products="pybdsf=a.1,aegean=a.1,selavy=a.1,aegean,aegean=aegean")
    endings = ".components.txt", ".components.xml", ".gaul.fits", ".srl.fits", "_comp.fits"
    expected = [*(f"a.1{ending}" for ending in endings), "aegean_comp.fits"]
    assert sorted(path.name for path in tmp_path.glob("a*")) == expected


@pytest.mark.parametrize("product", ["mask=a", "sofia=", "sofia=../a", "sofia=a b", "aegean=*"])
def test_a_base_name_is_a_plain_word(product):
    with pytest.raises(radiosift.InputError, match="base name"):
        parse_products(product)


def test_sofia_files_have_a_base_name_and_the_time_of_the_search(small_result, tmp_path):
    small_result.write(tmp_path, products="sofia=field_7")
    (own := tmp_path / "field_7_cubelets" / "best_1_cube.fits").write_bytes(b"radiosift 0.1")
    small_result.write(tmp_path, products="sofia=field_7", overwrite=True)
    assert (tmp_path / "field_7_cubelets" / "field_7_1_snr.fits").exists()
    parameters = ElementTree.parse(tmp_path / "field_7_cat.xml").iterfind(".//{*}PARAM")
    time = {each.get("name"): each.get("value") for each in parameters}["Time"]
    searched = datetime.fromisoformat(small_result.run["time"]).replace(tzinfo=None)
    assert datetime.strptime(time, "%a, %d %b %Y, %H:%M:%S") == searched
    small_result.write(tmp_path, products="mask", overwrite=True)
    assert list(tmp_path.glob("field_7*/*")) == [own]


def test_the_stimela_cab_has_the_options_of_find(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    assert main(["find", "--help"]) == 0
    options = set(re.findall(r"^\W+--([a-z-]+)", capsys.readouterr().out, re.MULTILINE))
    cab = yaml.safe_load(files("radiosift").joinpath("cabs.yml").read_text())["cabs"]
    inputs = cab["radiosift.find"]["inputs"]
    assert {each.get("nom_de_guerre", name) for name, each in inputs.items()} == options | {"image"}
