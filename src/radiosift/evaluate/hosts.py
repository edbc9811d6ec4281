"""How well a match finds the hosts that a mock optical table is known to hold."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from astropy.table import QTable

from radiosift.evaluate.summary import Summary

_EDGES = (0.05, 0.3, 0.5, 0.7, 0.9, 0.99, 1.01)


@dataclass(frozen=True)
class HostScore(Summary):
    """For each source: its match's probability, whether that is right, and whether it could be."""

    probability: np.ndarray
    is_right: np.ndarray
    has_host: np.ndarray

    @classmethod
    def of(cls, matches: QTable, true_host: np.ndarray, table: QTable) -> "HostScore":
        """`true_host` is the value of the table's `host` for each source, or -1 for a false one."""
        has_host = (true_host >= 0) & np.isin(true_host, table["host"])
        is_right = has_host & (np.ma.filled(matches["host"], -1) == true_host)
        return cls(np.asarray(matches["match_probability"]), np.asarray(is_right), has_host)

    def __getitem__(self, rows: np.ndarray) -> "HostScore":
        return HostScore(self.probability[rows], self.is_right[rows], self.has_host[rows])

    def __add__(self, other: "HostScore") -> "HostScore":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return HostScore(*map(np.concatenate, pairs))

    def above(self, cut: float) -> tuple[float, float]:
        """Give the completeness and the reliability of the matches above a probability."""
        right = self.is_right[self.probability > cut]
        return right.sum() / self.has_host.sum(), float(right.mean())

    def completeness_at(self, reliability: float) -> float:
        """Give the share of hosts in the longest list, likeliest first, that is so reliable."""
        order = np.argsort(-self.probability, kind="stable")[: np.count_nonzero(self.probability)]
        right = np.cumsum(self.is_right[order])
        reliable = right >= reliability * np.arange(1, len(right) + 1)
        return right[reliable].max(initial=0) / self.has_host.sum()

    def calibration(self) -> list[tuple[int, float, float]]:
        """Give the count, the mean probability and the share that is right, in bins."""
        bins = ((self.probability >= a) & (self.probability < b) for a, b in pairwise(_EDGES))
        return [
            (each.sum(), self.probability[each].mean(), self.is_right[each].mean())
            for each in bins
            if each.any()
        ]

    def lines(self) -> list[str]:
        complete, reliable = self.above(0.5)
        return [
            f"{len(self.has_host)} sources, {self.has_host.sum()} with a host. Over 0.5: "
            f"{complete:.1%} found, {reliable:.1%} right. At 97% reliability: "
            f"{self.completeness_at(0.97):.1%} found.",
            "  Said, was right (count): "
            + "; ".join(f"{said:.3f}, {was:.3f} ({n})" for n, said, was in self.calibration()),
        ]
