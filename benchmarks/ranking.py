"""How well `rank` and `review` find the interesting MeerKAT sources, from their pictures alone.

RADIOSIFT_DATA=... python benchmarks/ranking.py WORK [--cross-validate]

Choose methods with --cross-validate, which never reads the scores of the evaluation set.
"""

import argparse
from pathlib import Path

import numpy as np
from astropy.table import Table
from mocks import data_folder
from PIL import Image
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from radiosift.cli import main
from radiosift.ranking.collection import Collection
from radiosift.ranking.features import describe
from radiosift.ranking.learning import learn
from radiosift.ranking.space import Space
from radiosift.review.session import Session
from radiosift.review.verdict_store import VerdictStore

INTERESTING, VERDICTS, RUNS, FOLDS = 4, 100, 10, 10
LIKE_SIZE = 1.25
FIGURES = (
    "AUC",
    "AUC of size alone",
    "Gain over size",
    "AUC at like size",
    "AUC of size alone at like size",
)


def cross_validate(path: Path, given: np.ndarray) -> None:
    space, rows = Space(describe(Collection.open(path)).values), np.flatnonzero(given > 0)
    expected, folds = np.zeros(len(rows)), np.random.default_rng(0).permutation(len(rows)) % FOLDS
    for fold in range(FOLDS):
        taught, held = rows[folds != fold], folds == fold
        expected[held] = learn(space, taught, given[taught].astype(float)).expected[rows[held]]
    for name, found in (("No labels", space.unusual[rows]), ("Cross-validated", expected)):
        auc, rho = roc_auc_score(given[rows] >= INTERESTING, found), spearmanr(found, given[rows])
        print(f"{name}: AUC {auc:.3f}, rank correlation {rho.statistic:.3f}")


def ranked_scores(work: Path, name: str, count: int, *options: str) -> np.ndarray:
    """Run the command on the evaluation set, and give the scores by row of the data set."""
    out = work / f"{name}.ecsv"
    assert main(["rank", str(work / "evaluation"), "-o", str(out), *options]) == 0
    table, scores = Table.read(out), np.full(count, np.nan)
    scores[[int(Path(file).stem) for file in table["file"]]] = table["score"]
    return scores


def matched_auc(interesting: np.ndarray, scores: np.ndarray, sizes: np.ndarray) -> float:
    """Give the share of pairs of like size in which the interesting source has the higher score."""
    ratios = sizes[interesting, None] / sizes[~interesting]
    gaps = scores[interesting, None] - scores[~interesting]
    return float(np.mean(np.sign(gaps[np.abs(np.log(ratios)) < np.log(LIKE_SIZE)]) + 1) / 2)


def report(name: str, interesting: np.ndarray, scores: np.ndarray, sizes: np.ndarray) -> None:
    """Size alone is scored on the same draws, so that the luck of a draw cancels in the gain."""

    def figures(rows: np.ndarray) -> list[float]:
        ours, by_size = (roc_auc_score(interesting[rows], each[rows]) for each in (scores, sizes))
        matched = (
            matched_auc(interesting[rows], each[rows], sizes[rows]) for each in (scores, sizes)
        )
        return [ours, by_size, ours - by_size, *matched]

    draws = np.random.default_rng(0).integers(len(scores), size=(300, len(scores)))
    values, errors = figures(np.arange(len(scores))), np.std(list(map(figures, draws)), axis=0)
    ours, by_size = (interesting[np.argsort(-each)[:VERDICTS]].sum() for each in (scores, sizes))
    print(
        f"{name}, on {len(scores)}: the top {VERDICTS} hold {ours} of {interesting.sum()}, "
        f"and the largest {VERDICTS} hold {by_size}"
    )
    for title, value, error in zip(FIGURES, values, errors, strict=True):
        print(f"  {title}: {value:.3f} +- {error:.3f}")


def simulate_reviews(work: Path, truth: np.ndarray) -> list[int]:
    """Runs differ in the order of the files, and in their first source, which is drawn blindly."""
    whole, found = Collection.open(work / "evaluation"), []
    values = describe(whole).values
    for run in range(RUNS):
        order = np.random.default_rng(run).permutation(len(whole))
        collection, folder = whole.only(order), work / f"review_{run}"
        folder.mkdir()
        session, row = (
            Session(collection, Space(values[order]), VerdictStore(folder, collection)),
            0,
        )
        for _ in range(VERDICTS):
            score = int(truth[int(Path(collection.cutouts.names[row]).stem)])
            session.judge(row, {"score": max(score, 1)}, {"score": 0})
            (row,) = session.upcoming("teaching", 1, patience_s=None)
        found.append(
            sum(each.score >= INTERESTING for each in session.verdict_store.by_row.values())
        )
        session.close()
    return found


def evaluate(work: Path, data: dict[str, np.ndarray]) -> None:
    scored, given = data["split"] == "eval", data["interactive_score"]
    for folder, rows in (("evaluation", scored), ("taught", given > 0)):
        (work / folder).mkdir(parents=True)
        for row in np.flatnonzero(rows):
            Image.fromarray(data["images"][row]).save(work / folder / f"{row:04}.png")
    files = [f"taught/{row:04}.png" for row in np.flatnonzero(given > 0)]
    Table({"file": files, "score": given[given > 0]}).write(work / "labels.csv")
    interesting, unseen = data["labels"] >= INTERESTING, scored & (given <= 0)
    blind = ranked_scores(work, "unusual", len(given))
    taught = ranked_scores(work, "learned", len(given), "--labels", str(work / "labels.csv"))
    sizes = data["size_pixels"].astype(float)
    report("No labels", interesting[scored], blind[scored], sizes[scored])
    report("400 labels", interesting[unseen], taught[unseen], sizes[unseen])
    found = simulate_reviews(work, data["labels"])
    print(f"{VERDICTS} verdicts find {np.mean(found):.1f} of {interesting.sum()}: {found}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--cross-validate", action="store_true")
    options, source = parser.parse_args(), data_folder() / "morphology" / "mgcls_protege.npz"
    with np.load(source) as arrays:
        if options.cross_validate:
            cross_validate(source, arrays["interactive_score"])
        else:
            evaluate(options.work, dict(arrays))
