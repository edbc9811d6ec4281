"""The whole job: describe the sources, score them, and sort them."""

from pathlib import Path

import numpy as np
from astropy.table import MaskedColumn, QTable
from threadpoolctl import threadpool_limits

from radiosift.core.threads import thread_count
from radiosift.errors import InputError
from radiosift.morphology.cutouts import Inputs, PathLike, are_paths, as_paths
from radiosift.ranking.collection import Collection
from radiosift.ranking.features import Progress, describe, describe_once
from radiosift.ranking.labels import Labels, Names, read_labels
from radiosift.ranking.learning import MOST_EXAMPLES, REVIEW_SCALE, learn
from radiosift.ranking.outliers import UNGROUPED, find_groups
from radiosift.ranking.result import Ranking
from radiosift.ranking.space import Space
from radiosift.version import __version__

FORMAT_VERSION = 1

# So many cut-outs take long enough to describe that their folder keeps the result.
_WORTH_KEEPING = 10_000
_MEANINGS = {
    "unusual": "The share of sources that are less unusual",
    "labels": "The score that your labels lead one to expect",
    "like": "Similarity to the example, from 0 to 1",
}


def rank(
    inputs: Inputs,
    *,
    like: PathLike | int | None = None,
    labels: PathLike | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Ranking:
    """Order sources, with those most worth a look first.

    Parameters
    ----------
    inputs : path, paths, or astropy objects as for `classify`
        A results folder, an image and its catalogue, or cut-outs: files, folders or .npz stacks.
    like : str, int or path, optional
        Order by similarity to this source: a catalogue's `id` or `name`, or any cut-out.
    labels : path, optional
        Order by expected score, learned from a table of `file` (or `id`) and `score`, or from the
        verdicts of `radiosift review`. The labelled sources need not be among the inputs.
    threads : int, optional
        All available cores by default.
    progress : callable, optional
        Called with a stage's name, its finished sources and its total.
    """
    if like is not None and labels is not None:
        raise InputError("Give --like or --labels, not both.")
    threads, collection = thread_count(threads), Collection.open(inputs)
    examples, notes = read_labels(labels, collection) if labels is not None else ([], [])
    if like is not None:
        examples = [_example(str(like), collection)]
    if folder := _cache_folder(collection, inputs):
        features = describe_once(collection, folder, threads, progress)
    else:
        features = describe(collection, threads, progress)
    notes += features.notes
    # Examples from elsewhere follow the collection's own rows.
    parts, rows, scores = [features.values], [], []
    for each in examples:
        is_own = each.collection is collection
        rows += (each.rows + (0 if is_own else sum(map(len, parts)))).tolist()
        scores += each.scores.tolist()
        if not is_own:
            parts.append((described := describe(each.collection, threads)).values)
            notes += [f"An example was left out. {each}" for each in described.failures[:1]]
    with threadpool_limits(threads):
        space = Space(np.concatenate(parts))
        if examples and not space.usable[rows].any():
            raise InputError(
                f"{labels or like} gives only blank or unreadable sources. Give others."
            )
        if labels is not None:
            scale = (min(scores), max(scores)) if len(set(scores)) > 1 else REVIEW_SCALE
            by, score = "labels", learn(space, np.array(rows), np.array(scores), scale).expected
        else:
            by, score = ("like", space.similarity(*rows)) if rows else ("unusual", space.unusual)
        if len(rows) > MOST_EXAMPLES:
            notes.append(f"Learned from the last {MOST_EXAMPLES} of the {len(rows)} labels.")
        return _ranking(collection, space, score, by, notes)


def _cache_folder(collection: Collection, inputs: Inputs) -> Path | None:
    if not are_paths(inputs):
        return None
    first, *others = as_paths(inputs)
    if len(collection) >= _WORTH_KEEPING and first.is_dir() and not others:
        return first
    return collection.cutouts.folder


def _example(name: str, collection: Collection) -> Labels:
    found = Names(collection).find(name, Path())
    if found is None:
        raise InputError(f"There is no source {name!r}. Give --like an id, a name or a cut-out.")
    if isinstance(found, Path):
        collection, found = Collection.of_files([found]), 0
    return Labels(collection, np.array([found]), np.ones(1))


def _ranking(
    collection: Collection, space: Space, score: np.ndarray, by: str, notes: list[str]
) -> Ranking:
    count = len(collection)
    usable, points, outliers = space.usable[:count], space.points[:count], space.outliers
    groups, centrality = np.full(count, UNGROUPED), np.zeros(count)
    groups[usable] = find_groups(points[usable])
    for group in range(1, groups.max(initial=0) + 1):
        members = points[groups == group]
        centrality[groups == group] = -np.linalg.norm(members - members.mean(axis=0), axis=1)
    table: QTable = collection.cutouts.identities()
    for name, values, meaning in (
        ("score", score, _MEANINGS[by]),
        ("unusual", space.unusual, _MEANINGS["unusual"]),
        ("structure", space.structure, "Resolved structure, in standard deviations"),
        ("isolation", outliers.isolation, "Isolation forest's score"),
        ("local_outlier", outliers.local_outlier, "Local outlier factor"),
        ("map_distance", outliers.map_distance, "To the nearest prototype of the map"),
        ("map_cell", outliers.cell, "That prototype, counted along the map's rows from 0"),
    ):
        rounded = values[:count].astype(float).round(6) if name != "map_cell" else values[:count]
        table[name] = MaskedColumn(rounded, mask=~usable, description=meaning)
    table["group"] = groups
    table["group"].description = f"HDBSCAN's group, largest first; {UNGROUPED} for none"
    table.meta = {
        "format_version": FORMAT_VERSION,
        "radiosift_version": __version__,
        "ranked_by": by,
        "map_side": outliers.map_side,
    }
    rows = np.argsort(np.where(usable, -score[:count], np.inf), kind="stable")
    return Ranking(
        table=table[rows],
        notes=notes,
        collection=collection,
        rows=rows,
        centrality=centrality[rows],
    )
