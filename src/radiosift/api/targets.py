"""What `at` may be, besides a path or a table."""

from typing import TYPE_CHECKING, TypeAlias

from radiosift.io.formats.memory import is_from
from radiosift.io.tables.held import held_table
from radiosift.io.tables.targets import TableLike, coordinate_table
from radiosift.products.findings import Findings

if TYPE_CHECKING:
    from astropy.coordinates import SkyCoord

Targets: TypeAlias = "TableLike | SkyCoord | Findings"


def as_table(at: Targets) -> TableLike:
    """Turn coordinates, or the result of a search, into a table. Leave anything else as it is."""
    if isinstance(at, Findings):
        return held_table(at.catalogue, at.component_table, "the Result")
    return coordinate_table(at) if is_from(at, "astropy.coordinates.sky_coordinate") else at
