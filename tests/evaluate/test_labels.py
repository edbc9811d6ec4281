"""Searching by level and layer, `validate` and `study`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.table import QTable
from skies import positions

import radiosift
from radiosift.cli import main
from radiosift.evaluate.labels import Labelled, open_labelled
from radiosift.evaluate.scoring import score
from radiosift.evaluate.validation import compare
from radiosift.simulate import preset


@pytest.mark.parametrize("discard", [0, 1, 2])
def test_positions_stay_in_full_resolution_pixels(small_file, discard):
    model = Path(__file__).parents[1] / "stored" / "0.1" / "hi-1"
    plain = radiosift.find(small_file, model=model).catalogue
    catalogue = radiosift.find(small_file, discard=discard, model=model).catalogue
    for row in plain[plain["snr"] > 9]:
        distance = np.abs(positions(catalogue) - [row["x"], row["y"], row["z"]]) / [1, 1, 3]
        assert distance.max(axis=1).min() < 1.5


def test_a_coarse_level_moves_no_line_by_much_more_than_its_error(small_file, small_result):
    catalogue = radiosift.find(small_file, discard=2).catalogue
    units = np.column_stack(np.broadcast_arrays(1, 1, np.maximum(catalogue["z_err"], 3)))
    for row in small_result.catalogue[small_result.catalogue["snr"] > 9]:
        distance = np.abs(positions(catalogue) - [row["x"], row["y"], row["z"]]) / units
        assert distance[:, :2].max(axis=1).min() < 1.5
        assert distance.max(axis=1).min() < 2.5


def test_validation_counts(small_result):
    rows = positions(small_result.catalogue)
    labels = np.concatenate([rows[2:], [[2.0, 2.0, 2.0]]])
    counts = compare(small_result, Labelled(small_result.cube, labels))
    assert (counts.true_rows, counts.rows, counts.labels) == (
        len(rows) - 2,
        len(rows),
        len(rows) - 1,
    )
    assert counts.depth == 0
    assert counts.accuracy == pytest.approx(1 - 0.5 / counts.labels, abs=0.1)


@pytest.mark.parametrize("name", ["plain", "deep32", "tiled"])
def test_labelled_galaxies_are_found_in_gfinder_files(data, name):
    labelled = open_labelled(data / "jpeg2000" / f"{name}.jpx")
    result = radiosift.find(labelled.cube)
    # Several of the sixteen are lost in the noise.
    assert compare(result, labelled).true_rows >= 9
    assert result.catalogue["flux"].mask.all()
    assert np.all(result.catalogue["sum"] > 0)
    assert (name == "tiled") == np.ma.is_masked(result.catalogue["ra"].value)
    assert set(result.run["thread_seconds"]) == {"reading", "decoding", "filtering", "inference"}


def test_study(small_file, small_mock, tmp_path):
    small_mock.truth.write(tmp_path / "truth.ecsv")
    packed, labels = str(tmp_path / "small.jpx"), str(tmp_path / "truth.ecsv")
    assert main(["compress", str(small_file), packed, "--labels", labels]) == 0
    assert main(["study", packed, "-o", str(tmp_path / "study"), "--threads", "2"]) == 0
    table = QTable.read(tmp_path / "study" / "study.ecsv")
    assert set(table["discard"]) == {0, 1, 2, 3}
    assert set(table["workers"]) == {1, 2}
    found = table[table["layers"] == table["layers"].max()]["true"]
    assert found[0] >= 8
    assert found[3] < found[0]
    assert (tmp_path / "study" / "study.png").stat().st_size > 10_000


def test_a_reviewed_image_can_be_studied_and_validated(tmp_path):
    radiosift.mock("continuum", size=256, seed=3).write(tmp_path / "image.fits")
    result = radiosift.find(tmp_path / "image.fits")
    result.write(tmp_path / "found", products="catalogue")
    result.catalogue["x", "y"][:10].write(tmp_path / "labels.csv")
    counts = radiosift.validate("default", tmp_path / "found", labels=tmp_path / "labels.csv")
    assert (counts.true_rows, counts.rows) == (10, len(result.catalogue))
    assert "100.0%  (10 of 10 labels found)" in str(counts)
    study = radiosift.study(tmp_path / "found", labels=tmp_path / "labels.csv", threads=1)
    assert (study.table.meta["model"], study.table["true"][0]) == ("continuum-1", 10)
    assert list(study.table["discard"]) == [0, 1]
    study.write(tmp_path)
    with pytest.raises(radiosift.InputError, match="--overwrite"):
        study.write(tmp_path)


def test_cube_without_labels_is_refused(small_file, capsys):
    assert main(["validate", "default", str(small_file)]) == 1
    assert "--labels" in capsys.readouterr().err


def test_bright_galaxies_are_found_at_gfinders_bit_rate(tmp_path):
    mock = preset("askap", (96, 512, 512), galaxies=24, seed=8)
    mock = replace(mock, population=replace(mock.population, faintest=25, slope=4))
    radiosift.compress(mock.cube(), tmp_path / "thin.jpx", bits=0.03)
    result = radiosift.find(tmp_path / "thin.jpx")
    scored = score(result.catalogue, mock.truth)
    assert scored.true_rows >= 18
    assert scored.reliability > 0.85
    assert "Compression removed" in result.run["notes"][-1]


@pytest.mark.parametrize("blank", ["", "n/a", "nan"])
def test_score_refuses_a_row_with_no_position(blank, small_mock, tmp_path):
    (tmp_path / "rows.csv").write_text(f"x,y,z\n5,5,5\n6,{blank},6\n")
    with pytest.raises(radiosift.InputError, match="'y' has no value in row 2"):
        radiosift.score(tmp_path / "rows.csv", small_mock.truth)
