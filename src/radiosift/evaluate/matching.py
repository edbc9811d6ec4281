"""Which catalogue row is which true source."""

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.core.neighbours import near_pairs
from radiosift.core.spectral_axis import C_KMS
from radiosift.io.tables.reading import column


def places(table: QTable, axes: str = "xyz") -> np.ndarray:
    """Shape (row, axis)."""
    return np.column_stack([column(table, axis) for axis in axes])


def one_to_one(rows: int, row: np.ndarray, source: np.ndarray, mismatch: np.ndarray) -> np.ndarray:
    """For each of `rows` rows in turn, the likest source that is still free, or -1.

    The other arguments list the pairs that may match.
    """
    matched, taken, order = [-1] * rows, set(), np.lexsort((mismatch, row))
    for one, other in zip(row[order].tolist(), source[order].tolist(), strict=True):
        if matched[one] < 0 and other not in taken:
            matched[one] = other
            taken.add(other)
    return np.array(matched, int)


def match(xyz: np.ndarray, truth: QTable) -> np.ndarray:
    """For each position in a cube, shape (n, 3) and best first, its row in `truth`, or -1.

    A match lies within hypot(1.2 beams, the galaxy's radius) on the sky and W20 / 2 + 3 channels.
    Each galaxy is matched once: a second row on it is false.
    """
    centres = places(truth)
    radius_pix = column(truth, "diameter", u.arcsec) / 2 / truth.meta["pixel_arcsec"]
    reach_pix = np.hypot(1.2 * truth.meta["beam_pix"], radius_pix)
    reach_channels = column(truth, "w20", u.km / u.s) / _channel_widths_kms(truth) / 2 + 3
    galaxy, row = _near(centres[:, :2], reach_pix, xyz[:, :2])
    dx, dy, dz = (xyz[row] - centres[galaxy]).T
    sky, spectral = np.hypot(dx, dy) / reach_pix[galaxy], np.abs(dz) / reach_channels[galaxy]
    inside = spectral <= 1
    return one_to_one(len(xyz), row[inside], galaxy[inside], np.hypot(sky, spectral)[inside])


def match_sources(
    xy: np.ndarray, flux_jy: np.ndarray, truth: QTable
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of an image, best first: its source, and the one of which it is a fragment.

    Either is -1 if there is none. A row may match within hypot(1 beam, 0.6 of the source's
    extent) of its core, and takes the free source that is likest in place and flux. Only
    extended sources have fragments.
    """
    beam = truth.meta["beam_pix"]
    extent = column(truth, "extent", u.arcsec) / truth.meta["pixel_arcsec"]
    reach = np.hypot(beam, 0.6 * extent)
    cores = np.column_stack([column(truth, "x_core"), column(truth, "y_core")])
    source, row = _near(cores, reach, xy)
    offset = np.hypot(*(xy[row] - places(truth, "xy")[source]).T)
    ratio = flux_jy[row] / column(truth, "flux", u.Jy)[source]
    mismatch = np.hypot(offset / reach[source], np.log(np.where(ratio > 0, ratio, 1)) / 3)
    matched = one_to_one(len(xy), row, source, mismatch)

    spare = np.flatnonzero((matched[row] < 0) & (extent[source] > beam))
    spare = spare[np.argsort(mismatch[spare], kind="stable")]
    fragments, likest = np.unique(row[spare], return_index=True)
    parents = np.full(len(xy), -1)
    parents[fragments] = source[spare[likest]]
    return matched, parents


def depth(is_true: np.ndarray, purity: float = 0.95) -> int:
    """The true rows in the longest leading part of a list that is `purity` true."""
    found = np.cumsum(is_true)
    pure = found >= purity * np.arange(1, len(found) + 1) - 1e-9
    return int(found[pure].max(initial=0))


def _near(centres: np.ndarray, reach: np.ndarray, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`near_pairs`, where a place may be blank."""
    sources, rows = (
        np.flatnonzero(np.isfinite(each).all(axis=1))
        for each in (np.column_stack([centres, reach]), xy)
    )
    source, row = near_pairs(centres[sources], reach[sources], xy[rows])
    return sources[source], rows[row]


def _channel_widths_kms(truth: QTable) -> np.ndarray:
    """A real cube's channels, into which galaxies are injected, need not be even in frequency."""
    if "channel_kms" in truth.colnames:
        return column(truth, "channel_kms")
    return C_KMS * abs(truth.meta["channel_hz"]) / column(truth, "frequency", u.Hz)
