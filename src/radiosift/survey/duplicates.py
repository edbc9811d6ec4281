"""Which rows of overlapping fields are one source, and which of them to keep."""

from dataclasses import dataclass

import numpy as np

from radiosift.core.gaussians import determinants, squared_distance
from radiosift.core.neighbours import best_of_each, chained
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.survey.sphere import (
    bearing_of_north,
    ellipses,
    make_tree,
    offsets_arcsec,
    pairs_within,
)

# Two halves of a source lie up to 2.5 of their joint sigma apart, and a lobe with a tenth of a
# double's flux lies 3 sigma from its centre.
_REACH_SIGMA = 3.2
# A field whose noise or beam is smaller by this factor is clearly deeper, or sharper.
_CLEARLY = 1.3
_LISTED_SNR = 6.0
_MOST_OF_THE_FLUX = 0.8


@dataclass(frozen=True, kw_only=True)
class Sightings:
    """The rows of all fields. Angles are in arcsec, and sizes are FWHM without the beam.

    Attributes
    ----------
    field : ndarray
        The number of each row's field.
    line_kms, half_width_kms : ndarray
        Where the line is, on any common scale, and how far it reaches. Both are zero in images.
    noise : ndarray
        Per beam, and in cubes for a channel of 1 km/s.
    sky_margin, band_margin_kms : ndarray
        How far the row's centre is from the nearest edge of its field, and of its band.
    sign : ndarray
        Of the flux; zero for a forced measurement, whose sign may be that of the noise.
    """

    field: np.ndarray
    places: np.ndarray
    error: np.ndarray
    major: np.ndarray
    minor: np.ndarray
    angle_rad: np.ndarray
    beam: np.ndarray
    line_kms: np.ndarray
    half_width_kms: np.ndarray
    flux: np.ndarray
    snr: np.ndarray
    sign: np.ndarray
    noise: np.ndarray
    is_cut: np.ndarray
    sky_margin: np.ndarray
    band_margin_kms: np.ndarray


def choose_rows(rows: Sightings) -> tuple[np.ndarray, np.ndarray]:
    """Give the rows to keep, and for each the number of fields that list its source."""
    count, fields = len(rows.field), rows.field.max(initial=0) + 1
    a, b = _links(rows)
    rank = _ranks(rows, a, b)
    a, b = np.r_[a, b], np.r_[b, a]
    others = np.bincount(np.unique(a * fields + rows.field[b]) // fields, minlength=count)
    # The best row is kept, and those that it is linked to are dropped; and so on down the ranks.
    kept, undecided = np.zeros(count, bool), np.ones(count, bool)
    while undecided.any():
        best = undecided.copy()
        best[a[undecided[b] & (rank[b] < rank[a])]] = False
        kept |= best
        undecided[best] = undecided[b[best[a]]] = False
    return np.flatnonzero(kept), 1 + others[kept]


def _links(rows: Sightings) -> tuple[np.ndarray, np.ndarray]:
    """Link each row to the likest row that it overlaps in each other field."""
    reach = np.hypot(_REACH_SIGMA * np.hypot(rows.major / FWHM_PER_SIGMA, rows.error), rows.beam)
    found = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for a, b in pairs_within(rows.places, np.sqrt(2) * reach, make_tree(rows.places)):
        # Each pair is found by the row that reaches further.
        once = (reach[a] > reach[b]) | ((reach[a] == reach[b]) & (a < b))
        apart_kms = np.abs(rows.line_kms[a] - rows.line_kms[b])
        near = once & (rows.field[a] != rows.field[b]) & (rows.sign[a] * rows.sign[b] >= 0)
        near &= apart_kms <= rows.half_width_kms[a] + rows.half_width_kms[b]
        found.append(_overlapping(rows, a[near], b[near]))
    a, b, cost = map(np.concatenate, zip(*found, strict=True))
    a, b = np.r_[a, b], np.r_[b, a]
    best = best_of_each(a * len(reach) + rows.field[b], np.r_[cost, cost])
    a, b = a[best], b[best]
    # A point that only the deeper field can see is no piece of the other field's neighbour.
    is_mutual = np.isin(a * len(reach) + b, b * len(reach) + a)
    is_deeper = _CLEARLY * rows.noise[a] < rows.noise[b]
    is_unseen = is_deeper & (rows.snr[a] * rows.noise[a] < _LISTED_SNR * rows.noise[b])
    is_own = ~is_mutual & is_unseen & (rows.major[a] < rows.beam[a]) & ~rows.is_cut[a]
    return a[~is_own], b[~is_own]


def _overlapping(
    rows: Sightings, a: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the pairs that overlap, with the Bhattacharyya distance between their emission."""
    offsets = offsets_arcsec(rows.places[a], rows.places[b])
    turn = bearing_of_north(rows.places[a], rows.places[b])
    beam = np.maximum(rows.beam[a], rows.beam[b])
    blur = (beam**2 / 2 / _REACH_SIGMA**2 + (rows.error[a] ** 2 + rows.error[b] ** 2) / 2)[:, None]
    first, second = (
        ellipses(rows.major[row], rows.minor[row], rows.angle_rad[row] + angle) / FWHM_PER_SIGMA**2
        + blur[:, None] * np.eye(2)
        for row, angle in ((a, 0), (b, turn))
    )
    distance = squared_distance(offsets, first + second)
    sizes = determinants((first + second) / 2) / np.sqrt(determinants(first) * determinants(second))
    # The half widths are some two sigma, and their floor makes an image's term zero.
    wide, other = (np.maximum(rows.half_width_kms[row] / 2, 1e-6) ** 2 for row in (a, b))
    along = (rows.line_kms[a] - rows.line_kms[b]) ** 2 / (wide + other)
    sizes *= (wide + other) / 2 / np.sqrt(wide * other)
    near = distance < _REACH_SIGMA**2
    return a[near], b[near], ((distance + along) / 4 + np.log(sizes) / 2)[near]


def _ranks(rows: Sightings, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Order the rows by how well their field sees their group of linked rows.

    A view is all the rows that one field has in one group, so the pieces of a source stand or
    fall together.
    """
    group = chained(len(rows.field), a, b)
    view = np.unique(group * len(group) + rows.field, return_inverse=True)[1]

    def greatest(keys: np.ndarray, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        most = np.zeros(len(group))
        np.fmax.at(most, keys[among], values)
        return most[keys]

    a, b, every = np.r_[a, b], np.r_[b, a], np.arange(len(group))
    apart = np.hypot(*offsets_arcsec(rows.places[a], rows.places[b]).T)
    apart_kms = np.abs(rows.line_kms[a] - rows.line_kms[b])
    flux = np.bincount(view, np.abs(rows.flux))[view]
    pieces = np.bincount(view)[view]

    # What the other field sees may lie beyond this one's edge, or where it has no data.
    beyond = apart + rows.major[b] / 2 > rows.sky_margin[a]
    beyond |= apart_kms + rows.half_width_kms[b] / 2 > rows.band_margin_kms[a]
    is_larger = rows.major[b] > _CLEARLY * np.hypot(rows.major[a], rows.beam[a])
    is_larger |= rows.half_width_kms[b] > 2 * rows.half_width_kms[a]
    share = _MOST_OF_THE_FLUX - 2 * np.hypot(1 / rows.snr[a], 1 / rows.snr[b])
    lacks = (beyond | is_larger) & (flux[a] < share * flux[b])
    blends = (pieces[a] < pieces[b]) & (rows.beam[a] > _CLEARLY * rows.beam[b])

    is_cut = greatest(view, rows.is_cut, every)
    is_partial = np.maximum(is_cut, greatest(view, lacks, a))
    size = greatest(group, np.sqrt(rows.major * rows.minor), every)
    noise = greatest(view, rows.noise * np.hypot(1, size / rows.beam), every)
    keys = (every, -rows.snr, noise, greatest(view, blends, a), -is_partial * flux, is_partial)
    return np.argsort(np.lexsort(keys))
