"""Training the continuum network, from mocks and from a user's labels."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

import radiosift
from radiosift import InputError
from radiosift.models.card import DEFAULT_FINDER, DEFAULT_IMAGE_FINDER, IMAGE_FINDER, ModelCard
from radiosift.models.continuum_layout import SCORE, SIGNIFICANCE, Kind
from radiosift.models.runtime import Model
from radiosift.simulate.continuum import Group, MockImage, image_preset
from radiosift.training.continuum.examples import ImageExamples, mock_examples, scan_image
from radiosift.training.continuum.pairs import LinkingField, PairExamples
from radiosift.training.mock_examples import PairMocks
from radiosift.training.recipe import FinderRecipe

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


def test_fine_tuning_on_labels_learns_what_they_leave_out_but_cannot_veto_it(tmp_path):
    pytest.importorskip("torch")
    groups = Group("point", 60, snr=(8, 30)), Group("diffuse", 30, snr=(4, 8), size=(3, 5))
    fitted, unseen = (
        MockImage(shape=(700, 700), telescope=TELESCOPE, groups=groups, seed=seed)
        for seed in (1, 2)
    )
    fitted.write(tmp_path / "seen.fits")
    Table(fitted.truth[fitted.truth["kind"] == "point"]["x", "y"]).write(tmp_path / "points.csv")
    card = radiosift.train_finder(
        tmp_path / "points-only",
        tmp_path / "seen.fits",
        labels=str(tmp_path / "points.csv"),
        cubes=2,
        steps=250,
        threads=1,
    )
    assert card.architecture == IMAGE_FINDER
    scan, folders = scan_image(unseen.cube()), (DEFAULT_IMAGE_FINDER, tmp_path / "points-only")
    field = scan.field(1)
    inputs, clear = field.view(field.fitted)[0], field.fitted["snr"] > 7
    before, after = (Model(each).run(**inputs)[:, SCORE] for each in folders)
    diffuse = clear & field.fitted["broad"]
    assert np.sum(before[diffuse] > 0) > 20
    assert np.median(after[diffuse]) < np.median(before[diffuse]) / 10
    assert np.sum(after[diffuse] > 0) < 0.6 * np.sum(before[diffuse] > 0)
    assert np.sum(after[clear & ~diffuse] > 0) > 50
    usual, tuned = (radiosift.find(unseen.cube(), model=each).catalogue for each in folders)
    assert np.sum(tuned["snr"] > 10) == np.sum(usual["snr"] > 10)


def test_a_script_needs_no_main_guard_to_make_mocks_on_several_cores(tmp_path):
    (tmp_path / "script.py").write_text(
        "from pathlib import Path\n"
        "from radiosift.training.mock_examples import ImageMocks, make_examples\n"
        "list(make_examples(Path('made'), ImageMocks(None, None), 1, workers=2))\n"
    )
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    assert ImageExamples.load(list((tmp_path / "made").iterdir())).real.any()


def test_fine_tuning_keeps_a_calibration_that_its_mocks_show_no_change_in():
    pytest.importorskip("torch")
    from radiosift.models.networks.continuum import ContinuumNetwork
    from radiosift.training.line.calibration import calibration_of

    start = ModelCard.read(DEFAULT_IMAGE_FINDER).calibration
    noisy, network = replace(start, false_per_voxel=9.0, false_slope=5.0), ContinuumNetwork()
    carried = calibration_of(
        network,
        DEFAULT_IMAGE_FINDER,
        lambda each: replace(noisy, false_slope=10.0) if each is network else noisy,
    )
    assert carried.false_per_voxel == pytest.approx(start.false_per_voxel)
    assert carried.false_slope == pytest.approx(2 * start.false_slope)


def test_a_card_credits_only_the_data_that_were_given():
    recipe = FinderRecipe(
        mode="continuum", templates="/home/me/my galaxies", credit="From my survey"
    )
    assert recipe.data()[1:] == ["Real galaxies from my galaxies", "From my survey"]
    assert recipe.command("m").endswith("finder m --mode continuum --templates 'my galaxies'")


def test_cubes_and_images_are_not_confused(small_file, tmp_path):
    with pytest.raises(InputError, match="not a continuum finder"):
        radiosift.train_finder(tmp_path / "model", mode="continuum", start=DEFAULT_FINDER)
    image_preset("continuum", (32, 32)).write(tmp_path / "image.fits")
    (tmp_path / "labels.csv").write_text("x,y,channel\n9,9,0\n")
    with pytest.raises(InputError, match="mix line cubes and images"):
        radiosift.train_finder(
            tmp_path / "m", [small_file, tmp_path / "image.fits"], labels=tmp_path / "labels.csv"
        )


def test_pairs_are_labelled_from_the_truth():
    groups = Group("double", 5, snr=(30, 60), size=(3, 4)), Group("point", 30, snr=(10, 20))
    mock = MockImage(shape=(500, 500), telescope=TELESCOPE, groups=groups, seed=4)
    field, rng = LinkingField.of(mock), np.random.default_rng(0)
    examples = PairExamples.join(field.pairs(rng))
    assert 5 <= examples.linked.sum() <= 8
    assert np.sum(~examples.linked) > 5
    # A pupil that joins nothing is asked once, and one that joins everything is asked again.
    assert len(field.pairs(rng, lambda evidence: -np.ones(len(evidence)))) == 1
    assert len(field.pairs(rng, lambda evidence: np.ones(len(evidence)))) > 1


def test_the_association_model_can_be_trained_again(tmp_path):
    pytest.importorskip("torch")
    from radiosift.training.continuum.association import AssociationRecipe, train_association

    card = train_association(tmp_path / "linker", AssociationRecipe(mocks=6, steps=60), threads=1)
    examples = PairExamples.join(PairMocks(None, None).examples(7).pairs(np.random.default_rng(0)))
    odds = Model(tmp_path / "linker").run(evidence=examples.evidence)[:, 0]
    assert card.training["pairs"] > 100
    assert np.median(odds[examples.linked]) > np.median(odds[~examples.linked])
