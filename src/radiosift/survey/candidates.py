"""The rows of a table as possible counterparts, and how common rows like each of them are."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from astropy.table import QTable
from scipy.spatial import KDTree

from radiosift.io.tables.counterparts import CounterpartColumns
from radiosift.io.tables.reading import column
from radiosift.survey.sphere import ARCSEC_PER_RADIAN, make_tree, unit_vectors

_NEIGHBOURS = 64
_MOST_ANCHORS, _MOST_SAMPLED = 30_000, 200_000
# At the edge of a table's area a place's neighbours fill a half disc, whose centroid is this share
# of its radius away.
_EDGE = 4 / (3 * np.pi)
# The shares of rows that are brighter, or for a flux fainter, than the ends of each class.
_CLASS_EDGES = (0.001, 0.003, 0.01, 0.02, 0.04, 0.08, 0.15, 0.25, 0.4, 0.6, 0.8)
_FEWEST_IN_A_CLASS = 10
_LINE_NEIGHBOURS = 0.02


@dataclass(frozen=True, kw_only=True)
class Candidates:
    """The rows that have a position.

    Attributes
    ----------
    errors : ndarray, shape (row, 2)
        To north and east, in arcsec.
    brightness : ndarray
        Lower is brighter; NaN if unknown.
    lines : ndarray, shape (2, row), or None
        c ln(1 + z) and its error, in km/s; NaN if unknown.
    blank : ndarray
        The table's rows that have no position, and are left out here.
    """

    tree: KDTree
    errors: np.ndarray
    brightness: np.ndarray
    lines: np.ndarray | None
    blank: np.ndarray

    @classmethod
    def gather(
        cls, parts: Iterable[QTable], columns: Callable[[], CounterpartColumns], rest_hz: float
    ) -> Self:
        """`columns` is asked once a part has been read, since the first rows decide them."""
        pieces: dict[str, list[np.ndarray]] = {}
        start = 0
        for part in parts:
            chosen = columns()
            ra, dec = chosen.icrs_degrees(part, start)
            known = np.isfinite(ra + dec)
            brightness = column(part, chosen.brightness) if chosen.brightness else np.nan * ra
            if chosen.flux is None:
                # Surveys write 99 and -99 for no magnitude.
                brightness = np.where(np.abs(brightness) < 90, brightness, np.nan)
            new = {
                "places": unit_vectors(ra[known], dec[known]),
                "errors": chosen.errors_arcsec(part, dec)[known],
                "brightness": np.float32(-1 if chosen.flux else 1) * brightness[known].astype("f4"),
                "blank": start + np.flatnonzero(~known),
            }
            if chosen.spectral:
                new["lines"] = chosen.lines_kms(part, rest_hz).T[known]
            for name, values in new.items():
                pieces.setdefault(name, []).append(values)
            start += len(part)
        whole = {name: np.concatenate(pieces.pop(name)) for name in list(pieces)}
        lines = whole.pop("lines").T if "lines" in whole else None
        return cls(tree=make_tree(whole.pop("places")), lines=lines, **whole)

    def __len__(self) -> int:
        return int(self.tree.n)

    def table_rows(self, rows: np.ndarray) -> np.ndarray:
        """Give the rows' numbers in the table, which has the blank ones too."""
        return rows + np.searchsorted(self.blank - np.arange(len(self.blank)), rows, "right")

    @cached_property
    def _sample(self) -> np.ndarray:
        if len(self) <= _MOST_SAMPLED:
            return np.arange(len(self))
        return np.random.default_rng(0).integers(len(self), size=_MOST_SAMPLED)

    def density(self, places: np.ndarray, beam: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the rows in a square arcsec around each place, and whether the table covers it."""
        if len(self) < _NEIGHBOURS:
            # So few rows have no local density, and may as well lie anywhere among the sources.
            middle = places.mean(axis=0)
            spread = ARCSEC_PER_RADIAN**2 * np.mean(np.sum((places - middle) ** 2, axis=1))
            area = 2 * np.pi * spread + (20 * beam) ** 2
            return len(self) / area, np.ones(len(places), bool)
        # The density changes slowly, so a long catalogue's sources share their neighbours' values.
        anchors = places[:: len(places) // _MOST_ANCHORS + 1]
        distances, rows = self.tree.query(anchors, _NEIGHBOURS)
        lopsided = np.linalg.norm(self.tree.data[rows].mean(axis=1) - anchors, axis=1)
        own = make_tree(anchors).query(places)[1]
        furthest = np.maximum(ARCSEC_PER_RADIAN * distances[own, -1], beam)
        is_covered = ARCSEC_PER_RADIAN * lopsided[own] < _EDGE * furthest
        return (_NEIGHBOURS - 1) / (np.pi * furthest**2), is_covered

    @cached_property
    def _class_edges(self) -> np.ndarray:
        known = self.brightness[self._sample]
        known = known[np.isfinite(known)]
        shares = np.array(_CLASS_EDGES)
        shares = shares[np.diff(shares, prepend=0) * len(known) >= _FEWEST_IN_A_CLASS]
        return np.unique(np.quantile(known, shares)) if len(shares) else shares

    def classes(self, rows: np.ndarray) -> np.ndarray:
        """Sort rows by their brightness, and by whether they have a velocity."""
        values = self.brightness[rows]
        steps = np.where(np.isfinite(values), 1 + np.searchsorted(self._class_edges, values), 0)
        return 2 * steps + (0 if self.lines is None else np.isfinite(self.lines[0, rows]))

    @cached_property
    def class_shares(self) -> np.ndarray:
        """The share of the table's rows in each class."""
        counts = np.bincount(self.classes(self._sample), minlength=2 * len(self._class_edges) + 4)
        return np.maximum(counts, 0.01) / len(self._sample)

    def line_density(self, lines_kms: np.ndarray, least_range_kms: float) -> np.ndarray:
        """Give the share of the table's velocities in 1 km/s around these."""
        assert self.lines is not None
        known = np.sort(self.lines[0, self._sample].astype(float))
        known = known[np.isfinite(known)]
        if not len(known):
            return np.ones(len(lines_kms))
        half = max(int(_LINE_NEIGHBOURS * len(known)), _FEWEST_IN_A_CLASS)
        place = np.searchsorted(known, lines_kms)
        low, high = np.clip([place - half, place + half], 0, len(known) - 1)
        spread = np.fmax(known[high], lines_kms) - np.fmin(known[low], lines_kms)
        return (high - low + 1) / len(known) / np.maximum(spread, least_range_kms)
