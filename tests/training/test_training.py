"""Training, on budgets far too small to learn much. Needs the `train` extra."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from astropy.table import QTable
from hypothesis import given
from hypothesis import strategies as st
from oddities import drawn
from skies import positions, sky

import radiosift
from radiosift import InputError
from radiosift.cli import main
from radiosift.core.reliability import Calibration
from radiosift.evaluate.labels import Labelled
from radiosift.io.formats.cutout_files import Cutout
from radiosift.line.detect.inference import calibrated, direction
from radiosift.models import line_layout as layout
from radiosift.models.card import DEFAULT_FINDER, WEIGHTS, ModelCard
from radiosift.models.embedder_layout import DEFAULT_EMBEDDER
from radiosift.models.runtime import Model
from radiosift.ranking.framing import frame
from radiosift.review.session import Session
from radiosift.simulate import Mock, Population, Telescope

torch = pytest.importorskip("torch")

from safetensors.torch import load_file  # noqa: E402

from radiosift.models.networks.embedder import EmbedderNetwork  # noqa: E402
from radiosift.models.networks.finder import FinderNetwork  # noqa: E402
from radiosift.training.line.calibration import fit_errors  # noqa: E402
from radiosift.training.line.examples import gather_examples  # noqa: E402
from radiosift.training.line.skies import search_grid  # noqa: E402
from radiosift.training.loop import Job, fit  # noqa: E402
from radiosift.training.splitting import split_labels  # noqa: E402

FIRST_FINDER = Path(__file__).parents[1] / "stored" / "0.1" / "hi-1"


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """A cube of bright galaxies, and a table of their positions."""
    folder = tmp_path_factory.mktemp("labelled")
    population = Population(count=60, faintest=14, rotation_kms=50)
    mock = Mock(
        shape=(96, 320, 320),
        telescope=Telescope(beam_pix=5, channel_hz=60e3),
        population=population,
    )
    mock.write(folder / "cube.fits")
    mock.truth["ra", "dec", "velocity"].write(folder / "labels.csv")
    return folder / "cube.fits", folder / "labels.csv", positions(mock.truth)


def test_shipped_graph_is_the_shipped_weights():
    network = FinderNetwork()
    network.load_state_dict(load_file(DEFAULT_FINDER / WEIGHTS))
    view, context = (
        torch.randn(5, layout.CHANNELS, layout.FEATURES),
        torch.randn(5, len(layout.CONTEXT)),
    )
    expected = network(view, context).detach().numpy()
    np.testing.assert_allclose(
        Model()(view.numpy(), context.numpy()), expected, atol=1e-3, rtol=1e-3
    )


def test_symmetries_turn_views_and_answers_alike():
    """The trained network finds the same galaxies however their views are turned."""
    telescope = Telescope(beam_ratio=1.5, beam_pa_deg=30)
    mock = sky(
        telescope=telescope, population=Population(count=14, faintest=20, diameter_beams=2.5)
    )
    examples = gather_examples(search_grid(mock), mock.truth, np.random.default_rng(0))
    real, model = examples[examples.real], Model()
    for symmetry in layout.SYMMETRIES:
        answers = model(real.view * np.float32(layout.LIMIT / 127), real.context, symmetry)
        answers = answers[:, layout.POPULATIONS.index("discs")]
        assert np.median(np.abs(answers - real.target)[:, layout.MEDIANS][:, :3]) < 0.3
        for part in (layout.KINEMATIC, layout.ELONGATION):
            assert np.mean(np.sum(answers[:, part] * real.target[:, part], axis=1) > 0) > 0.8


def test_fitted_corrections_make_errors_honest_at_any_brightness():
    """The network here is too cautious about faint sources, and too bold about bright ones."""
    rng, count = np.random.default_rng(0), 12_000
    snr = rng.choice([4.5, 8, 40], count)
    answers, target = np.zeros((2, count, layout.OUTPUTS))
    target[:, layout.MEDIANS] = rng.normal(0, snr[:, None] / 10, (count, len(layout.ESTIMATES)))
    angle = rng.vonmises(0, 20 / snr**0.5)
    for part in layout.ANGLES.values():
        answers[:, part], target[:, part] = [5, 0], np.column_stack([np.cos(angle), np.sin(angle)])
    factors, trends = fit_errors(answers, target, snr)
    unused = dict.fromkeys(["false_per_voxel", "false_slope", "true_slope"], 1.0)
    calibration = Calibration(error_factors=factors, error_trends=trends, **unused)
    honest = calibrated(answers[:, None], snr, calibration)[:, 0]
    inside = np.column_stack(
        [
            np.abs(target[:, layout.MEDIANS]) < np.exp(honest[:, layout.SCALES]),
            np.abs(angle) < direction(honest[:, layout.KINEMATIC])[1],
        ]
    )
    for each in np.unique(snr):
        np.testing.assert_allclose(inside[snr == each].mean(axis=0), 0.683, atol=0.02)


def test_mocks_alone_teach_a_finder_of_the_first_release_the_newest_layout(tmp_path):
    card = radiosift.train_finder(tmp_path / "new", start=FIRST_FINDER, cubes=2, steps=2, batch=32)
    assert card.preprocessing_version == layout.VERSION
    assert sum(card.calibration.population_shares) == pytest.approx(1)


def toy_job(losses=None, fail_at=None):
    torch.manual_seed(0)
    network, calls = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Linear(64, 1)), []

    def batch_loss(rng):
        calls.append(network[1].bias.item())
        if len(calls) == fail_at:
            raise KeyboardInterrupt
        x = torch.from_numpy(rng.normal(size=(16, 64)).astype(np.float32))
        return (network(x)[:, 0] - x[:, 0] - 1).square().mean()

    def validation_loss():
        return next(losses) if losses else abs(network[1].bias.item() - 1)

    job = Job(
        network=network,
        inputs={},
        learning_rate=1e-2,
        batch_loss=batch_loss,
        validation_loss=validation_loss,
        test=dict,
    )
    return job, calls


def test_resumed_training_ends_where_unbroken_training_does(tmp_path):
    whole, _ = toy_job()
    history = fit(whole, 56, tmp_path / "a", print)
    with pytest.raises(KeyboardInterrupt):
        fit(toy_job(fail_at=32)[0], 56, tmp_path / "b", print)
    resumed, calls = toy_job()
    assert fit(resumed, 56, tmp_path / "b", print) == history
    assert len(calls) == 26
    assert torch.equal(resumed.network[0].weight, whole.network[0].weight)


def test_early_stopping_restores_the_best_weights(tmp_path):
    job, calls = toy_job(iter([5, 4, 3, *range(4, 40)]))
    assert len(fit(job, 28, tmp_path / "checkpoint", print)) == 11
    assert job.network[1].bias.item() == calls[3] != calls[-1]


@given(st.integers(0, 1000))
def test_no_galaxy_is_on_both_sides_of_the_split(seed):
    rng = np.random.default_rng(seed)
    centres = 100.0 * np.column_stack([np.arange(40), rng.integers(9, size=(40, 2))])
    labels = np.concatenate([centres, centres + rng.uniform(-1, 1, (40, 3)) * [4, 4, 20]])
    (sets,) = split_labels([Labelled(sky(shape=(8, 8, 8)).cube(), labels)])
    np.testing.assert_array_equal(sets[:40], sets[40:])
    assert np.bincount(sets).tolist() == [64, 8, 8]


def test_a_finder_of_the_first_release_is_fine_tuned_on_its_own_inputs(labelled, tmp_path):
    cube, table, _ = labelled
    options = {"labels": table, "start": FIRST_FINDER, "cubes": 2, "steps": 2}
    card = radiosift.train_finder(tmp_path / "mine", cube, **options)
    assert card.preprocessing_version == 1
    assert card.calibration.error_trends == ModelCard.read(FIRST_FINDER).calibration.error_trends
    ours, torchs = (
        radiosift.find(cube, model=tmp_path / "mine", device=device).catalogue
        for device in ("cpu", "torch:cpu")
    )
    assert len(ours) == len(torchs) > 50


def test_fine_tuned_model_loads_and_still_finds(labelled, tmp_path, capsys):
    cube, table, _ = labelled
    command = ["train", "finder", str(tmp_path / "mine"), str(cube), "--labels", str(table)]
    assert main([*command, "--cubes", "2", "--steps", "6"]) == 0
    card = ModelCard.read(tmp_path / "mine")
    assert card.sha256 != Model().card.sha256
    assert card.training["test_accuracy"] > 0.9
    assert (
        card.training["command"]
        == "radiosift train finder mine cube.fits --labels labels.csv --cubes 2 --steps 6"
    )
    assert str(tmp_path.parent).encode() not in b"".join(
        each.read_bytes() for each in (tmp_path / "mine").iterdir()
    )
    assert (tmp_path / "mine" / "loss.png").exists()
    counts = radiosift.validate(tmp_path / "mine", cube, labels=table)
    assert counts.seen == ("cube.fits",)
    assert min(counts.completeness, counts.reliability, counts.accuracy) > 0.85
    assert main(command) == 1
    assert "already holds a model" in capsys.readouterr().err


def spoilt_cube(path, seed):
    """Galaxies, and thin rings that the default model takes for galaxies. Returns both places."""
    mock = sky(shape=(160, 192, 192), population=Population(count=24, faintest=14), seed=seed)
    hdu, rng, galaxies = mock.hdu(), np.random.default_rng(seed), positions(mock.truth)
    radius = np.hypot(*np.ogrid[-8:9, -8:9])
    rings = np.array(
        [(x, y, rng.integers(9, 150)) for x in range(20, 190, 30) for y in range(20, 190, 30)]
    )
    rings = rings[~is_near(rings, galaxies, 14)]
    for x, y, z in rings:
        ring = rng.uniform(2, 3) * np.exp(-((radius - rng.uniform(3, 4)) ** 2))
        hdu.data[z - 5 : z + 5, y - 8 : y + 9, x - 8 : x + 9] += mock.telescope.rms_jy * ring
    hdu.writeto(path)
    return galaxies, rings


def is_near(xyz, places, pixels=7):
    return (np.abs(xyz[:, None] - places) < [pixels, pixels, 2 * pixels]).all(axis=2).any(axis=1)


def test_rejected_artefacts_are_unlearned(tmp_path, capsys):
    galaxies, rings = spoilt_cube(tmp_path / "first.fits", 1)
    result = radiosift.find(tmp_path / "first.fits")
    result.write(tmp_path / "first", products="catalogue")
    command = ["train", "finder", str(tmp_path / "tuned"), str(tmp_path / "first")]
    command += ["--cubes", "2", "--steps", "80", "--threads", "1"]
    with closing(Session.open(tmp_path / "first")) as session:
        for word, places in (("reject", rings), ("accept", galaxies)):
            assert main(command) == 1
            assert "`r" in capsys.readouterr().err
            for row in np.flatnonzero(is_near(positions(result.catalogue), places)).tolist():
                session.judge(row, {"verdict": word}, {"verdict": ""})
    assert main(command) == 0
    galaxies, rings = spoilt_cube(tmp_path / "second.fits", 2)
    before, after = (
        positions(radiosift.find(tmp_path / "second.fits", model=model).catalogue)
        for model in (None, tmp_path / "tuned")
    )
    assert is_near(before, rings).sum() >= max(2 * is_near(after, rings).sum(), 20)
    assert is_near(galaxies, after).sum() >= is_near(galaxies, before).sum() - 1 >= 18


def test_shipped_embedder_is_its_weights_and_ignores_direction():
    network, rng = EmbedderNetwork().eval(), np.random.default_rng(0)
    network.load_state_dict(load_file(DEFAULT_EMBEDDER / WEIGHTS))
    framed = [frame(Cutout(pixels=drawn(kind, rng))).pixels for kind in ("double", "ring")]
    pictures = np.array([*framed, np.rot90(framed[0])])[:, None]
    answers = Model(DEFAULT_EMBEDDER).run(picture=pictures)
    np.testing.assert_allclose(answers, network(torch.tensor(pictures)).detach(), atol=1e-3)
    double, ring, turned = answers
    assert np.linalg.norm(double - turned) < 0.3 * np.linalg.norm(double - ring)


def test_gfinder_baseline_learns_and_draws_its_pictures(labelled, tmp_path, capsys):
    cube, table, xyz = labelled
    model = str(tmp_path / "baseline")
    options = [
        "--labels",
        str(table),
        "--architecture",
        "gfinder",
        "--discard",
        "1",
        "--steps",
        "250",
    ]
    assert main(["train", "finder", model, str(cube), *options]) == 0
    assert main(["find", str(cube), "--model", model, "-o", str(tmp_path / "out")]) == 0
    assert {"heat_map.png", "sources.png"} <= set(
        json.loads((tmp_path / "out" / "run.json").read_text())["files"]
    )
    rows = positions(QTable.read(tmp_path / "out" / "catalogue.ecsv"))[:15]
    nearest = np.abs((rows[:, None] - xyz) / [16, 16, 8]).max(axis=2).min(axis=1)
    assert np.mean(nearest < 1) > 0.7
    assert main(["validate", model, str(cube), "--labels", str(table)]) == 0
    assert "trained on cube.fits" in capsys.readouterr().out
    with pytest.raises(InputError, match="only at --discard 1"):
        radiosift.find(cube, model=model, discard=0)


def test_altered_model_is_refused(tmp_path):
    folder = shutil.copytree(DEFAULT_FINDER, tmp_path / "model")
    with (folder / "graph.onnx").open("ab") as file:
        file.write(b"\0")
    with pytest.raises(InputError, match="not the graph"):
        Model(folder)
