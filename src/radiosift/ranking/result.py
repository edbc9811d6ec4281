"""A ranking, and its files."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import QTable
from PIL import Image

from radiosift.errors import InputError
from radiosift.io.destination import check_free, staged
from radiosift.io.results import CATALOGUE_FILE, VERDICTS_FILE
from radiosift.io.tables.writing import write_csv, write_ecsv
from radiosift.ranking.collection import Collection
from radiosift.ranking.outliers import UNGROUPED
from radiosift.ranking.sheets import Cell, contact_sheet

PICTURES = ("top", "map", "groups")

_COLUMNS, _TOP_ROWS, _MOST_GROUPS = 10, 5, 12
_TITLES = {
    "unusual": "The most unusual sources",
    "labels": "The sources that your labels favour",
    "like": "The most similar sources",
}


def output_files(table: Path) -> list[Path]:
    if table.suffix.lower() not in (".ecsv", ".csv"):
        raise InputError(f"{table} must end in .ecsv or .csv. Choose another name.")
    if table.name in (VERDICTS_FILE, CATALOGUE_FILE):
        raise InputError(f"A ranking must not take the place of {table}. Choose another name.")
    return [table, *(table.with_suffix(f".{name}.png") for name in PICTURES)]


@dataclass(frozen=True, kw_only=True, repr=False)
class Ranking:
    """What `radiosift.rank` returns.

    Attributes
    ----------
    table : QTable
        One row for each source, with the highest `score` first.
    notes : list of str
        What was left out, and why.
    collection : Collection
        The sources' pixels, for the pictures.
    rows : ndarray
        For each row of the table, the source's place in the input.
    centrality : ndarray
        For each row of the table, how like the middle of its group it is.
    """

    table: QTable
    notes: list[str]
    collection: Collection
    rows: np.ndarray
    centrality: np.ndarray

    def __repr__(self) -> str:
        return f"<Ranking: {len(self.table)} sources, by {self.table.meta['ranked_by']}>"

    def write(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write the table, and its three pictures beside it. Returns their paths.

        Parameters
        ----------
        path : path
            The table, which ends in .ecsv or .csv.
        overwrite : bool
            Replace an earlier ranking.
        """
        files = output_files(Path(path))
        check_free(files, overwrite)
        with ExitStack() as stack:
            table, *pictures = (stack.enter_context(staged(f, overwrite)) for f in files)
            (write_csv if files[0].suffix.lower() == ".csv" else write_ecsv)(self.table, table)
            sheets = self.top_picture, self.map_picture, self.groups_picture
            for draw, partial in zip(sheets, pictures, strict=True):
                draw().save(partial, "PNG", compress_level=3)
        return files

    def top_picture(self) -> Image.Image:
        """The first 50 sources."""
        scores = self.table["score"][: _COLUMNS * _TOP_ROWS].filled(np.nan)
        cells: list[Cell] = [
            (self.rows[place], f"{place + 1}.  score {score:.3f}")
            for place, score in enumerate(scores)
        ]
        title = _TITLES[self.table.meta["ranked_by"]]
        return contact_sheet(self.collection, title, _in_rows(cells, _COLUMNS))

    def map_picture(self) -> Image.Image:
        """Each prototype of the self-organising map, shown by the source that is nearest to it."""
        side, cells = self.table.meta["map_side"], self.table["map_cell"].filled(-1)
        distance = self.table["map_distance"].filled(np.inf)
        shown: list[Cell] = [
            (self.rows[members[np.argmin(distance[members])]], f"cell {cell}: {len(members):,}")
            if len(members := np.flatnonzero(cells == cell))
            else None
            for cell in range(side**2)
        ]
        title = "The map's prototypes, and how many sources each stands for"
        return contact_sheet(self.collection, title, _in_rows(shown, side))

    def groups_picture(self) -> Image.Image:
        """The most typical members of the largest groups."""
        groups, rows = np.asarray(self.table["group"]), []
        for group in range(1, min(groups.max(initial=0), _MOST_GROUPS) + 1):
            members = np.flatnonzero(groups == group)
            typical = members[np.argsort(-self.centrality[members])[:_COLUMNS]]
            cells: list[Cell] = [(self.rows[place], f"rank {place + 1:,}") for place in typical]
            rows.append((f"Group {group}: {len(members):,} sources", cells))
        title = (
            f"Groups of similar sources: {groups.max(initial=0)}. "
            f"Sources in none: {np.sum(groups == UNGROUPED):,}"
        )
        return contact_sheet(self.collection, title, rows)


def _in_rows(cells: list[Cell], columns: int) -> list[tuple[str, list[Cell]]]:
    return [("", cells[at : at + columns]) for at in range(0, len(cells), columns)]
