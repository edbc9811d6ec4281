import importlib
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.table import QTable, Table, vstack
from astropy.utils.masked import Masked

from radiosift.cli import main
from radiosift.evaluate import sdc2
from radiosift.evaluate.scoring import challenge_table
from radiosift.evaluate.sdc2_format import to_challenge
from radiosift.simulate import preset

HEADER = "id ra dec hi_size line_flux_integral central_freq pa i w20"
GALAXY = "1 180.0 -30.0 10.0 50.0 1050000000.0 355.0 60.0 200.0"


def sky(rng, count, field_deg=0.5, band_hz=(0.955e9, 1.145e9), centre=(180, -30)):
    return Table(
        [
            np.arange(count),
            (centre[0] + field_deg * rng.uniform(-1, 1, count)) % 360,
            centre[1] + field_deg * rng.uniform(-1, 1, count),
            rng.uniform(2, 30, count),
            10 ** rng.uniform(0, 2.5, count),
            rng.uniform(*band_hz, count),
            rng.uniform(0, 360, count),
            rng.uniform(0, 90, count),
            rng.uniform(30, 600, count),
        ],
        names=HEADER.split(),
    )


def perturbed(rng, truth, scale=1.0):
    rows = truth.copy()
    steps = {"ra": 1.5e-3, "dec": 1.5e-3, "central_freq": 3e5, "pa": 40, "i": 25}
    for name, step in steps.items():
        rows[name] += scale * step * rng.uniform(-1, 1, len(rows))
    for name in ("hi_size", "line_flux_integral", "w20"):
        rows[name] *= 2 ** (scale * rng.uniform(-1, 1, len(rows)))
    return rows


def numbered(*tables):
    rows = vstack(tables)
    rows["id"] = np.arange(len(rows))
    return rows


def case(name, seed=0):
    """A catalogue and its truth."""
    rng = np.random.default_rng(seed)
    fields = {
        "crowded": {"field_deg": 0.008, "band_hz": (1.048e9, 1.052e9)},
        "band edges": {"band_hz": (0.9495e9, 0.9510e9)},
        "another field": {"centre": (0, 50)},
    }
    truth = sky(rng, 200, **fields.get(name, {}))
    rows = perturbed(rng, truth)
    match name:
        case "exact":
            rows = truth
        case "empty":
            rows = rows[:0]
        case "all false":
            rows = sky(rng, 30)
        case "duplicates":
            rows = numbered(rows, perturbed(rng, truth[:80]), perturbed(rng, truth[:40], 3))
        case "repeated ids":
            rows["id"] //= 2
            truth["id"] //= 3
        case "outliers":
            rows["line_flux_integral"] *= rng.uniform(-3, 8, len(rows))
            rows["hi_size"][::3] *= 6
            rows["w20"][::7] *= -1
            rows["w20"][1::7] = 0
            rows["pa"] -= 720
            rows["central_freq"][::11] = 1.4e9
    return rows, truth


# From ska-sdc 2.0.0: the score, the matches, and the mean accuracies in the order of TOLERANCES.
OFFICIAL = {
    "typical": (122.8451991, 183, [0.9832, 0.9216, 0.4256, 0.8175, 0.6237, 0.8211, 0.7566]),
    "exact": (200.0, 200, [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]),
    "empty": (0.0, 0, []),
    "all false": (-30.0, 0, []),
    "crowded": (113.6982647, 197, [0.9387, 0.935, 0.4432, 0.8001, 0.507, 0.8271, 0.6803]),
    "duplicates": (91.4121615, 273, [0.9631, 0.9117, 0.4255, 0.8045, 0.5804, 0.7854, 0.7333]),
    "repeated ids": (-48.2490486, 99, [0.9873, 0.9694, 0.4983, 0.8641, 0.6461, 0.8676, 0.7372]),
    "outliers": (-64.3731404, 80, [0.9849, 0.9205, 0.1601, 0.6636, 0.6204, 0.7575, 0.7604]),
    "band edges": (1.7613173, 114, [0.9846, 0.9046, 0.431, 0.8187, 0.6415, 0.8428, 0.7657]),
    "another field": (46.3783415, 139, [0.9925, 0.9896, 0.3974, 0.8149, 0.6408, 0.8063, 0.7659]),
}


def assert_agrees(result, value, matches, accuracy):
    assert result.value == pytest.approx(value, abs=1e-6)
    assert result.matches == matches
    means = [each.mean() for each in result.accuracy.values() if len(each)]
    assert means == pytest.approx(accuracy, abs=1e-4)


@pytest.mark.parametrize("name", OFFICIAL)
def test_score_is_what_the_official_scorer_gave(name):
    assert_agrees(sdc2.score(*case(name)), *OFFICIAL[name])


def test_score_is_what_the_official_scorer_gives(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    pairs = [case(name, seed=1) for name in OFFICIAL]
    verdicts = importlib.import_module("sdc2").official_scores(pairs)
    if verdicts is None:
        pytest.skip("RADIOSIFT_SDC_PYTHON does not name a Python with ska-sdc")
    for pair, verdict in zip(pairs, verdicts, strict=True):
        accuracy = list(verdict["accuracy"].values())
        assert_agrees(sdc2.score(*pair), verdict["value"], verdict["matches"], accuracy)


@pytest.fixture
def truth_file(tmp_path):
    path = tmp_path / "truth.txt"
    path.write_text(f"{HEADER}\n{GALAXY}\n")
    return path


@pytest.fixture
def catalogue():
    """The galaxy of `truth_file`, as radiosift would list it, in other units."""
    return QTable(
        {
            "id": [1],
            "ra": [180.0] * u.deg,
            "dec": [-30.0] * u.deg,
            "frequency": [1050.0] * u.MHz,
            "w20": [2e5] * u.m / u.s,
            "flux_hz": [50.0] * u.Jy * u.Hz,
            "major": [5.0] * u.arcsec,
            "pa": [175.0] * u.deg,
            "pa_kin": [355.0] * u.deg,
            "inclination": [60.0] * u.deg,
        }
    )


def run(*arguments):
    return main(["score", *map(str, arguments)])


def test_submission_is_in_the_challenge_conventions(catalogue, tmp_path):
    catalogue.write(tmp_path / "catalogue.ecsv")
    assert run(tmp_path, "--challenge", "sdc2", "--submission", tmp_path / "entry.txt") == 0
    assert (tmp_path / "entry.txt").read_text().splitlines() == [HEADER, GALAXY]


def test_command_prints_the_score(catalogue, truth_file, tmp_path, capsys):
    rows = numbered(catalogue, catalogue)
    rows["flux_hz"] *= 1.2
    rows["pa_kin"] = 35 * u.deg
    rows["dec"][1] = -31 * u.deg
    rows.write(tmp_path / "rows.fits")
    assert run(tmp_path / "rows.fits", truth_file, "--challenge", "sdc2") == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert (
        f"score: {(5 + 0.5 + 0.25) / 7 - 1:.2f} 1 of 2 rows match a galaxy; 1 are false" in printed
    )
    assert "flux 50.0% 0.07 hi_size 100.0% 0.00 pa 25.0% 0.11" in printed


def test_unknown_angles_keep_a_row_and_other_blanks_drop_it(catalogue):
    rows = numbered(catalogue, catalogue, catalogue)
    for name, blank in (("pa_kin", 0), ("inclination", 0), ("flux_hz", 1)):
        rows[name] = Masked(rows[name] / 2, mask=np.arange(3) == blank)
    converted = to_challenge(rows)
    assert converted["id", "pa", "i"].as_array().tolist() == [(0, 0, 60), (2, 177.5, 30)]
    assert converted.meta["notes"] == ["The table: rows left out for their blanks: 1."]


def test_text_may_have_tabs_runs_of_spaces_and_blanks(tmp_path):
    path = tmp_path / "rows.dat"
    lines = [HEADER.replace(" ", "\t"), GALAXY.replace(" ", "  "), GALAXY.replace("50.0", "nan")]
    path.write_text("\n".join(lines))
    assert challenge_table(path, "sdc2").as_array().tolist() == [tuple(map(float, GALAXY.split()))]


def test_a_crowded_field_is_scored_in_little_memory():
    """At this distance, every galaxy is within every row's extent in space."""
    truth = preset("ska", (16, 32, 32), galaxies=1).truth[np.zeros(2000, int)]
    truth["id"] = np.arange(len(truth))
    truth["ra"] += truth["id"] % 50 * u.arcmin / 2
    truth["dec"] += truth["id"] // 50 * u.arcmin / 2
    tracemalloc.start()
    value = sdc2.score(truth, truth).value
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert value == pytest.approx(len(truth))
    assert peak < 50e6


def test_a_mock_outside_the_band_is_scored_and_says_so(tmp_path, capsys):
    truth = preset("ska", (64, 128, 128), galaxies=5).truth
    assert np.allclose(to_challenge(truth)["hi_size"], truth["diameter"].value)
    truth.write(tmp_path / "truth.ecsv")
    assert run(tmp_path / "truth.ecsv", tmp_path / "truth.ecsv", "--challenge", "sdc2") == 0
    printed = capsys.readouterr().out
    assert "score: 5.00" in printed
    assert "all frequencies count" in printed


def test_found_galaxies_earn_points(small_result, small_mock):
    result = sdc2.score(small_result.catalogue, small_mock.truth)
    assert result.rows == len(small_result.catalogue)
    assert result.matches >= 4
    assert result.accuracy["position"].mean() > 0.6


def test_an_empty_truth_makes_every_row_false():
    rows, truth = case("typical")
    assert sdc2.score(rows, truth[:0]).value == -200


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER.removesuffix(' w20')}\n", "no column 'w20'"),
        (f"{HEADER}\n{GALAXY} 1 2\n", "Give every row every column"),
        (f"{HEADER}\n{GALAXY.replace('50.0', 'bright')}\n", "cannot be read as numbers"),
        (f"{HEADER}\n{GALAXY.replace('200.0', 'nan')}\n", "no values of 'w20'"),
        (f"{HEADER}\n{GALAXY.replace('200.0', 'inf')}\n", "impossible 'w20'"),
        (f"{HEADER}\n{GALAXY.replace('-30.0', '-95')}\n", "impossible 'dec'"),
        ("", "cannot be read as a table"),
    ],
)
def test_bad_tables_are_explained(text, message, truth_file, tmp_path, capsys):
    (tmp_path / "rows.txt").write_text(text)
    assert run(tmp_path / "rows.txt", truth_file, "--challenge", "sdc2") == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--challenge sdc2", "Give a truth table"),
        ("--submission new.txt", "Add --challenge sdc1 or sdc2"),
        ("--challenge sdc2 --submission old.txt", "Add --overwrite"),
        ("--challenge sdc2 --submission truth.txt --overwrite", "replace the input"),
    ],
)
def test_bad_options_are_explained(options, message, truth_file, monkeypatch, capsys):
    monkeypatch.chdir(truth_file.parent)
    Path("old.txt").write_text("kept")
    assert run(truth_file, *options.split()) == 1
    assert message in capsys.readouterr().err
    assert Path("old.txt").read_text() == "kept"
