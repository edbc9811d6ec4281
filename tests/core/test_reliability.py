"""Probabilities from scores, on drawn scores whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiosift.core.reliability import Calibration, FalseRate, probabilities, reliable_count
from radiosift.line.detect.inference import LOWEST_SCORE

PRIOR = Calibration(false_per_voxel=1e-5, false_slope=1.0, true_slope=0.15, error_factors={})


def catalogue(rng, voxels, real, slope=1.0, extra_negatives=()):
    """Whether each row of the default catalogue is real."""
    count = rng.poisson(PRIOR.false_per_voxel * voxels, 2)
    negatives = np.append(LOWEST_SCORE + rng.exponential(1 / slope, count[0]), extra_negatives)
    scores = LOWEST_SCORE + np.append(
        rng.exponential(1 / 0.15, real), rng.exponential(1 / slope, count[1])
    )
    order = np.argsort(-scores)
    false = FalseRate.fit(negatives, np.full(len(negatives), 6), voxels, PRIOR)
    return order[: reliable_count(probabilities(scores[order], false, PRIOR), 0.95)] < real


@pytest.mark.parametrize(
    ("voxels", "real", "slope"), [(7e7, 500, 1), (1e10, 300, 1), (7e7, 500, 0.7)]
)
def test_catalogue_is_as_pure_as_asked_however_sparse_or_noisy(voxels, real, slope):
    rng = np.random.default_rng(0)
    rows = np.concatenate([catalogue(rng, voxels, real, slope) for _ in range(12)])
    assert 0.94 < rows.mean() < 0.985


def test_noise_alone_seldom_gives_a_row():
    rng = np.random.default_rng(1)
    assert sum(len(catalogue(rng, 7e7, 0)) for _ in range(100)) <= 3


def test_one_absorber_does_not_hide_one_galaxy():
    false = FalseRate.fit(np.array([12.0]), np.array([8.0]), 1e5, PRIOR)
    assert probabilities(np.array([9.0]), false, PRIOR)[0] > 0.99


def test_the_only_faint_candidate_of_a_cubelet_does_not_vouch_for_itself():
    false = FalseRate.fit(np.zeros(0), np.zeros(0), 1e4, PRIOR)
    marginal, clear = (
        probabilities(np.array([25.0, 23.0, score]), false, PRIOR, leave_out=True)
        for score in (0.5, 6)
    )
    assert (reliable_count(marginal, 0.95), reliable_count(clear, 0.95)) == (2, 3)


@given(
    st.lists(st.floats(LOWEST_SCORE, 60), max_size=30),
    st.lists(st.floats(LOWEST_SCORE, 60), max_size=30),
)
def test_probabilities_keep_the_order_of_scores(scores, negatives):
    false = FalseRate.fit(np.array(negatives), np.full(len(negatives), 6), 1e6, PRIOR)
    probability = probabilities(np.sort(scores)[::-1], false, PRIOR)
    assert np.all((probability >= 0) & (probability <= 1))
    assert np.all(np.diff(probability) <= 1e-12)
    assert reliable_count(probability, 0.8) >= reliable_count(probability, 0.95)
