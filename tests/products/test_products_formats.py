"""Tables, regions and the SoFiA layout, as other programs read them."""

import csv
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits, votable
from astropy.io.votable.ucd import check_ucd
from astropy.table import Table

import radiosift
from radiosift.products.choices import WRITERS
from radiosift.products.columns import masked_if_unknown


@pytest.fixture(scope="module")
def folder(small_result, tmp_path_factory):
    path = tmp_path_factory.mktemp("formats")
    small_result.write(path, products="votable,fits,csv,regions,mask,sofia")
    return path


def read_sofia(path):
    return Table(votable.parse_single_table(path).array.data)


def brightest_pair(mock, table):
    """The brightest true galaxy, and the index of the row nearest to it."""
    true = mock.truth[np.argmax(mock.truth["snr"])]
    return true, np.argmin(sum((table[axis] - true[axis]) ** 2 for axis in "xyz"))


@pytest.mark.parametrize("name", ["catalogue.xml", "catalogue.fits", "catalogue.csv"])
def test_tables_hold_the_catalogue(small_result, folder, name):
    catalogue, table = small_result.catalogue, Table.read(folder / name)
    assert table.colnames == catalogue.colnames
    assert list(table["name"]) == list(catalogue["name"])
    for column in ("id", "ra", "frequency", "flux", "peak", "mass_hi", "w20_err"):
        expected = u.Quantity(catalogue[column])
        unit = expected.unit if name.endswith("csv") else table[column].unit
        assert u.allclose(u.Quantity(table[column].value, unit), expected, rtol=1e-12)


def test_votable_is_valid_and_says_what_columns_mean(folder):
    table = votable.parse(folder / "catalogue.xml", verify="exception").get_first_table()
    ucds = {field.name: field.ucd for field in table.fields if field.ucd}
    assert all(check_ucd(ucd, check_controlled_vocabulary=True) for ucd in ucds.values())
    assert ucds["ra"] == "pos.eq.ra;meta.main"
    assert ucds["dec_err"] == "stat.error;pos.eq.dec"
    assert ucds["velocity"] == "spect.dopplerVeloc.opt"


def test_masked_values_new_columns_and_odd_text(small_result, tmp_path):
    catalogue = small_result.catalogue.copy()
    catalogue["name"] = ['=SUM(1,"2")}\nbox(1,1,9,9)', *catalogue["name"][1:]]
    catalogue["extra"] = masked_if_unknown(np.where(catalogue["id"] == 1, np.nan, -2.0) * u.K)
    catalogue.meta["input"] = "../ü<b>\n" + "long" * 30 + ".fits"
    replace(small_result, catalogue=catalogue).write(tmp_path, products="votable,fits,csv,regions")
    with (tmp_path / "catalogue.csv").open(newline="") as file:
        first, second, *_ = csv.DictReader(file)
    assert (first["name"][:5], first["extra"], second["extra"]) == ("'=SUM", "", "-2.0")
    for name in ("catalogue.xml", "catalogue.fits"):
        assert Table.read(tmp_path / name)["extra"].tolist()[:2] == [None, -2.0]
    regions = (tmp_path / "sources.reg").read_text().splitlines()[3:]
    assert len(regions) == len(catalogue)
    assert all(line.count("}") == 2 for line in regions)


def test_the_name_of_the_input_is_in_no_path(small_file, tmp_path):
    cube = replace(radiosift.open_cube(small_file), name="../$(odd) name.fits")
    radiosift.find(cube).write(tmp_path / "out", products=set(WRITERS["line"]) - {"noise-cube"})
    assert all(re.fullmatch(r"[\w.-]+", path.name) for path in tmp_path.rglob("*"))
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_regions_lie_on_the_galaxies(small_mock, small_result, folder):
    lines = (folder / "sources.reg").read_text().splitlines()
    assert lines[2] == "icrs"
    shapes = np.array([re.findall(r"-?[\d.]+", line)[:6] for line in lines[3:]], float)
    true, index = brightest_pair(small_mock, small_result.catalogue)
    ra, dec, major, minor, _, label = shapes[index]
    assert label == index + 1
    assert (ra, dec) == pytest.approx((true["ra"].value, true["dec"].value), abs=6 / 3600)
    sizes = np.hypot([true["major"].value, true["minor"].value], 30)
    assert [major, minor] == pytest.approx(sizes, rel=0.2)
    # DS9 counts angles from west.
    elongated = shapes[:, 2] > 1.02 * shapes[:, 3]
    turn = shapes[elongated, 4] - small_result.catalogue["pa"].value[elongated]
    np.testing.assert_allclose(turn % 180, 90, atol=1)


def test_sofia_layout_and_units(small_mock, small_result, folder):
    table = read_sofia(folder / "sofia_cat.xml")
    true, index = brightest_pair(small_mock, table)
    row, hertz_per_kms = table[index], true["frequency"].value / 299792.458
    assert row["f_sum"] == pytest.approx(true["flux_hz"].value, rel=0.15)
    assert row["w20"] == pytest.approx(true["w20"].value * hertz_per_kms, rel=0.2)
    assert row["freq"] == pytest.approx(true["frequency"].value, abs=60e3)
    catalogue = small_result.catalogue
    np.testing.assert_allclose(table["f_sum"], catalogue["flux_hz"].value, rtol=1e-3)
    # SoFiA's angle points to later channels, which here approach.
    np.testing.assert_allclose((table["kin_pa"] - catalogue["pa_kin"].value) % 360, 180, atol=0.5)
    text = Table.read(folder / "sofia_cat.txt", format="ascii.commented_header", header_start=18)
    assert text.colnames == table.colnames
    np.testing.assert_allclose(text["ra"], table["ra"], rtol=1e-9)
    masks = (fits.getdata(folder / name) for name in ("sofia_mask.fits", "mask.fits"))
    np.testing.assert_array_equal(*masks)

    stem = folder / "sofia_cubelets" / f"sofia_{row['id']}"
    for kind in ("cube", "mask", "mom1", "mom2", "chan", "snr", "pv", "pv_min", "pv_mask"):
        assert fits.getval(f"{stem}_{kind}.fits", "OBJECT") == row["name"]
    moment, header = fits.getdata(f"{stem}_mom0.fits", header=True)
    assert header["BUNIT"] == "Jy/beam*Hz"
    channel, frequency, jansky, pixels = np.loadtxt(f"{stem}_spec.txt").T
    assert channel[0] == max(row["z_min"] - 10, 0)
    assert pixels.sum() == row["n_pix"] == fits.getdata(f"{stem}_chan.fits").sum()
    assert jansky.sum() * np.ptp(frequency[:2]) == pytest.approx(moment.sum() / 28.327, rel=1e-3)


@pytest.mark.skipif(not shutil.which("sofia"), reason="SoFiA is not on PATH")
def test_sofia_measures_our_mask_as_we_do(small_file, folder, tmp_path):
    settings = {"input.data": small_file, "input.mask": folder / "sofia_mask.fits"}
    settings |= {"scfind.enable": "false", "pipeline.threads": 1}
    settings |= {"parameter.wcs": "true", "parameter.physical": "true"}
    settings |= {"output.directory": tmp_path, "output.filename": "peer"}
    settings |= {"output.writeMoments": "true"}
    (tmp_path / "peer.par").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
    subprocess.run(["sofia", tmp_path / "peer.par"], check=True, capture_output=True)
    ours, theirs = read_sofia(folder / "sofia_cat.xml"), read_sofia(tmp_path / "peer_cat.xml")
    assert set(theirs.colnames) <= set(ours.colnames)
    # SoFiA numbers the sources afresh, and joins those that touch.
    keys = (np.array(table["n_pix"] * 1000 + table["z_min"]) for table in (ours, theirs))
    _, here, there = np.intersect1d(*keys, return_indices=True)
    assert len(here) > len(ours) / 2
    ours, theirs = ours[here], theirs[there]
    for name in ("n_pix", "f_max", "f_min", "x_peak", "y_peak", "z_peak", "ra_peak", "freq_peak"):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-6)
    for name in ("ell_maj", "ell_min", "wm50"):
        assert np.median(ours[name] / theirs[name]) == pytest.approx(1, abs=0.05)
    assert np.median(np.cos(np.radians(2 * (ours["ell_pa"] - theirs["ell_pa"])))) > 0.95
    maps = (
        fits.getdata(path) for path in (folder / "sofia_mom0.fits", tmp_path / "peer_mom0.fits")
    )
    np.testing.assert_allclose(*maps, atol=0.05)


@pytest.mark.skipif(
    not shutil.which("sofia_image_pipeline"), reason="the SoFiA Image Pipeline is not on PATH"
)
def test_sofia_image_pipeline_draws_a_real_galaxy(data, tmp_path):
    radiosift.find(data / "line/eridanus_sub_20_cube.fits").write(tmp_path, products="sofia")
    command = ["sofia_image_pipeline", "-c", "sofia_cat.xml", "-s", "none", "-id", "1"]
    done = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    drawn = {path.stem.removeprefix("sofia_1_") for path in tmp_path.glob("sofia_figures/*.png")}
    assert drawn >= {"mom0", "mom1", "mom2", "snr", "pv", "pv_min", "spec", "specfull"}
