"""Verdicts after a search has merged their sources, and candidates that are rescued."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from folders import every_product, mock_hdu

import radiosift
from radiosift.core.quality import Quality
from radiosift.io.tables.verdict_places import place_verdict
from radiosift.io.tables.verdicts import HEADER
from radiosift.review.session import Session
from radiosift.review.standing import standing
from radiosift.simulate import preset

BLANK = {"verdict": "", "kind": "", "score": 0}


def searched(hdu, folder):
    fits.writeto(folder / "input.fits", hdu.data, hdu.header)
    found = radiosift.find(folder / "input.fits")
    found.write(folder / "found", products="catalogue")
    return found, folder / "found"


def accept(folder, rows):
    with closing(Session.open(folder)) as session:
        for row in rows:
            session.judge(int(row), {"verdict": "accept"}, {"verdict": ""})


def nearest(table, x, y):
    return int(np.argmin(np.hypot(table["x"] - x, table["y"] - y)))


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """It has a negative point at (30, 140), of 30 times the noise."""
    hdu = mock_hdu("continuum").copy()
    y, x = np.indices(hdu.data.shape[-2:])
    peak = 30 * 1.48 * np.median(np.abs(hdu.data))
    hdu.data = hdu.data - peak * 0.5 ** (((x - 30) ** 2 + (y - 140) ** 2) / 1.5**2)
    return *searched(hdu, tmp_path_factory.mktemp("image")), peak


@pytest.mark.parametrize(
    ("said", "counted"), [(("accept", "reject"), ""), (("accept", "accept"), "accept")]
)
def test_a_merged_row_tells_of_its_parts_and_stays_cleared(image, tmp_path, said, counted):
    found, folder = image[0], tmp_path / "found"
    found.write(folder, products="catalogue")
    xy = np.column_stack([found.catalogue[axis] for axis in "xy"])
    gaps = np.sort(np.linalg.norm(xy[:6, None] - xy, axis=2))[:, 1]
    row, lines = int(np.argmax(gaps)), []
    for step, verdict in zip((0.5, -2), said, strict=True):
        part = found.catalogue[row : row + 1].copy()
        part["x"] += step
        part["name"], part["x_max"] = f"part{step}", part["x_min"] + 3
        lines.append(replace(place_verdict(part, 0, found.cube), verdict=verdict).line(folder))
    (folder / "verdicts.ecsv").write_text(HEADER + "".join(lines))
    kept = radiosift.export(folder, tmp_path / "out", verdict="accept")
    assert kept.ids.tolist() == [row + 1] * bool(counted)
    assert (f"review them again: {row + 1}." in str(kept.run["exported"]["notes"])) != bool(counted)
    with closing(Session.open(folder)) as session:
        shown = standing(session, row)
        assert shown["said"]["verdict"] == counted
        assert f"part0.5 ({said[0]})" in shown["history"]
        assert f"part-2 ({said[1]})" in shown["history"]
        session.judge(row, BLANK, shown["said"])
    with closing(Session.open(folder)) as session:
        assert standing(session, row)["said"] == BLANK
        session.judge(row, {"verdict": "reject"}, {"verdict": ""})
    with closing(Session.open(folder)) as session:
        assert standing(session, row)["said"]["verdict"] == "reject"
    assert all(line in (folder / "verdicts.ecsv").read_text() for line in lines)


def test_a_verdict_follows_its_source_off_the_list(image, tmp_path):
    found, folder = image[0], tmp_path / "found"
    found.write(folder, products="catalogue")
    accept(folder, [0, len(found.ids) - 1])
    stricter = radiosift.find(found.run["input"]["path"], reliability=0.999)
    stricter.write(folder, products="catalogue", overwrite=True)
    assert len(stricter.ids) < len(found.ids)
    kept = radiosift.export(folder, tmp_path / "out", verdict="accept").catalogue
    assert kept["name"].tolist() == found.catalogue["name"][[0, -1]].tolist()


def test_rescued_candidates_of_an_image_are_measured(image, tmp_path):
    found, folder, peak = image
    count, candidates = len(found.ids), found.candidates
    longer = radiosift.export(folder, tmp_path / "longer", reliability=0.3).catalogue
    faint = longer[count + 1]
    numbers = [nearest(candidates, faint["x"], faint["y"]), nearest(candidates, 30, 140)]
    assert candidates["reason"][numbers].tolist() == ["faint", "negative"]
    accept(folder, [1, *np.add(numbers, count)])
    kept = radiosift.export(
        folder, tmp_path / "out", verdict="accept", products=every_product(found)
    )
    loaded = radiosift.load(tmp_path / "out")
    table = loaded.catalogue
    assert table["id"].tolist() == np.unique(loaded.mask)[1:].tolist()
    assert table["id"][:2].tolist() == [2, faint["id"]]
    assert table["id"][2] > len(longer)
    assert (table["flags"] & Quality.RESCUED > 0).tolist() == [False, True, True]
    assert table["flux_flood"][0] == found.catalogue["flux_flood"][1]
    assert (table["flux"][1], table["x"][1]) == (faint["flux"], faint["x"])
    assert table["flux"][2].to_value(u.Jy) == pytest.approx(-peak, rel=0.15)
    assert (table["x"][2], table["y"][2]) == pytest.approx((30, 140), abs=0.5)
    assert "negative" not in kept.run["rejected"]
    assert "RESCUED: 2." in str(kept.run["exported"]["notes"])


@pytest.mark.parametrize("step", [1, -1])
def test_rescued_candidates_of_a_cube_are_measured(tmp_path, step):
    """The catalogue is empty, so all that there is to review was rejected."""
    hdu = preset("askap", (96, 56, 56), galaxies=0, seed=2).hdu()
    (z, y, x), rms = np.indices(hdu.data.shape), hdu.data.std()
    line = -7 * rms * np.exp(-((z - 70) ** 2 + (y - 20) ** 2 + (x - 40) ** 2) / 26)
    continuum = 2 * rms * np.exp(-((y - 42) ** 2 + (x - 12) ** 2) / 14)
    hdu.data = (hdu.data + line + continuum)[::step, ::step, ::step].astype("f4")
    found, folder = searched(hdu, tmp_path)
    places = [(40, 20), (12, 42)] if step > 0 else [(15, 35), (43, 13)]
    numbers = [nearest(found.candidates, *place) for place in places]
    assert found.candidates["reason"][numbers].tolist() == ["negative", "continuum"]
    assert not len(found.ids)
    accept(folder, numbers)
    radiosift.export(folder, tmp_path / "out", verdict="accept", products=every_product(found))
    loaded = radiosift.load(tmp_path / "out")
    table, cube = loaded.catalogue, found.cube
    assert len(table) == 2
    assert table["id"].tolist() == np.unique(loaded.mask)[1:].tolist()
    assert np.all(table["flags"] & Quality.RESCUED)
    assert np.all(table["flux_err"] > 0)
    for place, true in zip(places, (line, continuum), strict=True):
        row = table[nearest(table, *place)]
        assert (row["x"], row["y"]) == pytest.approx(place, abs=1)
        flux = true.sum() * cube.jy_per_pixel[0] * abs(hdu.header["CDELT3"])
        assert row["flux_hz"].value == pytest.approx(flux, rel=0.2)
        spectrum = loaded.spectrum(source=row["id"])["flux_density"].value
        assert np.nansum(spectrum) == pytest.approx(true.sum() * cube.jy_per_pixel[0], rel=0.3)


def test_faint_candidates_of_a_cube_are_measured(tmp_path):
    """They keep the search's measurement if it made one, and otherwise get one that agrees."""
    found, folder = searched(mock_hdu("line"), tmp_path)
    faint, count = np.flatnonzero(found.candidates["reason"] == "faint"), len(found.ids)
    accept(folder, [count + faint[np.argmax(found.candidates["probability"][faint])]])
    (row,) = radiosift.export(folder, tmp_path / "out", verdict="accept").catalogue
    listed = radiosift.export(folder, tmp_path / "longer", reliability=0.3).catalogue[count]
    assert (row["flux"], row["w20"]) == (listed["flux"], listed["w20"])
    unmeasured = replace(found, search=replace(found.search, reserve=[]))
    unmeasured.write(folder, products="catalogue", overwrite=True)
    (row,) = radiosift.export(folder, tmp_path / "forced", verdict="accept").catalogue
    assert row["flags"] & (Quality.FORCED | Quality.FROM_PIXELS)
    assert abs(row["flux"] - listed["flux"]) < 2 * listed["flux_err"]


def test_a_row_that_was_removed_can_be_rescued(image, tmp_path):
    found, folder = image[0], tmp_path / "found"
    found.write(folder, products="catalogue")
    found.catalogue[1:].write(folder / "catalogue.ecsv", overwrite=True)
    shorter = radiosift.export(folder, tmp_path / "shorter")
    number = nearest(shorter.candidates, found.catalogue["x"][0], found.catalogue["y"][0])
    accept(tmp_path / "shorter", [0, len(shorter.ids) + number])
    kept = radiosift.export(tmp_path / "shorter", tmp_path / "out", verdict="accept")
    assert kept.catalogue["flux"].value.tolist() == found.catalogue["flux"].value[:2].tolist()
