"""What `at` may be, besides a path or a table."""

from typing import TYPE_CHECKING, TypeAlias

from radiosift.io import given_tables
from radiosift.io.tables.held import held_table
from radiosift.io.tables.targets import TableLike
from radiosift.products.findings import Findings

if TYPE_CHECKING:
    from astropy.coordinates import SkyCoord

Targets: TypeAlias = "TableLike | SkyCoord | Findings"


def as_table(at: Targets) -> TableLike:
    """Turn coordinates, an HDU or a search's result into a table. Leave anything else as it is."""
    if isinstance(at, Findings):
        return held_table(at.catalogue, at.component_table, "the Result")
    return given_tables.as_table(at)
