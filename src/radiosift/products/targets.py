"""The columns that `--at` adds to a catalogue."""

import numpy as np
from astropy.table import QTable

from radiosift.core.quality import LIMIT_SIGMA, Quality
from radiosift.io.tables.reading import column
from radiosift.io.tables.targets import TargetTable
from radiosift.products.columns import masked_if_unknown


def with_targets(catalogue: QTable, targets: TargetTable | None) -> QTable:
    """The catalogue with each row's target, and a flux limit where nothing was seen."""
    if targets is None:
        return catalogue
    table = catalogue.copy(copy_data=False)
    table.add_column(targets.labels, name="target", index=1)
    table["target"].info.description = "Name, id or row number in the table of positions"
    flux, error = (column(table, name) for name in ("flux", "flux_err"))
    limited = table["flags"] & Quality.UPPER_LIMIT > 0
    limit = np.where(limited, np.maximum(flux, 0) + LIMIT_SIGMA * error, np.nan)
    table["flux_limit"] = masked_if_unknown(limit * table["flux"].unit)
    table["flux_limit"].info.description = "Three-sigma upper limit on a point source's flux"
    return table
