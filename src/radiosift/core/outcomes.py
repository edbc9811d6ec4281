"""What became of each candidate that a search considered."""

import enum

import numpy as np

OBVIOUS_SNR = 10.0
"""Noise never reaches this, so only a named physical test may reject such a candidate."""


class Outcome(enum.IntEnum):
    """The lower-case names are the `reason` in candidates.ecsv: add to them, never rename."""

    LISTED = 0
    FAINT = 1
    CONTINUUM = 2
    STRIPE = 3
    SIDELOBE = 4
    HOT_PIXEL = 5
    EDGE = 6
    NEGATIVE = 7
    NOT_A_TARGET = 8
    REMOVED = 9

    @property
    def reason(self) -> str:
        return self.name.lower().replace("_", " ")


CONSIDERED = np.dtype(
    [("xyz", float, 3), ("snr", float), ("probability", float), ("outcome", np.int8)]
)
"""A candidate, at zero-based pixels of the input. Its `probability` is that of not being noise."""


def considered(
    xyz: np.ndarray, snr: np.ndarray, probability: np.ndarray | float, outcome: np.ndarray | int
) -> np.ndarray:
    """CONSIDERED records for places of shape (n, 3). An image's are in channel zero."""
    rows = np.zeros(len(xyz), CONSIDERED)
    rows["xyz"], rows["snr"], rows["probability"], rows["outcome"] = xyz, snr, probability, outcome
    return rows


def by_cut(count: int, listed: int) -> np.ndarray:
    """The outcomes of `count` candidates in order, of which the first `listed` pass the cut."""
    return np.where(np.arange(count) < listed, Outcome.LISTED, Outcome.FAINT)


def by_mask(rows: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Revise CONSIDERED records for a user's mask, which lists just those that are `inside` it."""
    rows = rows.copy()
    rows["outcome"][rows["outcome"] == Outcome.LISTED] = Outcome.NOT_A_TARGET
    rows["outcome"][inside] = Outcome.LISTED
    return rows


def count_rejections(rows: np.ndarray) -> dict[str, dict[str, float]]:
    """For each physical test that rejected any of some CONSIDERED: how many, and the top snr."""
    untested = (Outcome.LISTED, Outcome.FAINT, Outcome.NOT_A_TARGET)
    return {
        outcome.reason: {"count": len(snr), "greatest_snr": round(float(np.abs(snr).max()), 1)}
        for outcome in Outcome
        if outcome not in untested and len(snr := rows["snr"][rows["outcome"] == outcome])
    }
