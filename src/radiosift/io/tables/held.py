"""The sources of another run, as a table of targets whose places and shapes are held fixed."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.core.cube import Cube
from radiosift.core.labels import Labels
from radiosift.core.quality import Quality
from radiosift.core.spectral_axis import C_KMS
from radiosift.errors import InputError
from radiosift.io.masks import read_own_mask
from radiosift.io.results import (
    CATALOGUE_FILE,
    CATALOGUE_FORMAT,
    COMPONENTS_FILE,
    MASK_FILE,
    check_format,
)
from radiosift.io.tables.outlines import Outlines
from radiosift.io.tables.reading import column, read_table

HELD = "held_components"
"""The key in such a table's metadata of its sources' Gaussians, which are None for a cube."""

OUTLINES = "held_outlines"
"""The key of its mask, if it has sources that need one. The value is None if none was stored."""

MaskReader = Callable[[], tuple[Labels, Cube] | None]

_FAINT_SIGMA, _MOST_LOOSE = 5.0, 0.25


def held_table(catalogue: QTable, components: QTable | None, mask: MaskReader, name: str) -> QTable:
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
    summed = np.zeros(0) if components is None else _held_by_masks(catalogue, components)
    if len(summed) and (read := mask()):
        labels, grid = read
        ids = np.intersect1d(labels.ids, summed)
        table.meta[OUTLINES] = Outlines(labels, ids, grid.sky if grid.has_sky else None, grid.beam)
    elif len(summed):
        table.meta[OUTLINES] = None
    return table


def from_pixels(catalogue: QTable) -> np.ndarray:
    """Say which sources were summed, since Gaussians describe them poorly."""
    if "flags" not in catalogue.colnames:
        return np.zeros(len(catalogue), bool)
    return np.nan_to_num(column(catalogue, "flags")).astype(int) & Quality.FROM_PIXELS > 0


def _held_by_masks(catalogue: QTable, components: QTable) -> np.ndarray:
    """Give the ids of the sources that were summed, and whose masks hold nearly all their flux.

    A mask has only the middle of a faint Gaussian that was fitted beside the sum.
    """
    summed = from_pixels(catalogue)
    ids = column(catalogue, "id")[summed]
    if not len(ids) or not {"peak", "rms", "flux"} <= set(components.colnames):
        return ids
    faint = np.abs(column(components, "peak")) < _FAINT_SIGMA * column(components, "rms")
    faint &= ~from_pixels(components)
    owners, flux = column(components, "source")[faint], np.abs(column(components, "flux")[faint])
    known, place = np.unique(np.append(ids, owners), return_inverse=True)
    loose = np.bincount(place[len(ids) :], flux, len(known))[place[: len(ids)]]
    return np.asarray(ids[~(loose > _MOST_LOOSE * np.abs(column(catalogue, "flux")[summed]))])


def mask_in(folder: Path) -> MaskReader:
    """Make a function that reads a results folder's mask, if it has one."""
    return lambda: read_own_mask(folder / MASK_FILE) if (folder / MASK_FILE).is_file() else None


def read_held(folder: Path) -> QTable:
    """Read a results folder's sources. The input of that run is not needed."""
    if not (folder / CATALOGUE_FILE).is_file():
        raise InputError(
            f"{folder} is a folder with no {CATALOGUE_FILE}. Give --at a table, or the results of "
            "a search that had catalogue among its --products."
        )
    catalogue = read_table(folder / CATALOGUE_FILE, ["id"])
    check_format(catalogue.meta, CATALOGUE_FORMAT, folder)
    path = folder / COMPONENTS_FILE
    components = read_table(path, ["source", "flux"]) if path.is_file() else None
    return held_table(catalogue, components, mask_in(folder), str(folder))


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
