"""Write ECSV and CSV, a slice of rows at a time, so that a long table takes little memory."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, QTable, Table

_ROWS_AT_ONCE = 5000
_ECSV_HEADER = re.compile(r"(?:#.*\n)+.*\n")


def plain_values(column: Any) -> np.ndarray:
    """A table's column without its unit, and with NaN or empty text where it is masked."""
    values, missing = _values_and_mask(column)
    if missing.any():
        return np.where(missing, "" if values.dtype.kind == "U" else np.nan, values)
    return values


def write_csv(table: QTable, path: Path) -> None:
    """Names, then rows, in the table's units. A masked value is an empty cell."""
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(table.colnames)
        for part in _slices(table):
            columns = [map(_csv_cell, _cells(*_values_and_mask(each))) for each in part.itercols()]
            writer.writerows(zip(*columns, strict=True))


def write_ecsv(table: QTable, path: Path) -> None:
    """Write a table whose values read back exactly. NaN is written as a masked value."""
    write_ecsv_parts([table], path)


def write_ecsv_parts(tables: Iterable[QTable], path: Path) -> None:
    """Write one or more tables that have the same columns as one."""
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        for number, part in enumerate(part for table in tables for part in _slices(table)):
            columns = {name: _plain_column(each) for name, each in part.columns.items()}
            Table(columns, meta=part.meta).write(text := io.StringIO(), format="ascii.ecsv")
            rows = _ECSV_HEADER.sub("", text.getvalue(), count=1)
            if number == 0:
                file.write(text.getvalue().removesuffix(rows))
            # astropy leaves a first cell such as #1 bare, and would read its row as a comment.
            file.write(re.sub(r"(?m)^#\S*", r'"\g<0>"', rows))


def _slices(table: QTable) -> Iterator[QTable]:
    for start in range(0, max(len(table), 1), _ROWS_AT_ONCE):
        yield table[start : start + _ROWS_AT_ONCE]


def _plain_column(column: Any) -> Any:
    """Turn a Quantity into a column with a unit, which any reader of ECSV understands."""
    if not issubclass(type(column), np.ndarray) or column.ndim != 1:
        return column
    values, missing = _values_and_mask(column)
    if values.dtype.kind == "f":
        missing = missing | np.isnan(values)
    return MaskedColumn(
        values, mask=missing, unit=column.info.unit, description=column.info.description
    )


def _values_and_mask(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """Text from a FITS table may be bytes, and from a VOTable objects. Both become strings."""
    values = np.array(getattr(column, "unmasked", column), subok=False)
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "replace")
    if values.dtype.kind == "O":
        values = np.array(list(map(str, values)), str)
    return values, np.asarray(getattr(column, "mask", False))


def _cells(values: np.ndarray, missing: np.ndarray) -> list[Any]:
    """None where a value is missing."""
    return list((np.where(missing, np.array(None), values) if missing.any() else values).tolist())


def _csv_cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        # A spreadsheet would run it as a formula.
        return f"'{value}"
    return None if value != value else value
