"""`rank`: the order, its labels, and its files."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from arrays import ArrayStore
from astropy.io import fits
from astropy.table import QTable
from hypothesis import given
from hypothesis import strategies as st
from oddities import drawn, kinds, write_cutouts
from PIL import Image
from skies import galaxy, positions, sky
from sklearn.metrics import roc_auc_score

import radiosift
from radiosift import InputError
from radiosift.cli import main
from radiosift.io.formats.cutout_files import Cutout
from radiosift.morphology import shapes
from radiosift.ranking import features
from radiosift.ranking.collection import Collection
from radiosift.ranking.cubelets import BOUNDS, Cubelets
from radiosift.ranking.framing import frame
from radiosift.ranking.labels import read_labels
from radiosift.review.session import Session
from radiosift.simulate.continuum import Group, image_preset


@pytest.fixture(scope="module")
def cutouts(tmp_path_factory):
    return write_cutouts(tmp_path_factory.mktemp("mixed"), point=50, double=25, ring=3)


@pytest.mark.parametrize("suffix", [".fits", ".png"])
def test_rare_shapes_come_first(tmp_path, suffix):
    folder = write_cutouts(tmp_path / "in", suffix, point=50, double=25, ring=3)
    assert main(["rank", str(folder), "-o", str(tmp_path / "out.ecsv")]) == 0
    table = QTable.read(tmp_path / "out.ecsv")
    assert table.colnames[:2] == ["file", "score"]
    assert np.all(np.diff(table["score"]) <= 0)
    assert kinds(table["file"][:3]) == ["ring"] * 3
    groups = [
        set(kinds(table["file"][table["group"] == n])) for n in range(1, max(table["group"]) + 1)
    ]
    assert {"point"} in groups
    assert not any({"point", "double"} <= group for group in groups)
    for name in ("top", "map", "groups"):
        with Image.open(tmp_path / f"out.{name}.png") as picture:
            assert np.mean(np.asarray(picture)[..., 0] > 200) > 0.001


def test_plain_source_among_intricate_ones_is_unusual_too(tmp_path):
    table = radiosift.rank(write_cutouts(tmp_path, ring=80, point=1)).table
    assert "point" in kinds(table["file"][:4])


def test_like_takes_a_name_or_any_file(cutouts, tmp_path):
    table = radiosift.rank(cutouts, like="double003").table
    assert table["file"][0].endswith("double003.fits")
    assert kinds(table["file"][:15]) == ["double"] * 15
    outside = write_cutouts(tmp_path, seed=5, ring=1) / "ring000.fits"
    table = radiosift.rank(cutouts, like=outside).table
    assert kinds(table["file"][:3]) == ["ring"] * 3
    assert len(table) == 78
    assert table["score"][0] < 1


@pytest.mark.parametrize(("high", "low"), [(5, 1), (2, 1), (90.5, -3)])
def test_labels_overturn_the_order(cutouts, tmp_path, high, low):
    rows = [f"point00{n}.fits,{high}" for n in range(3)] + [f"double00{n},{low}" for n in range(3)]
    rows += [f"{cutouts}/ring000.fits,{low}", f"gone.fits,{low}", "point009.fits,"]
    (tmp_path / "labels.csv").write_text("\n".join(["file,score", *rows]))
    ranking = radiosift.rank(cutouts, labels=tmp_path / "labels.csv")
    assert kinds(ranking.table["file"][:45]) == ["point"] * 45
    assert ranking.table["score"][0] == pytest.approx(high, abs=0.25 * (high - low))
    assert ranking.notes == ["1 of the 8 labels name no source that can be found."]


def test_labelled_files_elsewhere_are_not_taken_for_their_namesakes(cutouts, tmp_path):
    write_cutouts(tmp_path / "old", seed=3, point=3, double=3)
    for number in range(3):
        (tmp_path / f"old/point00{number}.fits").rename(tmp_path / f"old/ring00{number}.fits")
    rows = [
        f"old/{kind}00{n}.fits,{score}"
        for kind, score in (("ring", 5), ("double", 1))
        for n in range(3)
    ]
    (tmp_path / "labels.csv").write_text("\n".join(["file,score", *rows]))
    table = radiosift.rank(cutouts, labels=tmp_path / "labels.csv").table
    assert kinds(table["file"][:15]) == ["point"] * 15
    assert len(table) == 78


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,mark\na,1", "needs the columns"),
        ("file,score\na,1\nb,1", "two different scores"),
        ("file,score\na,1\nb,2", "No row"),
        ("file,score\npoint000.fits,good\nb,2", "cannot be read as numbers"),
    ],
)
def test_bad_labels_are_refused(cutouts, tmp_path, content, message):
    (tmp_path / "labels.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        radiosift.rank(cutouts, labels=tmp_path / "labels.csv")


def test_a_name_that_fits_two_files_is_refused(tmp_path):
    for part in "ab":
        write_cutouts(tmp_path / part, point=1)
    with pytest.raises(InputError, match="fits both"):
        radiosift.rank(tmp_path, like="point000.fits")
    assert radiosift.rank(tmp_path, like="b/point000.fits").table["score"][0] == 1


@pytest.mark.parametrize("count", [1, 2, 5, 9])
def test_few_blank_and_damaged_cutouts(tmp_path, count):
    folder = write_cutouts(tmp_path / "in", double=count)
    fits.writeto(folder / "blank0.fits", np.full((9, 9), np.nan, np.float32))
    (folder / "broken0.png").write_bytes(b"no picture")
    ranking = radiosift.rank(folder)
    assert kinds(ranking.table["file"]) == ["double"] * count + ["blank", "broken"]
    assert ranking.table["score"].mask.tolist() == [False] * count + [True] * 2
    assert "broken0.png" in ranking.notes[0]
    assert all(path.exists() for path in ranking.write(tmp_path / "out.csv"))


def test_copies_of_one_cutout(tmp_path):
    np.savez(tmp_path / "same.npz", images=[drawn("ring", np.random.default_rng(0))] * 60)
    assert np.isfinite(radiosift.rank(tmp_path / "same.npz").table["score"]).all()


def test_nothing_is_overwritten_and_pictures_are_not_ranked(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(write_cutouts(tmp_path / "here", ".png", point=4))
    assert [main(["rank", "."]), main(["rank", "."])] == [0, 1]
    assert "here_ranking.ecsv already exists" in capsys.readouterr().err
    assert main(["rank", ".", "--overwrite"]) == 0
    assert len(QTable.read("here_ranking.ecsv")) == 4
    for options in (["verdicts.ecsv"], ["point000.png"], ["a.csv", "--labels", "a.csv"]):
        assert main(["rank", ".", "--overwrite", "-o", *options]) == 1
        assert "another name" in capsys.readouterr().err
    assert main(["rank", "a.csv", "image.fits", "--overwrite", "-o", "a.csv"]) == 1
    assert "would replace an input" in capsys.readouterr().err


def test_odd_names_and_mixed_kinds_of_cutout(tmp_path, monkeypatch):
    monkeypatch.chdir(write_cutouts(write_cutouts(tmp_path, ".png", point=1), double=2))
    Path("point000.png").rename("=1+1.png")
    ranking = radiosift.rank(["=1+1.png", "double000.fits", "double001.fits"])
    assert "1 cut-outs have no negative pixels" in ranking.notes[0]
    assert "\n'=1+1.png," in ranking.write("out.csv")[0].read_text()


@given(st.integers(0, 999), st.sampled_from(["point", "double", "ring"]), st.integers(1, 3))
def test_shapes_do_not_depend_on_direction_unit_or_batch(seed, kind, turns):
    pixels = drawn(kind, np.random.default_rng(seed))
    picture = frame(Cutout(pixels=pixels)).pixels
    np.testing.assert_allclose(frame(Cutout(pixels=pixels / 2**20)).pixels, picture, atol=1e-4)
    batch = np.array([picture, 0 * picture, np.rot90(picture, turns)[::-1]])
    first, blank, last = shapes.shape_features(batch)
    # Of two islands with one area, either may be taken for the main one.
    certain = ["raggedness" not in name for name in shapes.NAMES]
    np.testing.assert_allclose(first[certain], last[certain], atol=0.02)
    assert np.isfinite(blank).all()


def test_islands_and_holes_are_counted():
    rng = np.random.default_rng(0)
    pictures = [frame(Cutout(pixels=drawn(kind, rng))).pixels for kind in ("double", "ring")]
    found = dict(
        zip(shapes.NAMES, np.expm1(shapes.shape_features(np.array(pictures))).T, strict=True)
    )
    np.testing.assert_allclose([found["islands_0.6"], found["holes_0.6"]], [[2, 1], [0, 1]], 1e-5)


def test_line_results_and_verdicts_from_another_field(tmp_path):
    places = [(x, y) for x in (20, 50, 80, 110) for y in (20, 50, 80)]
    for name, seed in (("old", 1), ("new", 2)):
        small = [
            galaxy(x + seed, y, 30 * seed + x / 4, 25, rotation=40 + 140 * (x > 100))
            for x, y in places
        ]
        mock = sky(*small, galaxy(64, 125, 64, 150, beams=8), shape=(128, 160, 128), seed=seed)
        mock.write(tmp_path / f"{name}.fits")
        radiosift.find(tmp_path / f"{name}.fits").write(tmp_path / name, products="catalogue")
    assert main(["rank", str(tmp_path / "new")]) == 0
    catalogue = QTable.read(tmp_path / "new" / "catalogue.ecsv")
    assert catalogue["y"][QTable.read(tmp_path / "new" / "ranking.ecsv")["id"][0] - 1] > 115
    session = Session.open(tmp_path / "old")
    for row, x in enumerate(positions(session.collection.cutouts.catalogue)[:, 0]):
        session.judge(row, {"score": 5 if x > 100 else 1}, {"score": 0})
    session.close()
    ranking = radiosift.rank(tmp_path / "new", labels=tmp_path / "old")
    assert np.all(catalogue["x"][ranking.rows[:3]] > 100)
    assert not ranking.notes


def test_continuum_results(tmp_path):
    groups = Group("point", 25, snr=(15, 200)), Group("double", 2, snr=(80, 200), size=(5, 7))
    mock = replace(image_preset("continuum", (400, 400), seed=3), groups=groups)
    mock.write(tmp_path / "image.fits")
    result = radiosift.find(tmp_path / "image.fits")
    result.write(tmp_path / "out", products="catalogue")
    top = result.catalogue[radiosift.rank(tmp_path / "out").rows[0]]
    nearest = np.argmin(np.hypot(mock.truth["x"] - top["x"], mock.truth["y"] - top["y"]))
    assert mock.truth["kind"][nearest] == "double"
    assert radiosift.rank(tmp_path / "out", like=7).table["id"][0] == 7


def test_empty_catalogue(small_result, tmp_path):
    small_result.write(tmp_path, products="catalogue")
    small_result.catalogue[:0].write(tmp_path / "catalogue.ecsv", overwrite=True)
    assert main(["rank", str(tmp_path)]) == 0
    assert len(QTable.read(tmp_path / "ranking.ecsv")) == 0
    (tmp_path / "catalogue.ecsv").unlink()
    with pytest.raises(InputError, match="catalogue among --products"):
        radiosift.rank(tmp_path)


@given(st.data())
def test_a_cubelet_of_any_size_holds_its_box(data):
    shape = (420, 40, 290)
    ends = [sorted(data.draw(st.tuples(*[st.integers(0, n - 1)] * 2))) for n in shape]
    cube = replace(sky(shape=(8, 8, 8)).cube(), store=_Ones(shape))
    table = QTable(rows=[(*np.ravel(ends), 1.0)], names=(*BOUNDS, "peak"))
    cubelet = Cubelets(cube, table).read(0)
    assert np.all(np.less_equal(cubelet.data.shape, (192, 131, 131)))
    assert cubelet.data[cubelet.box].size
    np.testing.assert_allclose(cubelet.data[cubelet.box], 1, 1e-4)


def test_missing_voxels_do_not_count_in_a_cubelet():
    values = np.ones((8, 8, 8), np.float32)
    values[4, 4, 4] = np.inf
    cube = replace(sky(shape=values.shape).cube(), store=ArrayStore(values))
    table = QTable(rows=[(3, 5, 3, 5, 3, 5, 1.0)], names=(*BOUNDS, "peak"))
    assert Cubelets(cube, table).read(0).spectrum.tolist() == [9, 9, 9, 9, 8, 9, 9, 9]
    values = np.arange(201, dtype=np.float32)[:, None, None] * np.ones((8, 8), np.float32)
    values[2], values[4:6] = np.inf, np.nan
    table["z_max"] = 200
    binned = Cubelets(replace(cube, store=ArrayStore(values)), table).read(0).data
    middle = binned[:, binned.shape[1] // 2, binned.shape[2] // 2]
    np.testing.assert_array_equal(middle[[0, 1, 2, -1]], [0.5, 3, np.nan, 200])


class _Ones:
    def __init__(self, shape):
        self.shape = shape

    def read(self, window):
        return np.broadcast_to(np.float32(1), self.shape)[window].copy()


def test_features_are_kept_until_a_file_changes(tmp_path, monkeypatch):
    collection = Collection.open(write_cutouts(tmp_path, point=2, ring=1))
    first = features.describe_once(collection, tmp_path, 1, None).values
    with monkeypatch.context() as patch:
        patch.delattr(features, "describe")
        np.testing.assert_array_equal(
            features.describe_once(collection, tmp_path, 1, None)[0], first
        )
    shutil.copy(tmp_path / "ring000.fits", tmp_path / "point000.fits")
    changed = features.describe_once(collection, tmp_path, 1, None).values
    np.testing.assert_allclose(changed[0], first[2], atol=1e-4)
    (tmp_path / features.CACHE_FILE).write_bytes(b"PK\x03\x04 cut short")
    np.testing.assert_array_equal(features.describe_once(collection, tmp_path, 1, None)[0], changed)


def test_meerkat_sources(data, tmp_path):
    with np.load(data / "morphology" / "mgcls_protege.npz") as arrays:
        ids, truth, given = arrays["ids"], arrays["labels"], arrays["interactive_score"]
        scored = arrays["split"] == "eval"
        rows = np.flatnonzero(scored | (given > 0))
        np.savez(tmp_path / "some.npz", images=arrays["images"][rows], ids=ids[rows])
    QTable({"file": ids, "score": given})[given > 0].write(tmp_path / "labels.ecsv")
    ranking = radiosift.rank(tmp_path / "some.npz", labels=tmp_path / "labels.ecsv")
    rows = rows[ranking.rows]
    for name, used, least in (("unusual", scored, 0.8), ("score", scored & (given < 0), 0.85)):
        assert roc_auc_score(truth[rows][used[rows]] >= 4, ranking.table[name][used[rows]]) > least


@pytest.mark.parametrize("style", [".1f", ".2e", "03d"])
def test_ids_saved_as_floats_name_their_sources(style, small_result, tmp_path):
    small_result.write(tmp_path, products="catalogue")
    (tmp_path / "labels.csv").write_text(f"id,score\n{2:{style}},5\n{1:{style}},1\n")
    labels, notes = read_labels(tmp_path / "labels.csv", Collection.open(tmp_path))
    assert (labels[0].rows.tolist(), notes) == ([1, 0], [])
