"""ECSV files. astropy writes the header; it would take ten times as long over the rows."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from astropy.table import Column, QTable, Table

from radiosift.products.tables import plain_values

SHORT_DIGITS = 12
"""Numbers with no more digits than this are written much faster than others."""

_ROWS_AT_ONCE = 10_000


def write_ecsv(table: QTable, path: Path) -> None:
    """Every value reads back exactly."""
    columns = [plain_values(each) for each in table.itercols()]
    if not all(each.ndim == 1 and each.dtype.kind in "biufU" for each in columns):
        table.write(path)
        return
    empty = [
        Column(
            np.empty(0, column.dtype),
            name=name,
            unit=column.info.unit,
            description=column.info.description,
        )
        for name, column in table.columns.items()
    ]
    header = io.StringIO(newline="")
    Table(empty, meta=table.meta, copy=False).write(header, format="ascii.ecsv")
    # A file name need not be valid Unicode.
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.write(header.getvalue())
        for start in range(0, len(table), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            cells = (
                _cells(values[part], whole.dtype.kind in "iu")
                for values, whole in zip(columns, empty, strict=True)
            )
            file.write("\n".join(map(" ".join, zip(*cells, strict=True))) + "\n")


def rounded(values: np.ndarray, digits: int) -> np.ndarray:
    """The floats nearest to these numbers at so many significant digits."""
    with np.errstate(divide="ignore", invalid="ignore"):
        decimals = digits - 1 - np.floor(np.log10(np.abs(values)))
    # Only these powers of ten are exact, and only whole numbers need the negative ones.
    scale = 10 ** np.fmin(np.fmax(decimals, 0), 22)
    return np.rint(values * scale) / scale


def _cells(values: np.ndarray, whole: bool) -> Iterable[str]:
    if values.dtype.kind == "U":
        texts = values.tolist()
        if '"' in "".join(texts):
            texts = [text.replace('"', '""') for text in texts]
        return map('"%s"'.__mod__, texts)
    if values.dtype.kind != "f":
        return map(str, values.tolist())
    known = values[np.isfinite(values)].astype(float)
    short = np.all((rounded(known, SHORT_DIGITS) == known) & (np.abs(known) < 10**SHORT_DIGITS))
    style = "%.0f " if whole else f"%.{SHORT_DIGITS}g " if short else "%r "
    return (style * len(values) % tuple(values.tolist())).replace("nan", '""').split()
