"""The score of SKA Science Data Challenge 2, by the rules of its scorer, `ska-sdc` 2.0.0.

A matched row earns up to one point, an equal part for each of seven parameters, and rows on one
galaxy share their points. Every other row costs a point.
"""

import numpy as np
from astropy.coordinates import SkyCoord, angular_separation
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table
from scipy.spatial import KDTree

from radiosift.core.spectral_axis import C_KMS, HI_HZ
from radiosift.evaluate.entries import ChallengeScore
from radiosift.evaluate.sdc2_format import to_challenge

BAND_HZ = (0.95e9, 1.15e9)
# A parameter earns its whole part up to this error, and tolerance / error of it beyond.
# Angles are in degrees; the others are fractions of the galaxy's own extent or value.
TOLERANCES = {
    "position": 0.3,
    "central_freq": 0.3,
    "flux": 0.1,
    "hi_size": 0.3,
    "pa": 10.0,
    "w20": 0.3,
    "i": 10.0,
}

_BEAM_ARCSEC = 7.0
_FIELD_CENTRE_DEG = (180.0, -30.0)
_COSMOLOGY = FlatLambdaCDM(H0=67.0, Om0=0.32)
_LARGEST_MISMATCH = 5.0
_OUT_OF_BAND = "No galaxy lies in the challenge's band, 950 to 1150 MHz, so all frequencies count."


def score(catalogue: Table, truth: Table) -> ChallengeScore:
    """Score a catalogue. Either table may be radiosift's or in the challenge's format.

    If the truth has no galaxy in the challenge's band, as for most mocks, the official scorer
    gives no score, and ours applies its rules at all frequencies.
    """
    rows, galaxies = to_challenge(catalogue, "The catalogue"), to_challenge(truth, "The truth")
    in_band = len(_within(galaxies, BAND_HZ)) > 0
    band = BAND_HZ if in_band else (0.0, np.inf)
    found, partners = _neighbours(_within(rows, band), _within(galaxies, band))
    # An exact value divides by a zero error, and earns its whole part.
    with np.errstate(divide="ignore", invalid="ignore"):
        errors, mismatch = _compare(found, partners)
        chosen, weight = _choose(np.asarray(found["id"]), np.asarray(partners["id"]), mismatch)
        accuracy = {key: np.minimum(1, TOLERANCES[key] / errors[key][chosen]) for key in TOLERANCES}
    notes = [] if in_band else [_OUT_OF_BAND]
    return ChallengeScore(2, len(rows), found[chosen], partners[chosen], accuracy, weight, notes)


def _within(table: Table, band_hz: tuple[float, float]) -> Table:
    return table[(table["central_freq"] > band_hz[0]) & (table["central_freq"] < band_hz[1])]


def _extents(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Size after the beam in arcsec, and line width in Hz.

    The scorer takes W20 for an optical velocity here, which narrows the line by 1 + z.
    """
    width_hz = table["w20"] / C_KMS * table["central_freq"] ** 2 / HI_HZ
    return np.asarray(np.hypot(table["hi_size"], _BEAM_ARCSEC)), np.asarray(width_hz)


def _distance_mpc(frequency_hz: np.ndarray) -> np.ndarray:
    return _COSMOLOGY.angular_diameter_distance(HI_HZ / np.asarray(frequency_hz) - 1).value


def _sky(table: Table) -> SkyCoord:
    return SkyCoord(np.asarray(table["ra"]), np.asarray(table["dec"]), unit="deg")


def _places_mpc(table: Table) -> np.ndarray:
    """Shape (row, 3): east and north of the challenge's field centre, and distance."""
    east, north = SkyCoord(*_FIELD_CENTRE_DEG, unit="deg").spherical_offsets_to(_sky(table))
    return (_distance_mpc(table["central_freq"]) * [east.rad, north.rad, np.ones(len(table))]).T


def _neighbours(rows: Table, galaxies: Table) -> tuple[Table, Table]:
    """Every pair of a row and a galaxy that lies, in space, within the row's own largest extent.

    That extent is megaparsecs, and may hold thousands of galaxies. A row can only match one that
    it lies on, so those pairs are found first.
    """
    if not len(rows) or not len(galaxies):
        return rows[:0], galaxies[:0]
    on_sky, centres = (_sky(each).cartesian.xyz.value.T for each in (rows, galaxies))
    near = KDTree(on_sky).query_ball_point(centres, np.radians(_extents(galaxies)[0] / 3600))
    galaxy = np.repeat(np.arange(len(galaxies)), [len(each) for each in near])
    row = np.concatenate(near).astype(int)

    places = _places_mpc(rows)
    size_arcsec, width_hz = _extents(rows)
    depth = places[:, 2] - _distance_mpc(rows["central_freq"] + np.maximum(width_hz, 0))
    reach = np.maximum(np.abs(places[:, 2]) * np.radians(size_arcsec / 3600), depth)
    inside = np.linalg.norm(places[row] - _places_mpc(galaxies)[galaxy], axis=1) <= reach[row]
    return rows[row[inside]], galaxies[galaxy[inside]]


def _compare(found: Table, true: Table) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each pair's errors, as `TOLERANCES` measures them, and the mismatch that ranks pairs.

    The mismatch is NaN where the row lies outside the galaxy's extents.
    """
    miss = {name: np.abs(np.asarray(found[name] - true[name])) for name in found.colnames}
    angles = (
        np.radians(np.asarray(each[name])) for each in (found, true) for name in ("ra", "dec")
    )
    offset_arcsec = 3600 * np.degrees(angular_separation(*angles))
    size_arcsec, width_hz = _extents(true)
    errors = {
        "position": offset_arcsec / np.hypot(np.asarray(true["hi_size"]), 2 * _BEAM_ARCSEC),
        "central_freq": miss["central_freq"] / width_hz,
        "flux": miss["line_flux_integral"] / np.asarray(true["line_flux_integral"]),
        "hi_size": miss["hi_size"] / np.asarray(true["hi_size"]),
        "pa": np.abs((miss["pa"] + 180) % 360 - 180),
        "w20": miss["w20"] / np.asarray(true["w20"]),
        "i": miss["i"],
    }
    place = np.array([offset_arcsec / size_arcsec, errors["central_freq"]])
    terms = [*place, errors["flux"], miss["hi_size"] / size_arcsec, errors["w20"]]
    return errors, np.where((place < 1).all(axis=0), np.linalg.norm(terms, axis=0), np.nan)


def _choose(
    row_id: np.ndarray, galaxy_id: np.ndarray, mismatch: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that are matches, and their weights. Each row claims its likest galaxy."""
    order = np.argsort(mismatch, kind="stable")
    order = order[~np.isnan(mismatch[order])]
    claims = order[np.unique(row_id[order], return_index=True)[1]]
    # A claim that is too unlike its galaxy is false, yet still dilutes the others.
    _, galaxy, claimants = np.unique(galaxy_id[claims], return_inverse=True, return_counts=True)
    accepted = mismatch[claims] < _LARGEST_MISMATCH
    return claims[accepted], 1 / claimants[galaxy[accepted]]
