"""Write ECSV and CSV. astropy's own writers take longer over a catalogue than the search for it."""

import csv
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import yaml
from astropy.table import QTable

_ROWS_AT_ONCE = 10_000
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def plain_values(column: Any) -> np.ndarray:
    """A table's column without its unit, and with NaN where it is masked."""
    values = np.array(getattr(column, "unmasked", column), subok=False)
    missing = np.asarray(getattr(column, "mask", False))
    if missing.any():
        return np.where(missing, "" if values.dtype.kind == "U" else np.nan, values)
    return values


def write_csv(catalogue: QTable, path: Path) -> None:
    """Names, then rows, in the catalogue's units. A masked value is an empty cell."""
    columns = [map(_cell, plain_values(each).tolist()) for each in catalogue.itercols()]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([catalogue.colnames, *zip(*columns, strict=True)])


def _cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        # A spreadsheet would run it as a formula.
        return f"'{value}"
    return "" if value != value else value


def write_ecsv(table: QTable, path: Path) -> None:
    """Every value reads back exactly. Any but plain columns and metadata are left to astropy."""
    columns = [plain_values(each) for each in table.itercols()]
    plain = all(
        each.ndim == 1 and each.dtype == column.dtype and each.dtype.kind in "iufU"
        for each, column in zip(columns, table.itercols(), strict=True)
    )
    header = _header(table) if plain else None
    if header is None:
        table.write(path, format="ascii.ecsv")
        return
    with path.open("wb") as file:
        file.write(header.encode())
        for start in range(0, len(table), _ROWS_AT_ONCE):
            part = (each[start : start + _ROWS_AT_ONCE] for each in columns)
            blocks: list[list[bytes]] = []
            for dtype, alike in groupby(part, lambda values: values.dtype):
                group = list(alike)
                blocks += map(_texts, group) if dtype.kind == "U" else [_numbers(group)]
            file.write(b"\n".join(map(b" ".join, zip(*blocks, strict=True))) + b"\n")


def _header(table: QTable) -> str | None:
    described = [
        {
            "name": name,
            "unit": column.info.unit and str(column.info.unit),
            "datatype": "string" if column.dtype.kind == "U" else column.dtype.name,
            "description": column.info.description,
        }
        for name, column in table.columns.items()
    ]
    content = {
        "datatype": [{key: value for key, value in each.items() if value} for each in described],
        "meta": dict(table.meta),
        "schema": "astropy-2.0",
    }
    try:
        text = yaml.dump(
            content, None, _DUMPER, default_flow_style=None, sort_keys=False, width=999
        )
    except (yaml.YAMLError, UnicodeError):
        return None
    lines = "".join(f"# {line}\n" for line in ("%ECSV 1.0", "---", *text.splitlines()))
    names = (name if name.isidentifier() else _quoted(name) for name in table.colnames)
    return lines + " ".join(names) + "\n"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _texts(values: np.ndarray) -> list[bytes]:
    return [_quoted(text).encode(errors="replace") for text in values.tolist()]


def _numbers(columns: list[np.ndarray]) -> list[bytes]:
    """The cells of each row, for columns of one type."""
    rows = np.array(columns, columns[0].dtype.newbyteorder("=")).T.copy()
    if np.isinf(rows).any():
        # JSON has no infinity.
        text = str(rows.tolist()).replace(" ", "").replace("nan", "null").encode()
    else:
        text = orjson.dumps(rows, option=orjson.OPT_SERIALIZE_NUMPY)
    return text[2:-2].replace(b"null", b'""').replace(b",", b" ").split(b"] [")
