"""Tables that users bring: catalogues, truth and positions."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.io.registry import IORegistryError
from astropy.table import QTable

from radiosift.errors import InputError


def read_table(path: Path, columns: Iterable[str] = ()) -> QTable:
    """Read any table that astropy knows by its suffix, and insist on some columns."""
    try:
        table = QTable.read(path)
    except (OSError, ValueError, IORegistryError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(
            f"{path} cannot be read as a table ({cause}). Give an ECSV, CSV, FITS or VOTable file."
        ) from None
    missing = [name for name in columns if name not in table.colnames]
    if missing:
        raise InputError(f"{path} has no column {missing[0]!r}. It needs {', '.join(columns)}.")
    return table


def find_column(table: QTable, *names: str) -> str | None:
    """The table's own spelling of the first of some lower-case names that it has."""
    spellings = {name.strip().lower(): name for name in table.colnames}
    return next((spellings[name] for name in names if name in spellings), None)


def column(table: QTable, name: str, unit: u.UnitBase | None = None) -> np.ndarray:
    """A column as floats, in `unit` if it has a unit of its own, with NaN where it is masked."""
    values = table[name]
    try:
        values = values.astype(float)
        if hasattr(values, "filled"):
            values = values.filled(np.nan)
        return values.to_value(unit) if isinstance(values, u.Quantity) else np.asarray(values)
    except ValueError as error:
        raise InputError(f"Column {name!r} cannot be read as numbers ({error}).") from None
