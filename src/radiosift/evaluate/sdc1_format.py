"""Tables in the format of SKA Science Data Challenge 1.

`size` says what `b_maj` and `b_min` are: 1 the largest angular size, 2 a Gaussian's FWHM, and 3 the
radius of an exponential disc. `class` is 1 or 2 for steep- or flat-spectrum active galaxies and 3
for star-forming ones. The angle runs from west through south, so it is 90 degrees less ours.
"""

import numpy as np
from astropy import units as u
from astropy.table import QTable, Table

from radiosift.evaluate.entries import complete_rows
from radiosift.evaluate.image_scoring import LOBED
from radiosift.io.tables.reading import column, find_column, require_columns

# In the order that the official scorer demands.
COLUMNS = {
    "id": None,
    "ra_core": u.deg,
    "dec_core": u.deg,
    "ra_cent": u.deg,
    "dec_cent": u.deg,
    "flux": u.Jy,
    "core_frac": None,
    "b_maj": u.arcsec,
    "b_min": u.arcsec,
    "pa": u.deg,
    "size": None,
    "class": None,
}
LARGEST_SIZE, GAUSSIAN, EXPONENTIAL = 1, 2, 3
STEEP, FLAT, STAR_FORMING = 1, 2, 3

_OURS = {"ra": u.deg, "dec": u.deg, "flux": u.Jy, "major": u.arcsec, "minor": u.arcsec, "pa": u.deg}
# An exponential's half-light radius over its FWHM by second moments.
_DISC_RADIUS_PER_FWHM = 0.411


def to_challenge(table: Table, name: str = "The table") -> Table:
    """A radiosift catalogue, a simulator's truth or a challenge table, as plain challenge columns.

    Rows with blanks or negative values are left out, as the official scorer does, and counted in
    `meta["notes"]`. `name` is for error messages.
    """
    if find_column(table, "ra_core") is None:
        values = _from_ours(require_columns(table, _OURS, name))
    else:
        table = require_columns(table, COLUMNS, name)
        values = {key: column(table, key, unit) for key, unit in COLUMNS.items()}
    for key in ("flux", "core_frac", "b_min", "b_maj"):
        values[key] = np.where(values[key] < 0, np.nan, values[key])
    values["size"] = np.where(np.isin(values["size"], (1, 2, 3)), values["size"], np.nan)
    return complete_rows(values, name, integers=("id", "size", "class"))


def _from_ours(table: QTable) -> dict[str, np.ndarray]:
    """Nearly all of a deep field is star-forming galaxies, and one band cannot tell the rest."""
    ra, dec, flux, major, minor, pa = (column(table, key, unit) for key, unit in _OURS.items())
    ones = np.ones(len(table))
    ids = column(table, "id") if "id" in table.colnames else np.cumsum(ones)
    parts = ids, ra, dec, ra, dec, flux, 0 * ones, major, minor, 90 - np.nan_to_num(pa) % 180
    values = dict(zip(COLUMNS, (*parts, GAUSSIAN * ones, STAR_FORMING * ones), strict=True))
    if "core_fraction" in table.colnames:
        return values | _true_shapes(table, major, minor)
    return values | {"b_maj": np.nan_to_num(major), "b_min": np.nan_to_num(minor)}


def _true_shapes(truth: QTable, major: np.ndarray, minor: np.ndarray) -> dict[str, np.ndarray]:
    """A mock's sources, described as the challenge describes its own."""
    lobed, disc = np.isin(truth["kind"], LOBED), truth["exponential"]
    point = major == 0
    scale = np.where(disc, _DISC_RADIUS_PER_FWHM, 1)
    # The score divides by sizes, so the challenge has none of zero.
    tiny = truth.meta["pixel_arcsec"] / 100
    return {
        "core_frac": np.where(point, 0.75, truth["core_fraction"]),
        "b_maj": np.where(
            lobed, column(truth, "extent", u.arcsec), np.maximum(major * scale, tiny)
        ),
        "b_min": np.maximum(minor * scale, tiny),
        "size": np.select([lobed, disc], [LARGEST_SIZE, EXPONENTIAL], GAUSSIAN),
        "class": np.select([lobed, point], [STEEP, FLAT], STAR_FORMING),
    }
