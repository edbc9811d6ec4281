"""What `at` may be, besides a path or a table."""

from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from radiosift.core.cube import Cube
from radiosift.core.labels import Labels
from radiosift.io import given_tables
from radiosift.io.tables.held import held_table, mask_in
from radiosift.io.tables.targets import TableLike
from radiosift.products.findings import Findings

if TYPE_CHECKING:
    from astropy.coordinates import SkyCoord

Targets: TypeAlias = "TableLike | SkyCoord | Findings"


def as_table(at: Targets) -> TableLike:
    """Turn coordinates, an HDU or a search's result into a table. Leave anything else as it is."""
    if isinstance(at, Findings):
        # A folder of the first release has no measurements, but only its files.
        files = getattr(at, "files", None)
        mask = mask_in(files.folder) if files else partial(_mask_of, at)
        return held_table(at.catalogue, at.component_table, mask, "the Result")
    return given_tables.as_table(at)


def _mask_of(findings: Findings) -> tuple[Labels, Cube]:
    from radiosift.continuum.in_mask import labels_of

    labels = labels_of(findings.sources, findings.cube.shape)
    labels.runs["label"] = findings.ids[labels.runs["label"] - 1]
    return labels, findings.cube
