"""Training the continuum network, from mocks and from a user's labels."""

import numpy as np
import pytest
from astropy.table import Table

import radiosift
from radiosift import InputError
from radiosift.gaussians import Kind
from radiosift.models.card import DEFAULT_FINDER, IMAGE_FINDER
from radiosift.models.image_views import SIGNIFICANCE
from radiosift.simulate.continuum import Group, MockImage, image_preset
from radiosift.training.image_examples import mock_examples
from radiosift.training.recipe import Recipe, train_finder

TELESCOPE = image_preset("continuum").telescope


def test_examples_are_labelled_from_the_truth():
    groups = Group("double", 5, snr=(30, 60), size=(3, 4)), Group("point", 8, snr=(10, 20))
    examples = mock_examples(
        MockImage(shape=(500, 500), telescope=TELESCOPE, groups=groups, seed=4)
    )
    assert np.sum((examples.kind == Kind.COMPACT) & (examples.own[:, SIGNIFICANCE] > 1)) == 8
    assert np.sum(examples.kind == Kind.EXTENDED) == 10
    assert (examples.linked[examples.kind == Kind.EXTENDED] == 1).any(axis=1).all()
    assert np.sum(examples.linked == 1) < 16
    assert np.sum(examples.real == 0) > 20


def test_fine_tuning_on_labels_learns_what_they_leave_out(tmp_path):
    pytest.importorskip("torch")
    groups = Group("point", 60, snr=(8, 30)), Group("diffuse", 30, snr=(4, 8), size=(3, 5))
    seen, unseen = (
        MockImage(shape=(700, 700), telescope=TELESCOPE, groups=groups, seed=seed)
        for seed in (1, 2)
    )
    seen.write(tmp_path / "seen.fits")
    Table(seen.truth[seen.truth["kind"] == "point"]["x", "y"]).write(tmp_path / "points.csv")
    recipe = Recipe(
        inputs=(tmp_path / "seen.fits",), labels=(tmp_path / "points.csv",), cubes=2, steps=250
    )
    card = train_finder(tmp_path / "points-only", recipe, threads=1)
    assert card.architecture == IMAGE_FINDER
    before, after = (
        radiosift.find(unseen.cube(), model=model).catalogue
        for model in (None, tmp_path / "points-only")
    )
    assert np.sum(before["kind"] == "extended") > 20
    assert np.sum(after["kind"] == "extended") < np.sum(before["kind"] == "extended") / 2
    assert np.sum(after["kind"] == "compact") > 50


def test_a_line_model_cannot_start_a_continuum_one(tmp_path):
    with pytest.raises(InputError, match="not a continuum finder"):
        train_finder(tmp_path / "model", Recipe(mode="continuum", start=str(DEFAULT_FINDER)))
