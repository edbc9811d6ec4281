"""What entries to the SKA Science Data Challenges, and their scores, have in common."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import Table

from radiosift.errors import InputError
from radiosift.evaluate.summary import Summary
from radiosift.io.destination import staged


@dataclass(frozen=True)
class ChallengeScore(Summary):
    """A matched row earns up to one point, in equal parts. Every other row costs a point.

    Attributes
    ----------
    rows : int
        How many were submitted.
    found, partners : Table
        The matched rows and their true sources, in the challenge's format.
    accuracy : dict of ndarray
        For each parameter, the share of its part that each match earns.
    weight : ndarray
        For each match, one over the number of rows that share its source's point.
    notes : list of str
        Any choice of rules that the tables led to, and any rows that were left out.
    """

    challenge: int
    rows: int
    found: Table
    partners: Table
    accuracy: dict[str, np.ndarray]
    weight: np.ndarray
    notes: list[str]

    @property
    def matches(self) -> int:
        return len(self.found)

    @property
    def false_rows(self) -> int:
        return self.rows - self.matches

    @property
    def points_lost(self) -> dict[str, float]:
        """What the matches would gain if one parameter were exact."""
        parts = len(self.accuracy)
        return {key: float(self.weight @ (1 - each)) / parts for key, each in self.accuracy.items()}

    @property
    def value(self) -> float:
        return float(self.weight.sum()) - sum(self.points_lost.values()) - self.false_rows

    def lines(self) -> list[str]:
        parts = [
            f"  {'':<14}{'accuracy':>9}{'points lost':>13}",
            *(
                f"  {name:<14}{self.accuracy[name].mean():>9.1%}{lost:>13.2f}"
                for name, lost in self.points_lost.items()
                if self.matches
            ),
        ]
        return [
            f"SKA Science Data Challenge {self.challenge} score: {self.value:.2f}",
            f"{self.matches} of {self.rows} rows match a galaxy; {self.false_rows} are false.",
            *self.notes,
            *parts * bool(self.matches),
        ]


def complete_rows(
    values: dict[str, np.ndarray],
    name: str,
    integers: Iterable[str] = ("id",),
    headings: dict[str, str] | None = None,
) -> Table:
    """The rows with no blanks; `meta["notes"]` tells of any others.

    `name` and `headings` are the user's words for the table and its columns.
    """
    for key, numbers in values.items():
        heading = headings[key] if headings else key
        if len(numbers) and np.isnan(numbers).all():
            raise InputError(f"{name} has no values of {heading!r}, which the score needs.")
        if np.isinf(numbers).any() or (key.startswith("dec") and (np.abs(numbers) > 90).any()):
            raise InputError(f"{name} has an impossible {heading!r}. Correct or drop the row.")
    complete = ~np.isnan(list(values.values())).any(axis=0)
    notes = [f"{name}: rows left out for their blanks: {np.sum(~complete)}."]
    table = Table(values, meta={"notes": [] if complete.all() else notes})[complete]
    for key in integers:
        table[key] = table[key].astype(int)
    return table


def write_submission(rows: Table, path: Path, *, overwrite: bool = False) -> None:
    """Write rows in a challenge's format as the text that the official scorer reads."""
    with staged(path, overwrite) as partial:
        rows.write(partial, format="ascii.basic")
