"""The score of SKA Science Data Challenge 1, by the rules of its scorer, `ska-sdc` 2.0.0."""

import numpy as np
from astropy.coordinates import angular_separation
from astropy.table import Table
from scipy.spatial import KDTree

from radiosift.errors import InputError
from radiosift.evaluate.entries import ChallengeScore
from radiosift.evaluate.sdc1_format import LARGEST_SIZE, to_challenge

# For each band in MHz, the western and northern edges of the area whose truth was given out.
TRAINING_AREAS_DEG = {
    560: (-0.6723, -29.4061),
    1400: (-0.2688, -29.7265),
    9200: (-0.04092, -29.9074),
}
# A parameter earns its whole part up to this error, and tolerance / error of it beyond.
TOLERANCES = {
    "position": 0.3,
    "flux": 0.1,
    "b_maj": 0.3,
    "b_min": 0.3,
    "pa": 10.0,
    "core_frac": 0.05,
}

_TRAINING_CORNER_DEG = (0.0, -29.94)
_BEAM_ARCSEC_MHZ = 350.0
# Indexed by `size`.
_FWHM_PER_SIZE = np.array([np.nan, 2.355 / 5, 1, np.sqrt(2)])
_MISMATCH_UNITS = np.array([[0.93], [0.36], [4.38]])
_LARGEST_MISMATCH = 5.0


def score(catalogue: Table, truth: Table, band_mhz: int = 560) -> ChallengeScore:
    """Score a catalogue. Either table may be radiosift's or in the challenge's format.

    The challenge leaves its training area out. If most of the truth lies there, only that area
    is scored instead, as with the official scorer's `train=True`.
    """
    if band_mhz not in TRAINING_AREAS_DEG:
        raise InputError(f"Challenge 1 has no band at {band_mhz} MHz. Use 560, 1400 or 9200.")
    rows, sources = to_challenge(catalogue, "The catalogue"), to_challenge(truth, "The truth")
    training = _in_training_area(sources, band_mhz).sum() > len(sources) / 2
    rows, sources = (t[_in_training_area(t, band_mhz) == training] for t in (rows, sources))
    beam = _BEAM_ARCSEC_MHZ / band_mhz
    # An exact value divides by a zero error, and earns its whole part.
    with np.errstate(divide="ignore", invalid="ignore"):
        found, partners = _match(rows, sources, beam)
        accuracy = _accuracy(found, partners, beam)
    note = f"Scored at {band_mhz} MHz, {'inside' if training else 'outside'} the training area."
    return ChallengeScore(1, len(rows), found, partners, accuracy, np.ones(len(found)), [note])


def _places_deg(table: Table) -> np.ndarray:
    ra = np.asarray(table["ra_core"])
    return np.column_stack([np.where(ra > 180, ra - 360, ra), table["dec_core"]])


def _in_training_area(table: Table, band_mhz: int) -> np.ndarray:
    (west, north), (east, south) = TRAINING_AREAS_DEG[band_mhz], _TRAINING_CORNER_DEG
    places = _places_deg(table)
    return np.all((places > (west, south)) & (places < (east, north)), axis=1)


def _fwhm(table: Table) -> np.ndarray:
    """Both axes as a Gaussian's, shape (2, row)."""
    return np.array([table["b_maj"], table["b_min"]]) * _FWHM_PER_SIZE[table["size"]]


def _offset_arcsec(found: Table, true: Table, point: str) -> np.ndarray:
    angles = (np.asarray(t[f"{axis}_{point}"]) for t in (found, true) for axis in ("ra", "dec"))
    return 3600 * np.degrees(angular_separation(*map(np.radians, angles)))


def _flux_error(found: Table, true: Table) -> np.ndarray:
    return np.abs(np.asarray(found["flux"] / true["flux"]) - 1)


def _match(rows: Table, sources: Table, beam_arcsec: float) -> tuple[Table, Table]:
    """Each row claims the likest source within its own size, and each source keeps one claim."""
    if not len(rows) or not len(sources):
        return rows[:0], sources[:0]
    reach = np.hypot(_fwhm(rows).max(axis=0), beam_arcsec) / 3600
    # The scorer takes right ascension and declination for a flat plane here.
    near = KDTree(_places_deg(sources)).query_ball_point(_places_deg(rows), reach)
    found = rows[np.repeat(np.arange(len(rows)), [len(each) for each in near])]
    true = sources[np.concatenate(near).astype(int)]
    size = np.hypot(_fwhm(true).max(axis=0), beam_arcsec)
    terms = [
        _offset_arcsec(found, true, "core") / size,
        _flux_error(found, true),
        (_fwhm(found) - _fwhm(true)).mean(axis=0) / size,
    ]
    mismatch = np.linalg.norm(terms / _MISMATCH_UNITS, axis=0)
    pairs = np.argsort(mismatch, kind="stable")
    for ids in (found["id"], true["id"]):
        pairs = pairs[np.sort(np.unique(np.asarray(ids)[pairs], return_index=True)[1])]
    pairs = np.sort(pairs[mismatch[pairs] < _LARGEST_MISMATCH])
    return found[pairs], true[pairs]


def _folded(angle_deg: np.ndarray) -> np.ndarray:
    """The scorer compares angles only after taking off whole eighths of a turn."""
    for step in (180, 90, 45):
        angle_deg = np.where(angle_deg > step, angle_deg - step, angle_deg)
    return np.where(angle_deg < -45, angle_deg + 45, angle_deg)


def _accuracy(found: Table, true: Table, beam_arcsec: float) -> dict[str, np.ndarray]:
    offset = np.minimum(*(_offset_arcsec(found, true, point) for point in ("core", "cent")))
    major, minor = np.abs(_fwhm(found) / _fwhm(true) - 1)
    lobed = true["size"] == LARGEST_SIZE
    errors = {
        "position": offset / np.hypot(2 * beam_arcsec, (true["b_maj"] + true["b_min"]) / 2),
        "flux": _flux_error(found, true),
        "b_maj": major,
        "b_min": np.where(lobed, 0, minor),
        "pa": np.where(lobed, 0, np.abs(_folded(found["pa"]) - _folded(true["pa"]))),
        "core_frac": np.abs(found["core_frac"] - true["core_frac"]) / 0.75,
    }
    shares = {key: np.minimum(1, TOLERANCES[key] / np.asarray(errors[key])) for key in errors}
    shares["class"] = np.asarray(found["class"] == true["class"], float)
    return {key: np.nan_to_num(share) for key, share in shares.items()}
