"""Counterparts are found, their probabilities are honest, and the table's columns survive."""

import numpy as np
import pytest
from astropy import units as u
from astropy.table import MaskedColumn, QTable, Table
from made_folders import CENTRE, KMS, places, write_field

import radiosift
from radiosift import InputError
from radiosift.cli import main
from radiosift.core.spectral_axis import C_KMS, HI_HZ
from radiosift.evaluate.hosts import HostScore
from radiosift.io.tables.reading import read_table
from radiosift.io.tables.writing import write_ecsv
from radiosift.simulate.surveys import optical_table


def table_at(east, north=0, **columns):
    sky = places(east, north)
    return QTable({"ra": sky.ra.deg * u.deg, "dec": sky.dec.deg * u.deg} | columns)


def random_sky(folder, count=1500, side=1500, error=0.8, others=15_000, share=0.7, shift=0):
    """Give the folder, its table and each source's host."""
    rng = np.random.default_rng(1)
    true = rng.uniform(-side / 2, side / 2, (count, 2))
    seen = rng.normal(true, error)
    write_field(folder, [{"east": e, "north": n, "error": error} for e, n in seen])
    hosts = np.flatnonzero(rng.random(count) < share)
    rows = np.vstack([true[hosts] + shift, rng.uniform(-0.6 * side, 0.6 * side, (others, 2))])
    return folder, table_at(*rows.T, host=np.r_[hosts, np.full(others, -1)]), np.arange(count)


@pytest.mark.parametrize("shift", [0, 4])
def test_probabilities_are_calibrated_in_a_crowded_table(tmp_path, shift):
    folder, table, hosts = random_sky(tmp_path / "f", others=80_000, shift=shift)
    matches = radiosift.match(folder, table).table
    score = HostScore.of(matches, hosts, table)
    for count, said, was in score.calibration():
        assert abs(said - was) < 3 * np.sqrt(said * (1 - said) / count) + 0.02
    assert score.above(0.5)[0] > 0.8
    assert abs(matches.meta["share_with_counterpart"] - 0.7) < 0.05


def test_an_unrelated_table_gives_no_sure_match(tmp_path):
    folder, table, _ = random_sky(tmp_path / "f", share=0)
    assert np.sum(radiosift.match(folder, table).table["match_probability"] > 0.5) == 0


def test_a_table_of_half_the_field(tmp_path):
    folder, table, hosts = random_sky(tmp_path / "f")
    matches = radiosift.match(folder, table := table[table["dec"] > CENTRE.dec]).table
    assert abs(matches.meta["share_with_counterpart"] - 0.7) < 0.07
    assert HostScore.of(matches, hosts, table).above(0.5)[0] > 0.95


def test_hosts_of_a_searched_mock(tmp_path):
    mock = radiosift.mock("continuum", size=800, seed=4)
    hdu, truth = mock.hdu(), mock.truth
    (result := radiosift.find(hdu)).write(tmp_path, products="catalogue")
    rows, cores = result.catalogue, np.column_stack([truth["x_core"], truth["y_core"]])
    table = optical_table(hdu.header, cores, 100_000, np.random.default_rng(4))
    apart = np.hypot(*(rows[axis][:, None] - truth[axis] for axis in "xy"))
    hosts = np.where(apart.min(axis=1) < 4, apart.argmin(axis=1), -1)
    score = HostScore.of(radiosift.match(tmp_path, table).table, hosts, table)
    assert score[np.asarray(rows["kind"] == "compact")].completeness_at(0.97) > 0.95


def test_brightness_decides_between_two_at_one_distance(tmp_path):
    folder, table, _ = random_sky(tmp_path / "f")
    rng = np.random.default_rng(2)
    table["r_mag"] = np.where(table["host"] >= 0, 18, 23) + rng.normal(0, 1, len(table))
    first = read_table(folder / "catalogue.ecsv")[0]
    table = table[table["host"] != 0]
    for side, magnitude in ((1, 23), (-1, 18)):
        table.add_row([first["ra"], first["dec"] + side * u.arcsec, -2, magnitude])
    row = radiosift.match(folder, table).table[0]
    assert row["r_mag"] == 18 and row["match_probability"] > 0.95


def test_a_radio_galaxy_is_searched_along_its_axis_and_at_its_core(tmp_path):
    giant = {"major": 100, "minor": 8, "pa": 90, "components": 3}
    folder = write_field(tmp_path / "f", [giant, giant | {"north": 900}])
    parts = write_field(
        tmp_path / "parts",
        [
            {"east": east, "north": 900, "major": size}
            for east, size in ((-50, 20), (14, 0), (40, 20))
        ],
    )
    components = read_table(parts / "catalogue.ecsv")
    components["source"] = 2
    write_ecsv(components, folder / "components.ecsv")
    table = table_at([15, 0, 14, -8], [0, 9, 900, 900], name=["along", "across", "core", "nearer"])
    radiosift.merge(folder).write(tmp_path / "merged")
    for each in (folder, tmp_path / "merged"):
        assert radiosift.match(each, table).table["name"].tolist() == ["along", "core"]


@pytest.mark.parametrize(
    "line",
    [
        lambda v: {"velocity": v},
        lambda v: {"cz": 1000 * v * u.m / u.s},
        lambda v: {"z": v / C_KMS},
        lambda v: {"freq (MHz)": HI_HZ / 1e6 / (1 + v / C_KMS)},
    ],
)
def test_velocity_decides_where_both_have_one(tmp_path, line):
    rows = [{"east": east, "velocity": 3000, "error": 2} for east in (0, 500, 1000)]
    folder = write_field(tmp_path / "f", rows, beam=30)
    velocities = np.array([9000, 3020, 12000, np.nan])
    matches = radiosift.match(folder, table_at([0, 4, 500, 1001], **line(velocities))).table
    assert matches["counterpart_row"].tolist() == [2, None, 4]
    assert matches["match_probability"].round().tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "errors",
    [
        {"ra_err": [8, 0.1] * u.arcsec, "dec_err": [8, 0.1] * u.arcsec},
        {"E_RA": [8 / 3600, 0.1 / 3600], "E_DEC": [8 / 3600, 0.1 / 3600]},
        {"e_RAJ2000": [0.6, 0.01] * u.s, "e_DEJ2000": [8000, 100] * u.mas},
        {"pos_err": [8, 0.1]},
        {"RA_ERR (ARCMIN)": [0.13, 0.002], "dec_err_mas": [8000, 100]},
    ],
)
def test_the_tables_own_errors_count(tmp_path, errors):
    folder = write_field(tmp_path / "f", [{}])
    assert radiosift.match(folder, table_at([9, -7], **errors)).table["counterpart_row"][0] == 1


def test_offset_and_flux_scale_against_a_radio_catalogue(tmp_path, capsys):
    rng = np.random.default_rng(3)
    (east, north), flux = rng.uniform(-900, 900, (2, 60)), rng.uniform(0.02, 0.3, 60)
    rows = [{"east": e, "north": n, "flux": f} for e, n, f in zip(east, north, flux, strict=True)]
    folder = write_field(tmp_path / "f", rows, frame="galactic")
    their = 1000 * flux / 1.1 * rng.normal(1, 0.02, 60) * u.mJy
    table = table_at(rng.normal(east - 6, 0.3), rng.normal(north + 2, 0.3), Total_flux=their)
    table.write(tmp_path / "t.fits")
    assert (
        main(["match", str(folder), str(tmp_path / "t.fits"), "-o", str(tmp_path / "m.ecsv")]) == 0
    )
    meta = QTable.read(tmp_path / "m.ecsv").meta
    for name, true in (("offset_east_arcsec", 6), ("offset_north_arcsec", -2), ("flux_scale", 1.1)):
        assert abs(meta[name] - true) < 3 * meta[f"{name}_err"] < 0.25
    assert meta["compared"] == 60 and "Flux scale: 1." in capsys.readouterr().out
    assert (tmp_path / "m.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "xml"])
def test_the_counterparts_columns_survive(tmp_path, suffix):
    folder = write_field(tmp_path / "f", [{"east": 500}, {}, {"east": -500}])
    table = Table(table_at([-500, 999, 0], id=["=1+1", "x", '# "a", b'], separation=[7, 8, 9]))
    table["counterpart_id"] = 5853498713190525696 + np.arange(3)
    table["colours"] = np.arange(6.0).reshape(3, 2)
    table["size"] = MaskedColumn([1.5, 2, 3], mask=[0, 0, 1], unit="kpc")
    table.add_row([np.nan, np.nan, "lost", 0, 0, [0, 0], 0])
    table = table[[3, 0, 1, 2]]
    table.write(
        path := tmp_path / f"t.{suffix}", **{"format": "votable"} if suffix == "xml" else {}
    )
    radiosift.match(folder, path).write(tmp_path / "m.ecsv")
    found = Table.read(tmp_path / "m.ecsv")
    assert found["id"].tolist() == [1, 2, 3]
    assert found["counterpart_row"].tolist() == [None, 4, 2]
    assert found["counterpart_counterpart_id"].tolist() == [None, '# "a", b', "=1+1"]
    assert found["counterpart_id"].tolist() == [None, 5853498713190525698, 5853498713190525696]
    assert found["counterpart_separation"].tolist() == [None, 9, 7]
    assert found["colours"].tolist() == [[None, None], [4, 5], [0, 1]]
    assert (found["size"].tolist(), found["size"].unit) == ([None, None, 1.5], u.kpc)


def test_empty_lists(tmp_path):
    empty, one = write_field(tmp_path / "a", []), write_field(tmp_path / "b", [{}])
    table = table_at([0], name=["x"])
    for folder, given, count in ((empty, table, 0), (one, table[:0], 1), (one, empty, 1)):
        (matches := radiosift.match(folder, given)).write(tmp_path / "m.ecsv", overwrite=True)
        assert read_table(tmp_path / "m.ecsv")["match_probability"].tolist() == [0] * count
        assert "name" in matches.table.colnames and str(matches).startswith("0 of")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n1,2", "needs columns ra and dec"),
        ("ra,dec\n10,-30", "seems to be in hours"),
        ("ra,dec\n150,-30\n150,-91", "in row 2"),
        ("ra,dec,velocity\n150,-30,3000000", "Put the unit in its heading"),
        ("ra,dec,frequency\n150,-30,1406", "Put the unit in its heading"),
    ],
)
def test_unusable_tables(tmp_path, text, cause):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=rf"t\.csv cannot be used: .*{cause}"):
        radiosift.match(write_field(tmp_path / "f", [{"velocity": 3000}]), path)


def test_no_input_or_foreign_file_is_replaced(tmp_path, capsys):
    folder = write_field(tmp_path / "f", [{"east": 100 * each} for each in range(4)])
    table_at([0], velocity=[1] * KMS).write(table := tmp_path / "t.ecsv")
    (tmp_path / "m.png").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for other, out, cause in (
        (table, table, "would replace the input"),
        (table, folder / "catalogue.ecsv", "would replace the input"),
        (table, tmp_path / "m.txt", "must end in"),
        (folder, tmp_path / "m.ecsv", "did not write it"),
    ):
        assert main(["match", str(folder), str(other), "-o", str(out), "--overwrite"]) != 0
        assert cause in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}


@pytest.mark.parametrize(
    ("image", "table", "beam_arcsec"),
    [
        ("lotss_p205.fits", "lotss_dr1_rows.ecsv", 6),
        ("vast_epoch2.fits", "vast_epoch2.selavy.txt", 12),
    ],
)
def test_real_catalogues_of_the_same_pixels_agree(data, tmp_path, image, table, beam_arcsec):
    radiosift.find(data / "continuum" / image).write(tmp_path, products="catalogue")
    meta = radiosift.match(tmp_path, data / "continuum" / table).table.meta
    assert abs(meta["flux_scale"] - 1) < 0.05
    assert np.hypot(meta["offset_east_arcsec"], meta["offset_north_arcsec"]) < 0.02 * beam_arcsec


def test_line_breaks_in_names_and_text(tmp_path):
    table = table_at([0, 99], **{"my\nnote": ["seen\n# twice", "one\ntwo"]})
    folder = write_field(tmp_path / "f", [{}, {"east": 99}])
    radiosift.match(folder, table).write(tmp_path / "m.ecsv")
    assert Table.read(tmp_path / "m.ecsv")["my note"].tolist() == ["seen # twice", "one\ntwo"]
