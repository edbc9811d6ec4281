"""The sources of another run, as a table of targets whose places and shapes are held fixed."""

from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.core.quality import Quality
from radiosift.core.spectral_axis import C_KMS
from radiosift.errors import InputError
from radiosift.io.results import CATALOGUE_FILE, COMPONENTS_FILE, RUN_FILE
from radiosift.io.tables.reading import column, read_table

HELD = "held_components"
"""The key in such a table's metadata of its sources' Gaussians, which are None for a cube."""

_NEWEST_FORMAT = 1


def held_table(catalogue: QTable, components: QTable | None, name: str) -> QTable:
    """Mark a copy of a catalogue as one whose sources are held. `name` is for messages."""
    if {"major", "flags"} <= set(catalogue.colnames):
        found = np.nan_to_num(column(catalogue, "flags")).astype(int) & Quality.FORCED == 0
        if found.any() and np.isnan(column(catalogue, "major")[found]).all():
            raise InputError(
                f"The sources of {name} have no sizes to hold, since its input had no beam. "
                "Search that again with --beam, or give --at its catalogue for the places alone."
            )
    table = QTable(catalogue, copy=False)
    table.meta = dict(catalogue.meta) | {HELD: components}
    return table


def held_files(folder: Path) -> list[Path]:
    """List the files of a results folder that hold its sources, and the one that marks it."""
    names = RUN_FILE, CATALOGUE_FILE, COMPONENTS_FILE
    return [folder / name for name in names if (folder / name).is_file()]


def read_held(folder: Path) -> QTable:
    """Read a results folder's sources. The input of that run is not needed."""
    if not (folder / CATALOGUE_FILE).is_file():
        raise InputError(
            f"{folder} is a folder with no {CATALOGUE_FILE}. Give --at a table, or the results of "
            "a search that had catalogue among its --products."
        )
    catalogue = read_table(folder / CATALOGUE_FILE, ["id"])
    if catalogue.meta.get("format_version", _NEWEST_FORMAT) != _NEWEST_FORMAT:
        raise InputError(f"{folder} was written by a newer radiosift. Upgrade.")
    if not (folder / COMPONENTS_FILE).is_file():
        return held_table(catalogue, None, str(folder))
    components = read_table(folder / COMPONENTS_FILE, ["source", "flux"])
    return held_table(catalogue, components, str(folder))


def line_ranges_kms(catalogue: QTable) -> np.ndarray:
    """Give the rest-frame width about each row's centre that holds its mask; NaN if unknown."""
    if not {"z", "z_err", "z_min", "z_max", "redshift", "frequency"} <= set(catalogue.colnames):
        return np.full(len(catalogue), np.nan)
    z, z_err, first, last = (column(catalogue, name) for name in ("z", "z_err", "z_min", "z_max"))
    # A catalogue does not give its cube's channel width, but it gives errors in both units.
    channel_kms = np.full(len(catalogue), np.nan)
    for name, offset, unit in (("frequency", 0, u.Hz), ("redshift", 1, None)):
        scale = column(catalogue, name, unit) + offset
        own = column(catalogue, f"{name}_err", unit) / np.where(z_err > 0, z_err, np.nan)
        known = np.isfinite(scale + z)
        if known.any() and np.ptp(z[known]) > 1:
            own[np.isnan(own)] = np.ptp(scale[known]) / np.ptp(z[known])
        channel_kms = np.where(np.isnan(channel_kms), C_KMS * own / scale, channel_kms)
    return (2 * np.maximum(z - first, last - z) + 1) * channel_kms
