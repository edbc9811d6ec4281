"""How far measurements lie from the truth, and how often their error bars hold it."""

from collections.abc import Iterable, Mapping

import numpy as np
from astropy.table import QTable

from radiosift.io.tables.reading import column

# Errors in these are given as fractions of the truth.
_RELATIVE = ("flux", "w20", "w50", "major")
_PERIODS = {"pa_kin": 360.0, "pa": 180.0}


def error_table(
    found: QTable, truth: QTable, ranges: dict[str, np.ndarray], names: Iterable[str]
) -> QTable:
    """For each range of signal-to-noise, and each named parameter that both tables have: the
    median error, the median absolute error, and how often the one-sigma error holds the truth.

    The tables have matching rows, of which `ranges` chooses some for each label.
    """
    misses = {
        name: _misses(found, truth, name)
        for name in names
        if {name, f"{name}_err"} <= set(found.colnames) and name in truth.colnames
    }
    rows = []
    for label, chosen in ranges.items():
        for name, (miss, quoted) in misses.items():
            if (known := chosen & ~np.isnan(miss)).any():
                size = np.abs(miss[known])
                figures = np.median(miss[known]), np.median(size), np.mean(size <= quoted[known])
                rows.append((name, label, len(size), *figures))
    return QTable(rows=rows or None, names=("parameter", "snr", "rows", "bias", "error", "covered"))


def error_lines(errors: QTable, title: str) -> list[str]:
    heading = f"  {'':<12}{'snr':<10}{'rows':>6}{'bias':>9}{'error':>9}  inside 1 sigma"
    lines = [
        f"  {name:<12}{label:<10}{count:>6}{bias:>+9.3f}{error:>9.3f}{covered:>9.0%}"
        for name, label, count, bias, error, covered in errors.iterrows()
    ]
    return [title, heading, *lines] if lines else []


def within(snr: np.ndarray, ranges: Mapping[str, tuple[float, float]]) -> dict[str, np.ndarray]:
    return {label: (snr >= low) & (snr < high) for label, (low, high) in ranges.items()}


def _misses(found: QTable, truth: QTable, name: str) -> tuple[np.ndarray, np.ndarray]:
    unit = getattr(truth[name], "unit", None)
    true = column(truth, name)
    miss, quoted = column(found, name, unit) - true, column(found, f"{name}_err", unit)
    if name in _PERIODS:
        miss = (miss + _PERIODS[name] / 2) % _PERIODS[name] - _PERIODS[name] / 2
    # A point has no size of which to give a fraction.
    scale = np.where(true != 0, true, np.nan) if name in _RELATIVE else 1
    return miss / scale, quoted / scale
