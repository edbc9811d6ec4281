"""What the report says of the candidates that were not listed."""

from typing import Any

import numpy as np

from radiosift.core.outcomes import OBVIOUS_SNR, Outcome
from radiosift.products.candidates import build_detection_table, unlisted_order
from radiosift.products.findings import Findings
from radiosift.products.report.encoding import listed, table_columns

MOST_REJECTED_CARDS = 200
_MOST_PEAKS = 5000

REASONS = {
    Outcome.FAINT: "Too faint or too doubtful for the reliability that was asked for.",
    Outcome.CONTINUUM: "It is there in all channels, or is what a baseline left behind.",
    Outcome.STRIPE: "It is part of a stripe across the field, as interference makes.",
    Outcome.SIDELOBE: "It is part of the pattern around a brighter source.",
    Outcome.HOT_PIXEL: "It is narrower than the beam.",
    Outcome.EDGE: "It is at the edge of the data, or where the noise rises.",
    Outcome.NEGATIVE: "It is negative. --negative lists such sources.",
    Outcome.NOT_A_TARGET: "It is outside the mask that was given.",
    Outcome.REMOVED: "It was a row, and was removed by hand or by its verdict.",
}


class Rejections:
    """The candidates that get a card: all that failed a test or are obvious, if there is room.

    Attributes
    ----------
    rows, numbers : ndarray
        Their CONSIDERED records, and their rows in candidates.ecsv, from 1.
    """

    def __init__(self, findings: Findings) -> None:
        self._cube = findings.cube
        self._is_blind = not {"at", "mask"} & findings.run.get("settings", {}).keys()
        self._all = unlisted = findings.considered[unlisted_order(findings.considered)]
        tested = ~np.isin(unlisted["outcome"], (Outcome.FAINT, Outcome.NOT_A_TARGET))
        self._wanted = np.flatnonzero(tested | (np.abs(unlisted["snr"]) >= OBVIOUS_SNR))
        shown = self._wanted[np.isfinite(unlisted["xyz"][self._wanted]).all(axis=1)]
        self.numbers = shown[:MOST_REJECTED_CARDS] + 1
        self.rows = unlisted[self.numbers - 1]

    def peaks(self) -> list[list[float]]:
        """Give the x, y and signal-to-noise of the brightest of all that were not listed."""
        rows = self._all[:_MOST_PEAKS]
        return [listed(each, 4) for each in (*rows["xyz"].T[:2], rows["snr"])]

    def data(self, cards: list[dict[str, Any]]) -> dict[str, Any]:
        """`cards` has the pictures of each of `rows`."""
        table = build_detection_table(self.rows, self._cube)
        table["id"] = self.numbers
        table["reason"] = np.array([Outcome(each).reason for each in self.rows["outcome"]], str)
        reasons = [
            {"name": outcome.reason, "about": REASONS.get(outcome, ""), "count": len(snr)}
            | {"snr": round(float(np.fmax.reduce(np.abs(snr), initial=0)), 1)}
            for outcome in Outcome
            if len(snr := self._all["snr"][self._all["outcome"] == outcome])
        ]
        return {
            "reasons": reasons,
            "columns": table_columns(table, np.arange(len(table))),
            "cards": cards,
            "canRescue": self._is_blind,
            "wanted": len(self._wanted),
        }
