"""Which Gaussians of an image are one source."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from painted import TELESCOPE, sigmas, sky
from scipy.spatial import KDTree

import radiosift
from radiosift.continuum.associate.chance import AmongTheLike
from radiosift.continuum.associate.evidence import evidence
from radiosift.continuum.associate.groups import Groups, Pieces
from radiosift.continuum.associate.linking import link
from radiosift.continuum.records import FITTED
from radiosift.core.gaussians import shape_matrices
from radiosift.simulate.continuum import Group, MockImage

BEAM = np.diag([9.0, 6.0])


def pieces(xy, flux, shapes=0):
    fitted = np.zeros(len(xy), FITTED)
    fitted["xy"], fitted["ellipse"], fitted["patch"], fitted["basin"] = xy, BEAM + shapes, -1, -1
    fitted["integrated_flux"] = fitted["snr"] = flux
    fitted["area_err"] = fitted["excess"] = fitted["rms"] = 1
    return Pieces.of(fitted, np.full(len(xy), -1), BEAM, 1e4)


@given(st.integers(0, 10**6))
@settings(max_examples=15)
def test_the_evidence_does_not_mind_a_mirror_or_a_scale(seed):
    rng = np.random.default_rng(seed)
    xy, flux = rng.uniform(0, 60, (12, 2)), rng.lognormal(3, 1, 12)
    major, angle = rng.uniform(1, 6, 12), rng.uniform(0, np.pi, 12)
    found = []
    for side, unit in ((1, 1), (-1, 1e-6)):
        shapes = shape_matrices({"major": major, "minor": major / 2, "angle": side * angle})
        made = pieces(xy * [side, 1], flux, shapes)
        made.fitted["integrated_flux"] *= unit
        made.fitted["rms"] *= unit
        groups = Groups(made, np.arange(12) // 2)
        a, b, gap = groups.pairs()
        found.append(np.vstack([*evidence(groups, a, b, gap, np.arange(len(a)))]))
    assert len(found[0])
    assert found[1] == pytest.approx(found[0], abs=1e-4)


def test_a_joined_group_is_judged_afresh_so_one_link_cannot_chain_two_doubles():
    def judge(groups, a, b, gap, asked):
        apart = np.abs(groups.xy[a, 0] - groups.xy[b, 0])[asked]
        return np.select([apart < 2.5, apart < 3.5], [np.log(9), 1], -np.log(4))

    made = pieces(np.array([[0, 0], [6, 0], [15, 0], [21, 0]], float), np.array([40, 30, 20, 35.0]))
    labels, association = link(made, np.arange(4), judge)
    assert labels.tolist() == [0, 0, 1, 1]
    assert association == pytest.approx([0.9 * 0.8] * 2)


@given(st.integers(0, 10**6))
@settings(max_examples=10)
def test_a_crowd_hides_no_pair_that_chance_would_not_give(seed):
    rng = np.random.default_rng(seed)
    shapes = shape_matrices(dict.fromkeys(("major", "minor", "angle"), rng.lognormal(0, 1, 400)))
    made = pieces(rng.uniform(0, 270, (400, 2)), rng.lognormal(3, 1, 400), shapes)
    groups = Groups(made, np.arange(400))
    a, b = np.nonzero(groups.brighter[:, None] < groups.brighter)
    near = np.hypot(*(groups.xy[a] - groups.xy[b]).T) < 16
    wanted = near & ((groups.chance(a, b) < 1) | groups.overlap(a, b))
    assert np.isin((400 * a + b)[wanted], np.dot([400, 1], groups.pairs()[:2])).all()


@pytest.mark.parametrize(("paired", "sign"), [(True, 1), (False, -1)])
def test_a_field_shows_whether_its_resolved_sources_come_in_pairs(paired, sign):
    xy = np.random.default_rng(0).uniform(0, 1000, (100, 2))
    if paired:
        xy[1::2] = xy[::2] + 10
    made = pieces(xy, np.linspace(20, 40, 100), BEAM)
    made.fitted["area"], made.fitted["area_err"] = 0.7, 0.05
    groups = Groups(replace(made, beams=1e6 / 7.3), np.arange(100))
    assert np.all(sign * AmongTheLike.of(groups, *groups.pairs()[:2]).excess(0.25) > 0.5)


def test_lobes_that_point_at_each_other_are_one_row_and_doubt_costs_no_probability():
    lobes = (100, 120, 300, 2.5, 1, 0), (132, 120, 200, 2.5, 1, 0)
    result = radiosift.find(sky(*lobes))
    (row,) = result.catalogue
    assert sigmas(row["flux"]) == pytest.approx(500, rel=0.06)
    assert row["probability"] == 1
    assert 0.5 < row["association"] <= 1
    assert sorted(sigmas(result.components["flux"])) == pytest.approx([200, 300], rel=0.08)


def test_unrelated_resolved_sources_keep_their_own_rows():
    group = Group("resolved", 100, snr=(10, 1000), slope=1, size=(0.9, 1.1))
    mock = MockImage(shape=(1024, 1024), telescope=TELESCOPE, groups=(group,), seed=21)
    rows = radiosift.find(mock.cube()).catalogue
    places, found = (np.column_stack([each["x"], each["y"]]) for each in (mock.truth, rows))
    apart = KDTree(places).query(places, 2)[0][:, 1] > 5 * TELESCOPE.beam_pix
    assert np.mean(KDTree(found).query(places[apart])[0] < TELESCOPE.beam_pix) >= 0.97


def test_two_bright_points_that_are_plainly_unresolved_stay_apart(data):
    rows = radiosift.find(data / "continuum" / "vast_epoch2.fits").catalogue
    assert len(rows) == 7
    assert np.sum(rows["flags"] & radiosift.Quality.BLENDED > 0) == 2


@pytest.mark.parametrize(
    ("name", "jy"), [("first_3C230", [3.3]), ("jvla_a2744_halo", [0.05, 0.0113, 0.008])]
)
def test_a_close_double_is_one_row_and_a_halo_is_not_its_relics(data, name, jy):
    rows = radiosift.find(data / "continuum" / f"{name}.fits").catalogue
    fluxes = np.sort(rows["flux"][rows["snr"] > 10].value)[::-1]
    assert fluxes == pytest.approx(jy, rel=0.1)
