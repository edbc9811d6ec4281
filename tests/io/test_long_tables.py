"""A table that is read in blocks is the table that is read whole."""

import gzip

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable, Table
from hypothesis import given
from hypothesis import strategies as st

from radiosift.errors import InputError
from radiosift.io.tables import blocks, parts
from radiosift.io.tables.reading import read_parts, read_table
from radiosift.io.tables.stacking import as_plain_table
from radiosift.io.tables.writing import write_ecsv

COUNT = 300


def in_small_parts(read, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_BLOCK_BYTES", 900)
        for name in ("_FIRST_ECSV_BYTES", "_FIRST_TEXT_BYTES", "_FITS_PART_BYTES"):
            patch.setattr(parts, name, 600)
        return read(*arguments)


def contents(table):
    return {
        name: (each.unit, each.tolist()) for name, each in as_plain_table(table).columns.items()
    }


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    return Table(
        {
            "name": [f'G {number}, "x"' for number in range(COUNT)],
            "ra": rng.uniform(0, 360, COUNT) * u.deg,
            "source_id": 5853498713190525696 + np.arange(COUNT),
            "mag": MaskedColumn(rng.normal(20, 1, COUNT), mask=rng.random(COUNT) < 0.2, unit="mag"),
            "count": MaskedColumn(np.arange(COUNT), mask=np.arange(COUNT) < 100),
        }
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("t.ecsv", {}),
        ("t.ecsv", {"delimiter": ","}),
        ("t.csv", {}),
        ("t.csv", {"delimiter": ";"}),
        ("t.txt", {"format": "ascii.basic"}),
        ("t.fits", {}),
    ],
)
def test_parts_make_the_whole(table, tmp_path, name, options):
    table.write(path := tmp_path / name, **options)
    whole = read_table(path)
    assert whole["source_id"].tolist() == table["source_id"].tolist()
    assert len(in_small_parts(lambda: list(read_parts(path)))) > 5
    assert contents(in_small_parts(read_table, path)) == contents(whole)
    rows = np.array([0, 7, 150, 151, 299])
    some = in_small_parts(lambda: list(read_parts(path, lambda head: ["source_id"], rows)))
    assert np.concatenate([each["source_id"] for each in some]).tolist() == list(
        table["source_id"][rows]
    )
    (packed := tmp_path / "packed.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert contents(in_small_parts(read_table, packed)) == contents(whole)


ODD_LINES = ["", "# a note", ",,", "---,---,---", "ra,dec,size", "1, 2 ,null", "1,2,NaN", "1,2,2.5"]


@given(st.lists(st.tuples(st.integers(1, 299), st.sampled_from(ODD_LINES)), max_size=4))
def test_odd_lines_anywhere(tmp_path_factory, oddities):
    lines = ["ra,dec,size", *(f"{number / 7},{number / 9},{number}" for number in range(COUNT))]
    for place, line in oddities:
        lines.insert(place, line)
    (path := tmp_path_factory.mktemp("odd") / "t.csv").write_text("\r\n".join(lines))
    assert contents(in_small_parts(read_table, path)) == contents(read_table(path))


def test_decimal_commas_and_units_hold_for_later_blocks(tmp_path):
    lines = ["ra;size", "deg;", "0,5;1", *["1,500;1.500"] * COUNT]
    (path := tmp_path / "t.csv").write_text("\n".join(lines))
    table = in_small_parts(read_table, path)
    assert (table["ra"][-1], table["size"][-1]) == (1.5 * u.deg, 1500)


def test_a_late_fault_names_its_line(tmp_path):
    (path := tmp_path / "t.csv").write_text("\n".join(["ra,dec", *["1.25,2.5"] * COUNT, "1,2,3"]))
    with pytest.raises(InputError, match="line 302 has 3 cells"):
        in_small_parts(read_table, path)


def test_text_with_line_breaks_and_coordinates(tmp_path):
    notes = [f"first\nsecond {number}" for number in range(COUNT)]
    write_ecsv(QTable({"id": range(COUNT), "note": notes}), path := tmp_path / "t.ecsv")
    assert in_small_parts(read_table, path)["note"].tolist() == notes
    places = SkyCoord(np.arange(COUNT), 0, unit="deg", frame="galactic")
    QTable({"place": places}).write(path, overwrite=True)
    assert np.all(in_small_parts(read_table, path)["place"] == places)


def test_selavys_empty_cells_and_units(tmp_path):
    lines = [
        "# island_id  ra_hms_cont ra_deg_cont flux_int comment",
        "#        --                    [deg]    [mJy]        ",
        *["   island_1   10:00:00.0       150.0      2.5        "] * COUNT,
    ]
    (path := tmp_path / "t.txt").write_text("\n".join(lines))
    table = in_small_parts(read_table, path)
    assert table["flux_int"].to_value(u.Jy).tolist() == [0.0025] * COUNT


def test_a_long_table_keeps_what_its_header_says(tmp_path):
    values = np.arange(COUNT, dtype="f4")
    table = QTable({"ab": values * u.ABmag, "odd": values, "wide": values > 5}, meta={"by": "me"})
    table["odd"].info.format, table["ab"].info.description = ".1f", "A magnitude"
    table.write(path := tmp_path / "t.ecsv")
    found = in_small_parts(read_table, path)
    assert np.all(found == table) and found.dtype == table.dtype and found.meta == table.meta
    assert (found["odd"].info.format, found["ab"].info.description) == (".1f", "A magnitude")
