"""Cut-outs with what is known of them: classes, positions, numbers and other bands."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import QTable

from radiosift.errors import InputError
from radiosift.io.formats.cutout_files import stack_columns
from radiosift.io.tables.reading import column, find_column, plain_id, read_table, text_cells
from radiosift.io.tables.verdicts import REJECT, is_verdicts, parse_verdicts, table_path
from radiosift.morphology.cutouts import (
    Cutouts,
    from_files,
    is_table,
    joined,
    open_cutouts,
    split_stack,
)
from radiosift.morphology.pictures import standard_picture

CLASS = "class"
FIELD = "searched_field"
"""The column that names the image or results folder whose catalogue has a source."""
Columns = dict[str, np.ndarray]
"""Text, one cell for each cut-out, and empty where nothing is known."""

_CLASS_NAMES = (CLASS, "label", "labels", "morphology")


@dataclass(frozen=True)
class Sample:
    """`bands` list the same sources in the same order. The first gives their names."""

    bands: list[Cutouts]
    columns: Columns

    def __len__(self) -> int:
        return len(self.bands[0])

    @property
    def classes(self) -> np.ndarray:
        return self.columns.get(CLASS, np.full(len(self), ""))

    def pictures(self, rows: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Standard pictures, shape (n, band, y, x), and each source's doubts."""
        made = [[standard_picture(band.read(row)) for band in self.bands] for row in rows]
        pixels = np.array([[each.pixels for each in source] for source in made])
        flags = np.array([[each.flags for each in source] for source in made], np.int16)
        return pixels, np.bitwise_or.reduce(flags, axis=1)

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """Shape (n, len(names)), with NaN for an empty cell."""
        values = np.empty((len(self), len(names)))
        for place, name in enumerate(names):
            if name.lower() not in self.columns:
                raise InputError(f"The sources have no column {name!r}. Give a table that has it.")
            cells = self.columns[name.lower()]
            try:
                values[:, place] = np.where(cells == "", "nan", cells).astype(float)
            except ValueError:
                raise InputError(f"Column {name!r} must hold numbers only. Correct it.") from None
        return np.where(np.isfinite(values), values, np.nan)


def open_sample(
    inputs: Sequence[Path],
    table: Path | None = None,
    bands: Sequence[Path] = (),
    with_columns: bool = True,
) -> Sample:
    """Columns come from a catalogue, an .npz file's arrays, the names of subfolders and `table`.

    A table with a column `file` may also be the only input.
    """
    columns: Columns = {}
    if len(inputs) == 1 and is_table(inputs[0]):
        table, cutouts = table or inputs[0], _listed_files(inputs[0])
    elif not with_columns:
        cutouts = open_cutouts(inputs)
    elif len(inputs) < 2 or (len(inputs) == 2 and any(map(is_table, inputs))):
        cutouts = open_cutouts(inputs)
        columns = _own_columns(inputs[0], cutouts)
    else:
        parts = [open_cutouts(path) for path in inputs]
        cutouts, each = joined(parts), list(map(_own_columns, inputs, parts))
        columns = {
            name: np.concatenate(
                [
                    own.get(name, np.full(len(part), ""))
                    for own, part in zip(each, parts, strict=True)
                ]
            )
            for name in set().union(*each)
        }
    if table is not None and with_columns:
        columns |= _matched_columns(table_path(table), cutouts)
    others = [open_cutouts(path) for path in bands]
    for path, other in zip(bands, others, strict=True):
        if len(other) != len(cutouts):
            raise InputError(
                f"{path} has {len(other)} cut-outs, not {len(cutouts)}. "
                "Each band must list the same sources in the same order."
            )
    return Sample([cutouts, *others], columns)


def _listed_files(path: Path) -> Cutouts:
    table = read_table(path)
    if not (heading := find_column(table, "file")):
        raise InputError(f"{path} has no column 'file'. If it is a catalogue, name its image too.")
    return from_files([str(path.parent / name) for name in text_cells(table, heading) if name])


def _own_columns(path: Path, cutouts: Cutouts) -> Columns:
    if cutouts.catalogue is not None:
        return _text_columns(cutouts.catalogue) | {FIELD: np.full(len(cutouts), path.name)}
    if stack := split_stack(path):
        return _stack_columns(stack[0], len(cutouts))
    if not path.is_dir():
        return {}
    places = [Path(name).relative_to(path).parts for name in cutouts.names]
    return {CLASS: np.array([parts[0] if len(parts) > 1 else "" for parts in places])}


def _stack_columns(path: Path, count: int) -> Columns:
    arrays = stack_columns(path)
    names, labels = arrays.pop("class_names", None), arrays.get("labels")
    if labels is not None and labels.dtype.kind in "iu":
        if names is not None and labels.max(initial=-1) >= len(names):
            raise InputError(f"{path} has a label {labels.max()} that class_names lacks. Add it.")
        named = labels if names is None else names[np.maximum(labels, 0)]
        arrays["labels"] = np.where(labels < 0, "", named.astype(str))
    return _with_class(
        {name.lower(): each.astype(str) for name, each in arrays.items() if len(each) == count}
    )


def _text_columns(table: QTable) -> Columns:
    return _with_class(
        {
            name.lower(): _cells(table, name)
            for name, values in table.columns.items()
            if isinstance(values, np.ndarray) and values.ndim == 1
        }
    )


def _cells(table: QTable, name: str) -> np.ndarray:
    if table[name].dtype.kind == "f":
        return column(table, name).astype(str)
    return np.array(text_cells(table, name), str)


def _with_class(columns: Columns) -> Columns:
    name = next((name for name in _CLASS_NAMES if name in columns), None)
    return columns | {CLASS: np.char.strip(columns[name])} if name else columns


def _matched_columns(path: Path, cutouts: Cutouts) -> Columns:
    table = read_table(path)
    columns = _text_columns(table)
    if is_verdicts(table):
        columns = {
            CLASS: np.where(columns["verdict"] == REJECT, "", columns[CLASS]),
            "file": columns["file"],
        }
    if is_verdicts(table) and cutouts.image is not None:
        from radiosift.io.tables.verdict_places import match_verdicts

        places = match_verdicts(parse_verdicts(table, path), cutouts.catalogue, cutouts.image)
    else:
        places = _places(path, columns, cutouts)
    found = places[places >= 0]
    if not len(found):
        raise InputError(f"No row of {path} is of these sources. Check its `file` or `id` column.")
    if len(set(found.tolist())) < len(found):
        twice = cutouts.names[Counter(found.tolist()).most_common(1)[0][0]]
        raise InputError(f"{path} lists {twice} more than once. Keep one row.")
    matched = {name: np.full(len(cutouts), "", cells.dtype) for name, cells in columns.items()}
    for name, cells in columns.items():
        matched[name][found] = cells[places >= 0]
    return matched


def _places(path: Path, columns: Columns, cutouts: Cutouts) -> np.ndarray:
    """For each row its cut-out, or -1: by a path from the table, by name or by bare file name."""
    keys = ("file", "id", "name") if cutouts.catalogue is None else ("id", "name")
    key = next((key for key in keys if key in columns), None)
    if key is None:
        raise InputError(f"{path} must say which source each row is of. Add a column {keys[0]!r}.")
    names, cells = cutouts.names, columns[key].tolist()
    if cutouts.catalogue is not None:
        names = _text_columns(cutouts.catalogue).get(key, np.array(names)).tolist()
    known = {name: index for index, name in enumerate(names)}
    if key != "file":
        known = {plain_id(name): index for name, index in known.items()} | known
        return np.array([known.get(cell, known.get(plain_id(cell), -1)) for cell in cells], int)
    counts = Counter(Path(name).name for name in names)
    known |= {Path(name).name: at for at, name in enumerate(names) if counts[Path(name).name] == 1}
    whole = {Path(name).resolve(): index for index, name in enumerate(names)}
    return np.array(
        [whole.get((path.parent / cell).resolve(), known.get(cell, -1)) for cell in cells], int
    )
