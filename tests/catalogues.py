"""Comparisons of catalogues."""

import numpy as np

from radiosift.io.tables.reading import column, read_table
from radiosift.io.tables.verdicts import parse_verdicts, table_path


def assert_same(found, expected):
    """Equal but for the rounding of sums that were taken in another order."""
    assert len(found) == len(expected) > 0
    assert found.colnames == expected.colnames
    for name in ("flags", "x_min", "x_max", "z_min", "z_max"):
        np.testing.assert_array_equal(found[name], expected[name])
    for name in ("x", "y", "z", "probability", "snr", "flux", "flux_err", "w20", "rms"):
        np.testing.assert_allclose(column(found, name), column(expected, name), rtol=1e-3)


def read_verdicts(path):
    """From a table, or from the one in a folder."""
    return parse_verdicts(read_table(table_path(path)), table_path(path))
