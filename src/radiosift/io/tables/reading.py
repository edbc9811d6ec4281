"""Tables that users bring: catalogues, truth and positions."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np
from astropy import units as u
from astropy.table import QTable, Table
from astropy.utils.data import get_readable_fileobj

from radiosift.errors import InputError
from radiosift.io.tables.cells import BLANKS, is_number, plain
from radiosift.io.tables.ds9 import is_regions, parse_regions
from radiosift.io.tables.headings import parse_unit, split_heading
from radiosift.io.tables.text import parse_text

# Text is parsed in memory, at some thirty times its size.
LARGEST_TEXT_BYTES = 50_000_000
# Our own catalogues are ECSV. This is room for 1.8 million sources.
LARGEST_ECSV_BYTES = 500_000_000

# Catalogues pack by 2 to 20 times.
_MOST_COMPRESSION, _SMALL_BYTES, _LARGEST_UNPACKED = 50, 4_000_000, 1_000_000_000

_OTHER_SUFFIXES = (".html", ".htm", ".tex", ".hdf5", ".h5", ".parquet")
# What spreadsheets save, where no byte-order mark says otherwise.
_ENCODINGS = ["utf-8", "windows-1252"]
_VO_FRAMES = {"eq_FK4": "FK4", "eq_FK5": "FK5", "FK4": "FK4", "FK5": "FK5", "ICRS": "ICRS"}


def read_table(path: Path, columns: Iterable[str] = ()) -> QTable:
    """Read a table, whatever its suffix, and insist on some columns, as `require_columns` does."""
    try:
        with warnings.catch_warnings():
            # Readers warn of departures from their standards that do not change the values.
            warnings.simplefilter("ignore")
            table = _read(path)
    except OSError as error:
        raise InputError(
            f"{path} cannot be read as a table ({error.strerror or error}). "
            "Give a CSV, ECSV, FITS, VOTable or DS9 region file."
        ) from None
    # astropy's readers raise many kinds of error on a damaged file.
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read as a table: {cause}") from None
    return require_columns(table, columns, str(path))


def _read(path: Path) -> QTable:
    if path.suffix.lower() in _OTHER_SUFFIXES:
        return QTable.read(path)
    # An open file, so that no name is ever taken for an address.
    with path.open("rb") as raw, get_readable_fileobj(raw, encoding="binary") as file:
        _check_unpacked_size(file, path.stat().st_size)
        start = file.read(2000)
        file.seek(0)
        if start.startswith(b"SIMPLE  ="):
            return QTable.read(file, format="fits", character_as_bytes=False)
        if b"<VOTABLE" in start:
            return _read_votable(file)
        limit = LARGEST_ECSV_BYTES if start.startswith(b"# %ECSV") else LARGEST_TEXT_BYTES
        content = file.read(limit + 1)
    if len(content) > limit:
        raise ValueError(f"text is limited to {limit / 1e6:g} MB. Save it as FITS.")
    text = _decoded(content).replace("\r\n", "\n").replace("\r", "\n")
    if text.lstrip().startswith("# %ECSV"):
        return _read_ecsv(text.strip().split("\n"))
    return parse_regions(text) if is_regions(text) else parse_text(text)


def _check_unpacked_size(file: IO[bytes], packed_bytes: int) -> None:
    """Seeking unpacks a piece at a time, so it costs no memory."""
    most = max(packed_bytes, min(_MOST_COMPRESSION * packed_bytes, _LARGEST_UNPACKED), _SMALL_BYTES)
    file.seek(most)
    if file.read(1):
        raise ValueError(
            f"it unpacks to over {most / 1e6:.0f} MB, from {packed_bytes:,} bytes. Unpack it first."
        )
    file.seek(0)


def _decoded(content: bytes) -> str:
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or ""
    if "\0" in text:
        raise ValueError("it is not UTF-8 text. Save it as CSV UTF-8, FITS or a VOTable.")
    return text


def _read_ecsv(lines: list[str]) -> QTable:
    """astropy writes a first cell such as #1 bare, and would read its row as a comment."""
    names = next((at for at, line in enumerate(lines) if not line.startswith("#")), len(lines))
    first_type = re.search(r"datatype: (\w+)", "\n".join(lines[:names]))
    if first_type and first_type[1] == "string":
        cell = re.compile(r"^#\d[^,]*" if "# delimiter: ','" in lines[:names] else r"^#\d\S*")
        lines[names:] = [cell.sub(r'"\g<0>"', line) for line in lines[names:]]
    return QTable.read(lines, format="ascii.ecsv")


def _read_votable(file: object) -> QTable:
    from astropy.io.votable import parse

    document = parse(file, verify="ignore")
    table = QTable(document.get_first_table().to_table(use_names_over_ids=True))
    systems = list(document.iter_coosys())
    if len(systems) == 1 and systems[0].system in _VO_FRAMES:
        table.meta["frame"] = _VO_FRAMES[systems[0].system]
        table.meta["equinox"] = systems[0].equinox
    return table


def require_columns(table: Table, columns: Iterable[str], name: str) -> QTable:
    """The table, with these columns under exactly these names. `name` is for messages."""
    table, columns = QTable(table, copy=False), list(columns)
    for wanted in columns:
        found = find_column(table, wanted)
        if found is None:
            raise InputError(f"{name} has no column {wanted!r}. It needs {', '.join(columns)}.")
        if found != wanted:
            unit = column_unit(table, found)
            table[found] = column(table, found) if unit is None else column(table, found) * unit
            table.rename_column(found, wanted)
    return table


def find_column(table: QTable, *names: str) -> str | None:
    """The table's own heading for the first of some names that it has.

    Case, punctuation and a unit in the heading make no difference.
    """
    for name in names:
        if name in table.colnames:
            return name
        wanted = split_heading(name)[0]
        for heading in table.colnames:
            if split_heading(heading)[0] == wanted:
                return heading
    return None


def column_unit(table: QTable, name: str) -> u.UnitBase | None:
    """The unit that a column has, or that its heading gives."""
    values = table[name]
    unit = getattr(values, "unit", None)
    if unit is None or unit == u.dimensionless_unscaled:
        return parse_unit((values.info.meta or {}).get("unit") or split_heading(name)[1])
    if isinstance(unit, u.UnrecognizedUnit) or unit in (u.hour, u.day):
        return parse_unit(str(unit))
    return unit


def column(table: QTable, name: str, unit: u.UnitBase | None = None) -> np.ndarray:
    """A column as floats, in `unit` if it has a unit of its own, with NaN where it is blank."""
    values = table[name]
    if values.ndim != 1:
        raise InputError(f"Column {name!r} has several values in each row. Give it one.")
    if values.dtype.kind in "USO":
        numbers = np.array([_number(cell, name) for cell in text_cells(table, name)], float)
    else:
        values = values.value if isinstance(values, u.Quantity) else values
        values = values.astype(float)
        numbers = np.asarray(values.filled(np.nan) if hasattr(values, "filled") else values)
    if unit is None or (own := column_unit(table, name)) is None:
        return numbers
    if not own.is_equivalent(unit):
        raise InputError(f"Column {name!r} is in '{own}', which cannot be converted to {unit}.")
    return own.to(unit, numbers)


def filled(values: np.ndarray, name: str) -> np.ndarray:
    """A row with no position must not pass for one that lies outside the cube."""
    if not np.isfinite(values).all():
        row = np.argmin(np.isfinite(values)) + 1
        raise ValueError(f"column {name!r} has no value in row {row}. Fill it or drop the row.")
    return values


def text_cells(table: QTable, name: str) -> list[str]:
    """A column as text, empty where it is masked."""
    return [
        "" if cell is None else cell.decode(errors="replace") if type(cell) is bytes else str(cell)
        for cell in table[name].tolist()
    ]


def plain_id(cell: str) -> str:
    """Undo what pandas and spreadsheets make of a whole number, such as 1.0 or 1e+00."""
    is_float = re.fullmatch(r"\d+(\.\d*|(\.\d*)?[eE]\+?\d\d?)", cell.strip())
    return str(int(float(cell))) if is_float and float(cell).is_integer() else cell


def _number(cell: str, name: str) -> float:
    try:
        return np.nan if plain(cell).lower() in BLANKS else float(plain(cell))
    except ValueError:
        cure = "Use a decimal point and no separators" if is_number(cell) else "Correct it"
        raise InputError(
            f"Column {name!r} cannot be read as numbers: it holds {cell[:40]!r}. {cure}."
        ) from None
