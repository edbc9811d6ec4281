"""Completeness, reliability and parameter errors of a catalogue."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from astropy.table import QTable

from radiosift.errors import InputError
from radiosift.evaluate.matching import depth, match
from radiosift.io.tables import column, read_table, require_columns

SNR_EDGES = (0.0, 6.0, 10.0, np.inf)
ERROR_COLUMNS = ("parameter", "snr", "rows", "bias", "error", "covered")

# Errors in these are given as fractions of the truth.
_RELATIVE = ("flux", "w20", "w50", "major")
_PERIODS = {"pa_kin": 360.0, "pa": 180.0}
_PARAMETERS = ("x", "y", "z", *_RELATIVE, "inclination", *_PERIODS)


@dataclass(frozen=True)
class Score:
    """Attributes
    ----------
    matched : ndarray
        For each catalogue row, its row in the truth, or -1.
    depth : int
        The true rows in the longest leading part of the catalogue that is 95% true.
    completeness : QTable
        Galaxies and how many were found, in ranges of ideal signal-to-noise.
    errors : QTable
        Per parameter and range: the median error, the median absolute error, and how often the
        truth lies inside the quoted one-sigma error.
    """

    matched: np.ndarray
    depth: int
    completeness: QTable
    errors: QTable

    @property
    def true_rows(self) -> int:
        return int(np.count_nonzero(self.matched >= 0))

    @property
    def reliability(self) -> float:
        return self.true_rows / len(self.matched) if len(self.matched) else np.nan


def read_truth(path: Path) -> QTable:
    """The truth of a mock cube or, if it has a `kind` and no `z`, of a mock image."""
    truth, settings = read_table(path), {"beam_pix", "pixel_arcsec"}
    if is_image_truth(truth):
        columns = ("x", "y", "x_core", "y_core", "flux", "peak_snr", "extent")
    else:
        columns = ("x", "y", "z", "snr", "diameter", "w20", "frequency")
        settings.add("channel_hz")
    truth = require_columns(truth, columns, str(path))
    if not settings <= truth.meta.keys():
        raise InputError(f"{path} has lost its metadata. Give the .ecsv from `radiosift simulate`.")
    return truth


def is_image_truth(truth: QTable) -> bool:
    return "kind" in truth.colnames and "z" not in truth.colnames


def score(catalogue: QTable, truth: QTable) -> Score:
    """Compare a catalogue, most certain row first, with a simulator's truth."""
    matched = match(np.column_stack([column(catalogue, axis) for axis in "xyz"]), truth)
    found, partners = catalogue[matched >= 0], truth[matched[matched >= 0]]
    completeness, errors = [], []
    for low, high in pairwise(SNR_EDGES):
        label = f"{low:g} to {high:g}" if np.isfinite(high) else f"above {low:g}"
        chosen = (partners["snr"] >= low) & (partners["snr"] < high)
        galaxies = np.count_nonzero((truth["snr"] >= low) & (truth["snr"] < high))
        completeness.append((label, galaxies, chosen.sum(), chosen.sum() / max(galaxies, 1)))
        errors += error_rows(found[chosen], partners[chosen], label, _PARAMETERS)
    return Score(
        matched,
        depth(matched >= 0),
        QTable(rows=completeness, names=("snr", "galaxies", "found", "completeness")),
        QTable(rows=errors or None, names=ERROR_COLUMNS),
    )


def error_rows(found: QTable, truth: QTable, label: str, names: Iterable[str]) -> list[tuple]:
    """Rows of `ERROR_COLUMNS`, for each parameter that both tables have."""
    rows = []
    for name in names:
        if {name, f"{name}_err"} <= set(found.colnames) and name in truth.colnames:
            miss, quoted = _misses(found, truth, name)
            if len(miss):
                covered = np.mean(np.abs(miss) <= quoted)
                rows.append(
                    (name, label, len(miss), np.median(miss), np.median(np.abs(miss)), covered)
                )
    return rows


def _misses(found: QTable, truth: QTable, name: str) -> tuple[np.ndarray, np.ndarray]:
    unit = getattr(truth[name], "unit", None)
    true = column(truth, name)
    miss, quoted = column(found, name, unit) - true, column(found, f"{name}_err", unit)
    if name in _PERIODS:
        miss = (miss + _PERIODS[name] / 2) % _PERIODS[name] - _PERIODS[name] / 2
    scale = true if name in _RELATIVE else 1
    known = ~np.isnan(miss)
    return (miss / scale)[known], (quoted / scale)[known]
