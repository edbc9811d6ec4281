"""The table of what was considered and not listed."""

import numpy as np
from astropy.table import QTable

from radiosift.core.cube import Cube
from radiosift.core.outcomes import Outcome
from radiosift.products.columns import Columns, Places, make_table

_DESCRIPTIONS = {
    "z": "Zero-based channel",
    "probability": "Chance that it is not noise",
    "reason": "Why it is not in the catalogue",
}
_REASONS = np.array([outcome.reason for outcome in Outcome])


def unlisted_order(considered: np.ndarray) -> np.ndarray:
    """Give the numbers of the CONSIDERED records that are not listed, with the brightest first."""
    numbers = np.flatnonzero(considered["outcome"] != Outcome.LISTED)
    return numbers[np.argsort(-np.abs(considered["snr"][numbers]), kind="stable")]


def build_candidate_table(considered: np.ndarray, cube: Cube) -> QTable:
    """One row for each CONSIDERED record that is not listed, with the brightest first."""
    rows = considered[unlisted_order(considered)]
    columns = _columns(rows, cube) | {"reason": _REASONS[rows["outcome"]]}
    return make_table(columns, _DESCRIPTIONS, cube)


def build_detection_table(rows: np.ndarray, cube: Cube) -> QTable:
    """One row for each of some CONSIDERED records, which are numbered from 1."""
    return make_table({"id": np.arange(len(rows)) + 1} | _columns(rows, cube), _DESCRIPTIONS, cube)


def _columns(rows: np.ndarray, cube: Cube) -> Columns:
    x, y, z = rows["xyz"].T.round(2)
    columns: Columns = {"x": x, "y": y} | ({"z": z} if cube.shape[0] > 1 else {})
    on_sky = Places.at(cube, x, y, z).coordinates(x * 0, y * 0)
    columns |= {name: values[0].round(7) for name, values in on_sky.items()}
    return columns | {"snr": rows["snr"].round(2), "probability": rows["probability"].round(4)}
