"""Tables that users bring: catalogues, truth and positions."""

from collections.abc import Iterable
from pathlib import Path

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
