"""The columns that `--at` adds to a catalogue."""

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.core.quality import LIMIT_SIGMA, Quality
from radiosift.io.tables.reading import column
from radiosift.io.tables.targets import ForcedBeside, TargetTable
from radiosift.products.carried import carry_columns
from radiosift.products.columns import masked_if_unknown

# They would describe the highest peak of the noise, at which the limit was taken.
_NEED_REDSHIFT = (
    *("frequency", "redshift", "velocity", "distance", "mass_hi", "mass_hi_err"),
    *("snr", "flux", "flux_hz", "flux_mask", "sum"),
)
_FROM_ANOTHER_RUN = ("id", "flux", "flux_err")


def with_targets(catalogue: QTable, targets: TargetTable | None) -> QTable:
    """Add each row's target, its separation and its columns, and a limit where nothing was seen."""
    if targets is None:
        return catalogue
    table = catalogue.copy(copy_data=False)
    table.add_column(targets.labels, name="target", index=1)
    table["target"].info.description = "Name, id or row number in the table of positions"
    flux, error = (column(table, name) for name in ("flux", "flux_err"))
    limited = table["flags"] & Quality.UPPER_LIMIT > 0
    limit = np.where(limited, np.maximum(flux, 0) + LIMIT_SIGMA * error, np.nan)
    forced = np.asarray(table["flags"] & Quality.FORCED > 0)
    for name, values, description in (
        ("flux_limit", limit * table["flux"].unit, "Three-sigma upper limit on the flux"),
        ("separation", _separations(table, targets, forced), "From the target, on the sky"),
        ("target_row", targets.rows + 1, "Row in the table of positions, from 1"),
    ):
        table[name] = masked_if_unknown(values)
        table[name].info.description = description
    if targets.forced is not None and not targets.held:
        _add_forced(table, targets.forced, forced)
    if (unplaced := forced & np.isnan(targets.xyz[:, 2])).any():
        for name in set(_NEED_REDSHIFT) & set(table.colnames):
            _blank(table, name, unplaced)
    table.meta = table.meta | {"time": targets.time}
    given = targets.table
    if targets.held:
        given = given[[name for name in _FROM_ANOTHER_RUN if name in given.colnames]]
    carry_columns(given, table, "target_")
    return table


def _add_forced(table: QTable, beside: ForcedBeside, forced: np.ndarray) -> None:
    own = np.array([column(table, name) for name in ("flux", "flux_err")])
    flux, error = np.where(forced, own, beside.fluxes * own[1]) * table["flux"].unit
    for name, values, description in (
        (
            "flux_forced",
            flux,
            "Flux density with the target's shape: a point, unless it has a size",
        ),
        ("flux_forced_err", error, "One-sigma error of flux_forced"),
        ("shape_fits", beside.suits, "Whether that shape can stand for what was found there"),
    ):
        table[name] = masked_if_unknown(values)
        table[name].info.description = description


def _separations(table: QTable, targets: TargetTable, forced: np.ndarray) -> u.Quantity:
    steps = np.column_stack([column(table, "x"), column(table, "y")]) - targets.xyz[:, :2]
    steps[forced] = 0
    degrees = np.linalg.norm(targets.north_east @ steps[..., None], axis=(1, 2))
    return np.round(3600 * degrees, 6) * u.arcsec


def _blank(table: QTable, name: str, rows: np.ndarray) -> None:
    unit, description = table[name].info.unit, table[name].info.description
    values = np.where(rows, np.nan, column(table, name))
    table[name] = masked_if_unknown(values if unit is None else values * unit)
    table[name].info.description = description
