"""Tables in the format of SKA Science Data Challenge 2.

The challenge shares our conventions but for the size. `pa` runs from north through east to the
receding side, and `w20` is in the rest frame. `hi_size` is the diameter at 1 solar mass per square
parsec, which we estimate from the FWHM.
"""

import numpy as np
from astropy import units as u
from astropy.table import Table

from radiosift.core.sampling import DIAMETER_PER_FWHM
from radiosift.evaluate.entries import complete_rows
from radiosift.io.tables.reading import column, find_column, require_columns

# The challenge's columns, in the order that its scorer demands, with our name and their unit.
COLUMNS = {
    "id": ("id", None),
    "ra": ("ra", u.deg),
    "dec": ("dec", u.deg),
    "hi_size": ("major", u.arcsec),
    "line_flux_integral": ("flux_hz", u.Jy * u.Hz),
    "central_freq": ("frequency", u.Hz),
    "pa": ("pa_kin", u.deg),
    "i": ("inclination", u.deg),
    "w20": ("w20", u.km / u.s),
}
_HALLMARK = "line_flux_integral"
# The format has no blanks, and a wrong angle costs less than a lost row. Half of all randomly
# oriented discs are inclined by more than 60 degrees.
_UNKNOWN_ANGLES_DEG = {"pa": 0.0, "i": 60.0}


def to_challenge(table: Table, name: str = "The table") -> Table:
    """A radiosift catalogue, a simulator's truth or a challenge table, as plain challenge columns.

    Rows with blanks are left out, as the official scorer does, and counted in
    `meta["notes"]`. `name` is for error messages.
    """
    is_ours = find_column(table, _HALLMARK) is None
    sources = {theirs: ours if is_ours else theirs for theirs, (ours, _) in COLUMNS.items()}
    table = require_columns(table, sources.values(), name)
    values = {key: column(table, sources[key], unit) for key, (_, unit) in COLUMNS.items()}
    if is_ours:
        values["hi_size"] = DIAMETER_PER_FWHM * values["hi_size"]
        for key, guess in _UNKNOWN_ANGLES_DEG.items():
            values[key] = np.where(np.isnan(values[key]), guess, values[key])
    return complete_rows(values, name, headings=sources)
