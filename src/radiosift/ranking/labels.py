"""Read what a user has said of some sources: a table of scores, or verdicts."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.table import QTable

from radiosift.errors import InputError
from radiosift.io.results import is_results
from radiosift.io.tables.reading import column, find_column, plain_id, read_table, text_cells
from radiosift.io.tables.verdicts import Verdict, is_verdicts, parse_verdicts, table_path
from radiosift.morphology.cutouts import PathLike
from radiosift.ranking.collection import Collection, real_name


class Labels(NamedTuple):
    """Scores of some `rows` of a collection."""

    collection: Collection
    rows: np.ndarray
    scores: np.ndarray


class Names:
    """Finds a source by its file, the end of its path, or its catalogue's `id` or `name`."""

    def __init__(self, collection: Collection) -> None:
        self._names, self._files = collection.cutouts.names, collection.rows_by_file()
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(self._names):
            last = name.rpartition(os.sep)[2]
            stem = last.partition(".")[0]
            # A table's reader takes a stem such as 0042 for a number.
            number = str(int(stem)) if stem.isdecimal() else stem
            for short in {last, stem, number, last.rpartition(".")[0] or last}:
                self._rows[short].append(row)
        catalogue = collection.cutouts.catalogue
        if catalogue is not None and (heading := find_column(catalogue, "name")):
            for row, name in enumerate(text_cells(catalogue, heading)):
                self._rows[name] += [row] * (row not in self._rows[name])

    def find(self, name: str, home: Path) -> int | Path | None:
        """A row; or a cut-out that is not in the collection. Paths may be relative to `home`."""
        paths = [home / name, Path(name)]
        for path in paths:
            if (row := self._files.get(real_name(path))) is not None:
                return row
        # A file that exists is not its namesake in another folder.
        if file := next(filter(os.path.isfile, paths), None):
            return file
        rows = self._rows.get(name.rpartition(os.sep)[2]) or self._rows.get(plain_id(name), [])
        if len(rows) > 1:
            rows = [row for row in rows if self._names[row].endswith(os.sep + name)] or rows
        if len(rows) > 1:
            both = " and ".join(self._names[row] for row in rows[:2])
            raise InputError(f"{name!r} fits both {both}. Give more of its path.")
        return rows[0] if rows else None


def read_labels(path: PathLike, collection: Collection) -> tuple[list[Labels], list[str]]:
    """The labels of `collection`, then any of sources elsewhere; and notes for the user."""
    table = read_table(path := table_path(path))
    if is_verdicts(table):
        verdicts = [each for each in parse_verdicts(table, path) if each.interest]
        if not verdicts:
            raise InputError(f"{path} has no scores or rejections. Give some in `review`.")
        scores = np.array([each.interest for each in verdicts], float)
        if not any(each.file for each in verdicts):
            return _checked(_by_position(verdicts, scores, path, collection), len(scores), path)
        names = [each.file for each in verdicts]
    else:
        names, scores = _named_scores(table, path)
    found = list(map(Names(collection).find, names, [path.parent] * len(names)))
    here = [number for number, each in enumerate(found) if isinstance(each, int)]
    labels = [Labels(collection, np.array([found[n] for n in here], int), scores[here])]
    if files := {n: each for n, each in enumerate(found) if isinstance(each, Path)}:
        others = Collection.of_files(list(files.values()))
        labels.append(Labels(others, np.arange(len(files)), scores[list(files)]))
    return _checked(labels, len(scores), path)


def _named_scores(table: QTable, path: Path) -> tuple[list[str], np.ndarray]:
    key, value = find_column(table, "file", "id", "name"), find_column(table, "score")
    if not key or not value:
        raise InputError(
            f"{path} needs the columns file (or id) and score, and has {', '.join(table.colnames)}."
        )
    scores = column(table, value)
    given = np.flatnonzero(np.isfinite(scores))
    if len(set(scores[given].tolist())) < 2:
        raise InputError(f"{path} needs at least two different scores, higher for more interest.")
    return text_cells(table[given], key), scores[given]


def _by_position(
    verdicts: list[Verdict], scores: np.ndarray, path: Path, collection: Collection
) -> list[Labels]:
    """Verdicts on another field are found in the results folder that holds them."""
    rows = collection.rows_of(verdicts)
    labels = [Labels(collection, rows[rows >= 0], scores[rows >= 0])]
    own = collection.cutouts.folder
    if (rows < 0).any() and is_results(path.parent) and not (own and own.samefile(path.parent)):
        others = Collection.open(path.parent)
        if (others.cubelets is None) != (collection.cubelets is None):
            raise InputError(f"{path} and the input are not both of cubes, or both of images.")
        there = others.rows_of(verdicts)
        usable = (rows < 0) & (there >= 0)
        labels.append(Labels(others.only(there[usable]), np.arange(usable.sum()), scores[usable]))
    return labels


def _checked(labels: list[Labels], given: int, path: Path) -> tuple[list[Labels], list[str]]:
    used = sum(len(each.rows) for each in labels)
    if not used:
        raise InputError(f"No row of {path} names a source that can be found. Check its paths.")
    note = f"{given - used} of the {given} labels name no source that can be found."
    return labels, [note] * (used < given)
