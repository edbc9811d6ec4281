"""Scores of image catalogues, and the selection function of an image."""

import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.table import QTable, vstack

import radiosift
from radiosift.cli import main
from radiosift.evaluate import sdc1
from radiosift.evaluate.image_scoring import score_image
from radiosift.evaluate.scoring import challenge_table
from radiosift.evaluate.sdc1_format import to_challenge
from radiosift.simulate.continuum import Group, image_preset

PRESET = image_preset("continuum", (1024, 1024), seed=5)
PAIRS = Group("pair", 15, snr=(8, 60), slope=0.3, size=(0.8, 1.5))
TRUTH = replace(PRESET, groups=(PRESET.groups[0], PAIRS, *PRESET.groups[1:])).truth


def perfect(truth=TRUTH):
    return truth["x", "y", "flux"]


def test_the_truth_itself_scores_perfectly():
    figures = score_image(perfect(), TRUTH).figures
    assert figures.pop("points") == 375
    assert np.isnan(figures.pop("flux_covered"))
    assert list(figures.values()) == [1, 1, 1, 1, 0, 0]


def test_a_second_row_on_a_double_is_false_and_spoils_it():
    lobes = perfect()[TRUTH["kind"] == "double"]
    lobes["x"] += 1
    lobes["flux"] /= 2
    rows = vstack([perfect(), lobes[:5]])
    strict = score_image(vstack([rows, lobes[:5]]), TRUTH)
    assert np.all(strict.matched[len(TRUTH) :] == -1)
    assert strict.kept == len(TRUTH)
    early = vstack([perfect()[:-1], lobes, perfect()[-1:]])
    forgiven = score_image(early, TRUTH, forgive_fragments=True)
    assert (forgiven.fragments, forgiven.figures["lobed_whole"]) == (10, 0.5)
    assert forgiven.kept > score_image(early, TRUTH).kept


def test_one_row_for_a_pair_is_not_apart():
    second = np.flatnonzero(TRUTH["kind"] == "pair")[1::2]
    result = score_image(perfect()[~np.isin(np.arange(len(TRUTH)), second[:3])], TRUTH)
    assert result.figures["pairs_apart"] == 1 - 3 / len(second)


def test_the_list_ends_where_it_stops_being_pure():
    false = perfect()[:20]
    false["x"] += 5000
    result = score_image(vstack([perfect()[:100], false, perfect()[100:]]), TRUTH)
    assert (result.kept, result.figures["points"]) == (100, 100)


def test_flux_bias_and_error_bars_are_measured_in_any_unit():
    rows, rng = perfect(), np.random.default_rng(0)
    rows["flux_err"] = 0.1 * rows["flux"].to(u.mJy)
    rows["flux"] = rows["flux"].to(u.mJy) * rng.normal(1, 0.1, len(rows))
    assert score_image(rows, TRUTH).figures["flux_covered"] == pytest.approx(0.68, abs=0.06)
    rows["flux"] = 1.1 * TRUTH["flux"]
    assert score_image(rows, TRUTH).figures["faint_flux"] == pytest.approx(0.1, abs=1e-5)


def test_empty_tables_and_blank_places_score_nothing():
    assert score_image(perfect()[:0], TRUTH).figures["points"] == 0
    assert score_image(perfect(), TRUTH[:0]).kept == 0
    rows = perfect()
    rows["x"][0] = np.nan
    assert score_image(rows, TRUTH).matched[0] == -1


def challenge_case(name, seed=0):
    """A crowded field in the challenge's format, a careless entry, and the band."""
    rng, count = np.random.default_rng(seed), 400
    ra, dec = {"outside": (0.5, -31), "wrapped": (0, -31)}.get(name, (359.98, -29.92))
    major = rng.lognormal(-0.5, 0.8, count)
    truth = QTable({"id": np.arange(count)})
    for point in ("core", "cent"):
        places = np.random.default_rng(seed).uniform(-0.01, 0.01, (2, count))
        places += rng.normal(0, 1e-4, places.shape)
        truth[f"ra_{point}"], truth[f"dec_{point}"] = (ra + places[0]) % 360, dec + places[1]
    truth["flux"], truth["core_frac"] = rng.lognormal(-12, 1, count), rng.choice([0, 0, 0.7], count)
    truth["b_maj"], truth["b_min"] = major, major * rng.uniform(0.2, 1, count)
    truth["pa"] = rng.uniform(-180, 360, count)
    truth["size"], truth["class"] = rng.integers(1, 4, (2, count))
    rows = truth[rng.integers(count, size=0 if name == "empty" else 300)]
    rows["id"] = np.arange(len(rows)) // (2 if name == "repeated ids" else 1)
    for key in rows.colnames[1:5]:
        rows[key] += rng.normal(0, 1.2e-4, len(rows))
    for key in ("flux", "b_maj", "b_min", "pa", "core_frac"):
        rows[key] *= rng.normal(1, 0.5, len(rows))
    for key in ("size", "class"):
        rows[key][::3] = rng.integers(1, 4, len(rows[::3]))
    rows["core_frac"] = np.abs(rows["core_frac"])
    return rows, truth, {"middle band": 1400, "high band": 9200}.get(name, 560)


# From ska-sdc 2.0.0: the score and the matches.
OFFICIAL = {
    "training": (29.3706916, 177),
    "repeated ids": (-64.6229369, 122),
    "empty": (0.0, 0),
    "outside": (29.4370601, 177),
    "wrapped": (29.4370601, 177),
    "middle band": (-49.1875619, 134),
    "high band": (-86.0835034, 114),
}


@pytest.mark.parametrize("name", OFFICIAL)
def test_challenge_score_is_what_the_official_scorer_gave(name):
    result = sdc1.score(*challenge_case(name))
    assert (result.value, result.matches) == pytest.approx(OFFICIAL[name], abs=1e-6)


def test_challenge_score_is_what_the_official_scorer_gives(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    pairs = [challenge_case(name, seed=1)[:2] for name in ("training", "repeated ids")]
    verdicts = importlib.import_module("continuum_challenge").official_scores(pairs)
    if verdicts is None:
        pytest.skip("RADIOSIFT_SDC_PYTHON does not name a Python with ska-sdc")
    for pair, verdict in zip(pairs, verdicts, strict=True):
        assert sdc1.score(*pair).value == pytest.approx(verdict["value"], abs=1e-6)


def test_an_entry_has_the_challenges_units_and_angle():
    values = [10 * u.deg, -30 * u.deg, 2 * u.mJy, 1 * u.arcmin, np.nan * u.arcsec, 120 * u.deg]
    (row,) = to_challenge(
        QTable(rows=[values], names=("ra", "dec", "flux", "major", "minor", "pa"))
    )
    assert tuple(row) == pytest.approx((1, 10, -30, 10, -30, 0.002, 0, 60, 0, -30, 2, 3))


def test_simulate_and_score_an_image_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert (
        main(["simulate", "deep.fits", "--kind", "deep", "--size", "128", "--channels", "3"]) == 0
    )
    assert radiosift.open_cube("deep.fits").shape == (3, 128, 128)
    truth = QTable.read("deep_truth.ecsv")
    assert main(["score", "deep_truth.ecsv", "deep_truth.ecsv"]) == 0
    assert f"{len(truth)} of {len(truth)} rows are true" in capsys.readouterr().out
    entered = "score deep_truth.ecsv deep_truth.ecsv --challenge sdc1 --submission entry.txt"
    assert main(entered.split()) == 0
    assert f"Challenge 1 score: {len(truth)}.00" in capsys.readouterr().out
    assert len(challenge_table("entry.txt", "sdc1")) == len(truth)
    for options, cure in {
        "simulate deep.fits --kind deep": "--overwrite",
        "simulate a.fits --kind deep --galaxies 3": "for cubes",
        "simulate a.fits --kind deep --size 0": "at least 16",
        "simulate a.fits --kind deep --channels 0": "1 to 256",
        "simulate a.fits --kind deep --size 20000": "Make it smaller",
        "score entry.txt deep_truth.ecsv": "no column 'x'",
        "score entry.txt deep_truth.ecsv --band 1400": "--challenge sdc1",
    }.items():
        assert main(options.split()) == 1
        assert cure in capsys.readouterr().err


def test_completeness_of_an_image_predicts_what_find_finds(tmp_path):
    mock = image_preset("continuum", (640, 640), seed=2)
    mock = replace(mock, groups=(Group("point", 200, snr=(2.5, 12)),))
    hdu = mock.hdu()
    hdu.data, hdu.header["BUNIT"] = 1e3 * hdu.data, "mJy/beam"
    selection = radiosift.completeness(hdu, galaxies=500)
    expected = selection.predict(mock.truth["flux"], major=0 * u.arcsec).sum()
    found = np.sum(score_image(radiosift.find(hdu).catalogue, mock.truth).matched >= 0)
    assert found == pytest.approx(expected, rel=0.2)
    rows = selection.injections
    assert np.nanmedian(rows["measured_flux"] / rows["flux"]).value == pytest.approx(1, abs=0.1)
    point, large = selection.predict(0.8 * u.mJy, [0, 30] * u.arcsec)
    assert point > large + 0.5
    limits = selection.flux_at(0.9, major=[0, 30] * u.arcsec)
    assert selection.predict(limits, [0, 30] * u.arcsec) == pytest.approx(0.9)
    assert f"90% at {limits[0].value:.3g} Jy" in str(selection)
    assert np.isnan(selection.flux_at(0.9, 10 * u.deg))
    selection.write(tmp_path)
    assert QTable.read(tmp_path / "completeness.ecsv")["injected"].sum() == len(rows)


def test_completeness_of_a_blank_image_is_refused():
    hdu = image_preset("continuum", (64, 64)).hdu()
    hdu.data[:] = np.nan
    with pytest.raises(radiosift.InputError, match="too little free space"):
        radiosift.completeness(hdu)
