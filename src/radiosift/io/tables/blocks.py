"""Read long text a block of rows at a time, with NumPy's parser wherever the rows are regular.

The general parsers take thirty times a text's size in memory, and microseconds for each cell. They
read only the first block, which settles the columns, and any block that has comments or gaps.
"""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import numpy as np
from astropy.table import Column, MaskedColumn

_BLOCK_BYTES = 2**22
_LONGEST_LINE_BYTES = 2**24
# A lone quote, as in 12", never closes.
_MOST_LINES_IN_A_CELL = 1000
_STARTS_WITH_HASH = re.compile(r"\n[ \t]*#")


def read_block(file: IO[bytes], size: int) -> bytes:
    """Read `size` bytes and on to the end of a row, whose quoted cells may hold line breaks."""
    pieces = [file.read(size)]
    quotes = pieces[0].count(b'"')
    for _ in range(_MOST_LINES_IN_A_CELL):
        pieces.append(file.readline(_LONGEST_LINE_BYTES))
        if len(pieces[-1]) == _LONGEST_LINE_BYTES:
            raise ValueError(
                f"a line is over {_LONGEST_LINE_BYTES >> 20} MB long. Save it as FITS."
            )
        quotes += pieces[-1].count(b'"')
        if quotes % 2 == 0:
            break
    return b"".join(pieces)


def read_blocks(file: IO[bytes]) -> Iterator[bytes]:
    while block := read_block(file, _BLOCK_BYTES):
        yield block


def regular_cells(text: str, delimiter: str, count: int) -> np.ndarray | None:
    """Split a block into strings, shape (row, count); None unless all its lines are such rows."""
    if _STARTS_WITH_HASH.search(f"\n{text}") or text.count('"') % 2 or not text.strip():
        return None
    # The general parsers take a quote after a delimiter and a space to open a cell.
    if delimiter != " " and f'{delimiter} "' in text:
        return None
    with suppress(ValueError):
        cells = np.loadtxt(
            io.StringIO(text), object, None, delimiter.strip(" ") or None, quotechar='"', ndmin=2
        )
        return cells if cells.shape[1] == count else None
    return None


def converted(cells: np.ndarray, dtype: np.dtype) -> Column:
    """Turn strings into a column in which empty cells are masked. Raises ValueError on others."""
    blank = cells == ""
    if dtype.kind == "U":
        values = cells.astype(str)
    elif dtype.kind == "b":
        values = (cells == "True") | (cells == "1")
        if not np.all(values | blank | (cells == "False") | (cells == "0")):
            raise ValueError("a column of truth values holds something else.")
    else:
        values = (np.where(blank, "0", cells) if blank.any() else cells).astype(dtype)
    return MaskedColumn(values, mask=blank) if blank.any() else Column(values, copy=False)
