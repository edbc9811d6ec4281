"""The products of an image whose Gaussians are known."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import MaskedColumn, QTable, Table
from astropy.wcs import WCS
from fitted import BEAM_PIX, PIXEL_ARCSEC, RMS, Field, drawn, gaussians
from hypothesis import given
from hypothesis import strategies as st

import radiosift
from radiosift.core.cube import pixel_wcs
from radiosift.core.quality import Quality
from radiosift.io.tables.reading import read_table
from radiosift.io.tables.writing import plain_values, write_ecsv
from radiosift.products import images
from radiosift.products.choices import WRITERS, products_for
from radiosift.products.continuum.shapelets import rebuild_shapelets

# A point, an ellipse, a double, a negative point, and an artefact.
PARTS = gaussians(
    x=[40.3, 120, 180, 200, 60, 220],
    y=[50.6, 140, 60, 70, 160, 170],
    snr=[100, 40, 20, 30, -25, 30],
    major=[0, 12, 6, 6, 0, 0],
    minor=[0, 4, 6, 6, 0, 0],
    angle=np.radians(30),
    source=[0, 1, 2, 2, 3, -1],
)
FIELD = Field(PARTS, background=2 * RMS)
EVERYTHING = list(WRITERS["continuum"])
ANY_IMAGE = [name for name in EVERYTHING if name not in ("skymodel", "pybdsf", "aegean", "selavy")]
GALACTIC = {"CTYPE1": "GLON-SIN", "CTYPE2": "GLAT-SIN"}


@pytest.fixture(scope="module")
def result():
    return FIELD.result()


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("image")
    result.write(path, products=EVERYTHING)
    return path


def test_catalogue_is_in_physical_units(result):
    table = result.catalogue
    assert not {"z", "z_min", "spectral_index", "sum"} & set(table.colnames)
    assert table["kind"].tolist() == ["compact", "extended", "extended", "compact"]
    assert table["components"].tolist() == [1, 1, 2, 1]
    assert u.allclose(table["flux"][[0, 3]], [10, -2.5] * u.mJy)
    assert u.allclose(table["flux_flood"], table["flux"], rtol=0.1)
    assert u.allclose(table["peak"][0], 10 * u.mJy / u.beam)
    row = table[1]
    sizes = [row[name] for name in ("major", "minor", "extent")]
    assert u.allclose(sizes, PIXEL_ARCSEC * np.array([12, 4, 12]) * u.arcsec, rtol=1e-4)
    # 30 degrees from +x, which is west, towards north.
    assert u.isclose(row["pa"], 120 * u.deg, atol=0.01 * u.deg)
    place = result.cube.sky.pixel_to_world(40.3, 50.6)
    assert place.separation(SkyCoord(table["ra"][0], table["dec"][0])) < 1e-4 * u.arcsec
    assert table["name"][0] == "RS J100010.2-300112"


def test_components_name_their_sources_and_islands(result):
    parts = result.components
    assert parts["source"].tolist() == [1, 2, 3, 3, 4]
    assert parts["x"].tolist() == [40.3, 120, 200, 180, 60]
    assert sorted(parts["island"]) == [1, 2, 3, 4, 5]
    assert u.isclose(parts["flux"][2:4].sum(), result.catalogue["flux"][2], rtol=1e-6)


def test_angles_come_from_the_sky_at_each_source():
    near_pole = FIELD.result(FIELD.cube(CRVAL2=89.97, CROTA2=40))
    row, sky = near_pole.catalogue[1], near_pole.cube.sky
    here, ahead = sky.pixel_to_world([120, 120 + 0.1 * 3**0.5], [140, 140.1])
    assert u.isclose(row["pa"], here.position_angle(ahead) % (180 * u.deg), atol=0.05 * u.deg)


@pytest.mark.parametrize(
    ("unit", "per_jy"),
    [("mJy/beam", 1e3), ("Jy/pixel", 4 * np.log(2) / np.pi / BEAM_PIX**2), ("K", 17_320)],
)
def test_fluxes_do_not_depend_on_the_unit(unit, per_jy, result):
    other = FIELD.result(FIELD.cube(BUNIT=unit)).catalogue
    for name in ("flux", "flux_flood", "peak"):
        assert u.allclose(other[name] * per_jy, result.catalogue[name], rtol=1e-3)


def test_tables_read_back_exactly(result, folder):
    for name in ("catalogue", "components"):
        table, read = getattr(result, name), QTable.read(folder / f"{name}.ecsv")
        assert (read.colnames, read.meta) == (table.colnames, table.meta)
        for written, column in zip(read.itercols(), table.itercols(), strict=True):
            np.testing.assert_array_equal(written, column)
            assert written.info.description == column.info.description
        for suffix in ("xml", "fits", "csv"):
            assert Table.read(folder / f"{name}.{suffix}").colnames == table.colnames
    assert fits.getheader(folder / "catalogue.fits", 1)["TUCD20"] == "phot.flux.density"


TEXT = st.text(st.sampled_from(list("a#\"', =<é")), min_size=1).filter(lambda s: s == s.strip())


@given(st.lists(st.tuples(TEXT, st.floats(), st.integers(-(2**63), 2**63 - 1)), min_size=1), TEXT)
def test_any_plain_table_survives_ecsv(tmp_path_factory, rows, note):
    path = tmp_path_factory.getbasetemp() / "any.ecsv"
    table = QTable(rows=rows, names=["a name", "flux", "n"], meta={"input": f"{note}: {note}"})
    table["flux"].unit = u.Jy
    write_ecsv(table, path)
    read = QTable.read(path)
    assert read.meta == table.meta
    for name in table.colnames:
        np.testing.assert_array_equal(plain_values(read[name]), plain_values(table[name]))


def test_columns_that_a_user_adds_are_written_too(result, tmp_path):
    table = result.catalogue.copy()
    table["seen"], table["count"] = True, MaskedColumn([1, 2, 3, 4], mask=[0, 1, 0, 0])
    replace(result, catalogue=table).write(tmp_path, products="catalogue,csv")
    read = QTable.read(tmp_path / "catalogue.ecsv")
    assert read["seen"].tolist() == [True] * 4
    assert read["count"].tolist() == [1, None, 3, 4]
    assert (tmp_path / "catalogue.csv").read_text().splitlines()[1].endswith(",True,1")
    table["place"], table["pair"] = SkyCoord(table["ra"], table["dec"]), np.ones((4, 2))
    replace(result, catalogue=table).write(tmp_path, overwrite=True)
    assert u.allclose(QTable.read(tmp_path / "catalogue.ecsv")["place"].ra, table["ra"])


@pytest.mark.parametrize("kind", [str, object, bytes])
def test_names_of_targets_in_any_script(result, kind, tmp_path):
    names, table = ["\N{GREEK SMALL LETTER OMEGA} Cen", "b", "c", "d"], result.catalogue.copy()
    table["target"] = np.array([each.encode() for each in names] if kind is bytes else names, kind)
    replace(result, catalogue=table).write(tmp_path, products="catalogue,votable,fits,csv,report")
    for suffix in ("ecsv", "xml", "csv"):
        assert read_table(tmp_path / f"catalogue.{suffix}")["target"].tolist() == names
    assert fits.getdata(tmp_path / "catalogue.fits")["target"][0] == r"\u03c9 Cen"


def test_mask_has_the_ids_and_the_boxes_bound_it(result, folder):
    labels, header = fits.getdata(folder / "mask.fits", header=True)
    assert WCS(header).wcs.compare(result.cube.sky.wcs, cmp=1, tolerance=1e-9)
    assert labels[np.rint(PARTS["y"]).astype(int), PARTS["x"].astype(int)].tolist() == [
        *(1, 2, 3, 3, 4, 0)
    ]
    for row in result.catalogue:
        y, x = np.nonzero(labels == row["id"])
        box = [row[name] for name in ("x_min", "x_max", "y_min", "y_max")]
        assert box == [x.min(), x.max(), y.min(), y.max()]


@pytest.mark.parametrize("padding", [np.nan, 0])
def test_maps_add_up_to_the_image(padding, monkeypatch, tmp_path):
    monkeypatch.setattr(images, "_SLAB_VOXELS", 7 * FIELD.shape[1])
    pixels = FIELD.pixels()
    pixels[135:, :118] = padding
    found = FIELD.result(FIELD.cube(pixels.copy(), BUNIT="mJy/beam"))
    pixels[135:, :118] = np.nan
    found.write(tmp_path, products="mask,noise,background,model,residual")
    noise, background, model, residual = (
        1e3 * fits.getdata(tmp_path / f"{name}.fits")
        for name in ("noise-map", "background", "model", "residual")
    )
    blank = 0 * pixels
    np.testing.assert_allclose(model, drawn(PARTS[:5], FIELD.shape) + blank, atol=RMS / 100)
    np.testing.assert_allclose(background + model + residual, pixels, atol=RMS / 100)
    np.testing.assert_allclose(noise, RMS + blank, rtol=1e-5)
    assert residual[170, 220] > 25 * RMS
    assert not fits.getdata(tmp_path / "mask.fits")[135:, :118].any()


def test_regions(result, folder):
    sources, parts = (
        (folder / f"{name}.reg").read_text().splitlines()[3:] for name in ("sources", "components")
    )
    assert [re.search(r"text={(\d)}", line)[1] for line in parts] == list("12334")
    assert ["red" in line for line in sources] == [False, False, False, True]
    numbers = [float(each) for each in re.findall(r"-?\d+\.\d+", sources[1])[:5]]
    row, axes = result.catalogue[1], PIXEL_ARCSEC * np.hypot([12, 4], BEAM_PIX)
    assert numbers[:2] == pytest.approx([row["ra"].value, row["dec"].value], abs=1e-7)
    assert numbers[2:] == pytest.approx([*axes, 30], abs=0.01)


@pytest.mark.parametrize(
    "cards", [{}, {"CRVAL1": 0.0, "CRVAL2": -0.01}, GALACTIC, {"EQUINOX": 1950}]
)
def test_sky_model_and_pybdsf_lists_are_in_j2000(cards, tmp_path):
    found = FIELD.result(FIELD.cube(**cards))
    found.write(tmp_path, products="skymodel,pybdsf")
    lines = (tmp_path / "sources.skymodel").read_text().splitlines()
    rows = [line.split(", ") for line in lines if re.match(r"s\d", line)]
    assert [row[2] for row in rows] == ["s1", "s2", "s3", "s3", "s4"]
    assert [row[1] for row in rows] == ["POINT", *["GAUSSIAN"] * 3, "POINT"]
    assert {len(row) for row in rows} == {lines[0].count(",") + 1}
    here, ahead = found.cube.sky.pixel_to_world([120, 120 + 3**0.5], [140, 141]).icrs
    angle = here.position_angle(ahead).deg % 180
    _, _, _, ra, dec, flux, _, _, _, *shape, _, frequency, _ = rows[1]
    place = SkyCoord(ra, dec.replace(".", ":", 2), unit=(u.hourangle, u.deg))
    assert place.separation(here) < 1e-3 * u.arcsec
    expected = [PARTS["integrated_flux"][1], 18, 6, angle, 1.4e9]
    assert list(map(float, [flux, *shape, frequency])) == pytest.approx(expected, rel=1e-3)
    row = fits.getdata(tmp_path / "pybdsf.srl.fits")[1]
    assert SkyCoord(row["RA"], row["DEC"], unit="deg").separation(here) < 1e-3 * u.arcsec
    assert (row["PA"], row["DC_PA"], row["PA_img_plane"]) == pytest.approx(
        (angle, angle, 120), 1e-3
    )


def test_pybdsf_lists(folder):
    sources, parts = (fits.getdata(folder / f"pybdsf.{kind}.fits") for kind in ("srl", "gaul"))
    assert (len(sources.names), len(parts.names)) == (45, 49)
    assert "".join(sources["S_Code"]) == "SSMS"
    assert parts["Source_id"].tolist() == parts["Isl_id"].tolist() == [0, 1, 2, 2, 3]
    assert sources["RA_max"][2] == parts["RA"][2]
    arcsec = 3600 * np.array([sources[name][:2] for name in ("Maj", "DC_Maj", "DC_Min")])
    np.testing.assert_allclose(arcsec, [[6, np.hypot(18, 6)], [0, 18], [0, 6]], atol=1e-3)
    np.testing.assert_allclose(sources["Isl_Total_flux"], sources["Total_flux"], rtol=0.1)
    np.testing.assert_allclose(sources["Isl_mean"], 2 * RMS, rtol=1e-5)
    np.testing.assert_allclose(sources["Resid_Isl_rms"][1:3], RMS, rtol=0.3)


def test_shapelets_rebuild_the_complex_islands(folder):
    path, true = folder / "shapelets.fits", drawn(PARTS[1:4], FIELD.shape)
    table = Table.read(path)
    assert table["source"].tolist() == [2, 3, 3]
    assert table["flux"].sum() == pytest.approx(PARTS["integrated_flux"][1:4].sum(), rel=0.05)
    assert np.abs(rebuild_shapelets(path) - true).max() < 4 * RMS
    assert not rebuild_shapelets(path, island=2)[:, 170:].any()
    with pytest.raises(radiosift.InputError, match="no island 1"):
        rebuild_shapelets(path, island=1)


def test_several_channels_give_indices_and_spectra(tmp_path):
    frequency, field = np.array([1e9, 1.4e9, 1.8e9]), replace(FIELD, noise=0.1)
    planes = [replace(field, seed=n).pixels() * (frequency[n] / 1.4e9) ** -0.7 for n in range(3)]
    cube = field.cube(np.array(planes), CTYPE3="FREQ", CRVAL3=1e9, CDELT3=4e8, CRPIX3=1)
    found = field.result(cube)
    np.testing.assert_allclose(found.catalogue["spectral_index"], -0.7, atol=0.03)
    found.write(tmp_path, products=EVERYTHING)
    spectrum = QTable.read(tmp_path / "spectra.ecsv")[:3]
    assert u.allclose(spectrum["flux_density"], (frequency / 1.4e9) ** -0.7 * 10 * u.mJy, rtol=0.01)
    assert re.search(r"\[-0\.[67]\d+\]", (tmp_path / "sources.skymodel").read_text())
    assert "spectral_index" in Field(PARTS[:0]).result(cube).catalogue.colnames
    assert fits.getdata(tmp_path / "pybdsf.gaul.fits")["Spec_Indx"] == pytest.approx(-0.7, abs=0.03)


@pytest.mark.parametrize(
    ("cards", "masked", "cure"),
    [
        ({"without": ["BMAJ"]}, ["flux", "flux_flood", "major", "extent"], "--beam"),
        ({"without": ["BUNIT"]}, ["flux", "flux_flood", "peak"], "unit"),
        ({"without": ["RESTFRQ"], "BUNIT": "K"}, ["flux", "peak"], "--rest-frequency"),
        (None, ["ra", "dec", "flux", "major", "pa"], "header"),
    ],
)
def test_what_the_file_lacks_is_masked_and_explained(cards, masked, cure, tmp_path):
    cube = FIELD.cube(**cards or {})
    found = FIELD.result(cube if cards else replace(cube, sky=pixel_wcs(), beam=None, unit=None))
    found.write(tmp_path, products=ANY_IMAGE)
    table = QTable.read(tmp_path / "catalogue.ecsv")
    assert all(table[name].mask.all() for name in masked)
    assert table["sum"][0] == pytest.approx(drawn(PARTS[:1], FIELD.shape).sum(), rel=1e-3)
    assert cure in "".join(table.meta["masked"])
    assert found.run["notes"] == table.meta["masked"]
    with pytest.raises(radiosift.InputError, match=f"'skymodel' needs.*{cure}"):
        products_for("catalogue,skymodel", "continuum", found.cube)


def test_no_sources_keeps_every_column_and_product(result, tmp_path):
    for number, parts in enumerate((PARTS[:0], PARTS[5:])):
        found, path = Field(parts).result(), tmp_path / str(number)
        found.write(path, products=EVERYTHING)
        assert QTable.read(path / "catalogue.ecsv").colnames == result.catalogue.colnames
        assert QTable.read(path / "components.ecsv").colnames == result.components.colnames
        assert not fits.getdata(path / "mask.fits").any()
        assert not rebuild_shapelets(path / "shapelets.fits").any()


def test_failed_fits_and_upper_limits_leave_other_rows_alone(result, tmp_path):
    odd = gaussians([100, 150, 150, 259.4, 20], [20, 100, 100, 0, 100], [9, -1, -1, 0, 9])
    odd["source"] += 4
    odd["flags"][1:4], odd["probability"][1:4] = Quality.FORCED | Quality.UPPER_LIMIT, np.nan
    for name in (
        "integrated_flux",
        "integrated_flux_err",
        "major",
        "minor",
        "angle",
        "peak",
        "snr",
    ):
        odd[name][[0, 4]] = np.nan
    odd["x"][4] = np.nan
    found = Field(np.concatenate([PARTS, odd]), background=2 * RMS).result(FIELD.cube())
    found.write(tmp_path, products=EVERYTHING)
    table = QTable.read(tmp_path / "catalogue.ecsv")
    for name in table.colnames:
        np.testing.assert_array_equal(
            plain_values(table[name])[:4], plain_values(result.catalogue[name])
        )
    assert table["flux"].mask.tolist() == [False] * 4 + [True, False, False, False, True]
    assert table["name"][6] == table["name"][5] + "b"
    assert (tmp_path / "sources.reg").read_text().count("red") == 1
    assert (tmp_path / "sources.skymodel").read_text().count("_c") == 5


def test_default_products_and_those_of_other_inputs(result, small_result, tmp_path):
    (tmp_path / "verdicts.ecsv").touch()
    result.write(tmp_path)
    files = [
        "candidates.ecsv",
        "catalogue.ecsv",
        "components.ecsv",
        "mask.fits",
        "measurements.npz",
        "report.html",
    ]
    assert json.loads((tmp_path / "run.json").read_text())["files"] == files
    QTable({"id": [1]}, meta={"model_sha256": "0"}).write(tmp_path / "classes.ecsv")
    result.write(tmp_path, products="mask", overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == {
        "mask.fits",
        "measurements.npz",
        "run.json",
        "verdicts.ecsv",
    }
    for found, name in ((result, "pv"), (result, "moments"), (small_result, "residual")):
        with pytest.raises(radiosift.InputError, match=f"has no product '{name}'"):
            found.write(tmp_path / "refused", products=name)
    assert not (tmp_path / "refused").exists()
    for ask in (lambda: result.moment(0), lambda: result.spectrum(source=1)):
        with pytest.raises(radiosift.InputError, match="continuum image"):
            ask()
    with pytest.raises(radiosift.InputError, match="no components"):
        _ = small_result.components
