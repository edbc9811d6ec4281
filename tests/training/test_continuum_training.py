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
from radiosift.models.continuum_layout import SIGNIFICANCE, Kind
from radiosift.simulate.continuum import Group, MockImage, image_preset
from radiosift.training.continuum.examples import ImageExamples, mock_examples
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


def test_fine_tuning_on_labels_learns_what_they_leave_out(tmp_path):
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
    before, after = (
        radiosift.find(unseen.cube(), model=model).catalogue
        for model in (None, tmp_path / "points-only")
    )
    assert np.sum(before["kind"] == "extended") > 20
    assert np.sum(after["kind"] == "extended") < np.sum(before["kind"] == "extended") / 2
    assert np.sum(after["kind"] == "compact") > 50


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
