"""Comparisons of catalogues."""

import numpy as np

from radiosift.io.tables import column


def assert_same(found, expected):
    """Equal but for the rounding of sums that were taken in another order."""
    assert len(found) == len(expected) > 0
    assert found.colnames == expected.colnames
    for name in ("flags", "x_min", "x_max", "z_min", "z_max"):
        np.testing.assert_array_equal(found[name], expected[name])
    for name in ("x", "y", "z", "probability", "snr", "flux", "flux_err", "w20", "rms"):
        np.testing.assert_allclose(column(found, name), column(expected, name), rtol=1e-3)
