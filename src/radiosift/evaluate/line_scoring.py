"""Completeness, reliability and parameter errors of a cube's catalogue."""

from dataclasses import dataclass

import numpy as np
from astropy.table import QTable

from radiosift.evaluate.matching import depth, match, places
from radiosift.evaluate.misses import error_lines, error_table, within
from radiosift.evaluate.summary import Summary
from radiosift.io.tables.reading import column

_RANGES = {"0 to 6": (0, 6), "6 to 10": (6, 10), "above 10": (10, np.inf)}
_PARAMETERS = ("x", "y", "z", "flux", "w20", "w50", "major", "inclination", "pa_kin", "pa")


@dataclass(frozen=True)
class LineScore(Summary):
    """How a cube's catalogue compares with the truth.

    Attributes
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

    def headline(self) -> list[str]:
        """The `lines` before the errors."""
        rows = len(self.matched)
        purity = f" (reliability {self.reliability:.1%})" if rows else ""
        return [
            f"{self.true_rows} of {rows} rows are true{purity}. "
            f"Depth at 95% reliability: {self.depth}.",
            "Completeness, by ideal signal-to-noise:",
            *(
                f"  {label:<10}{found:>6} of {galaxies:<6}{share:>7.1%}"
                for label, galaxies, found, share in self.completeness.iterrows()
                if galaxies
            ),
        ]

    def lines(self) -> list[str]:
        title = "Errors (medians; fractions for flux, widths and size; else pixels or degrees):"
        return self.headline() + error_lines(self.errors, title)


def score_lines(catalogue: QTable, truth: QTable) -> LineScore:
    """Compare a catalogue with `x`, `y` and `z`, most certain row first, with a mock's truth."""
    matched = match(places(catalogue), truth)
    found, partners = catalogue[matched >= 0], truth[matched[matched >= 0]]
    listed, existing = (within(column(each, "snr"), _RANGES) for each in (partners, truth))
    completeness = QTable(
        rows=[(label, existing[label].sum(), listed[label].sum()) for label in _RANGES],
        names=("snr", "galaxies", "found"),
    )
    completeness["completeness"] = completeness["found"] / np.maximum(completeness["galaxies"], 1)
    errors = error_table(found, partners, listed, _PARAMETERS)
    return LineScore(matched, depth(matched >= 0), completeness, errors)
