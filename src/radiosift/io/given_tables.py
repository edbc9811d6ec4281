"""The astropy objects that may stand for a table."""

from typing import Any

from astropy.io import fits
from astropy.table import QTable

from radiosift.io.formats.memory import is_from
from radiosift.io.tables.targets import coordinate_table


def as_table(given: Any) -> Any:
    """Turn a table's HDU or a SkyCoord into a QTable. Leave anything else as it is."""
    if isinstance(given, fits.BinTableHDU | fits.TableHDU):
        return QTable.read(given, unit_parse_strict="silent")
    return coordinate_table(given) if is_from(given, "astropy.coordinates.sky_coord") else given
