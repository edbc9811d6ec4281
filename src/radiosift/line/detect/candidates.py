"""Candidates as rows of an array. A survey cube has millions, too many to hold as objects."""

from dataclasses import fields
from typing import Any

import numpy as np

from radiosift.line.source import Candidate, Estimate, Line
from radiosift.models.line_layout import POPULATIONS

_ESTIMATE = [("value", float), ("error", float)]
_PARAMETERS = [field.name for field in fields(Line)]

BY_POPULATION = ("integrated_flux", "w20", "w50", "major", "minor")
"""The parameters that depend on what kind of source a candidate is taken to be."""
_SHORT_ESTIMATE = [(part, np.float32) for part, _ in _ESTIMATE]
_POPULATION = [("chance", float), *((name, _SHORT_ESTIMATE) for name in BY_POPULATION)]

CANDIDATE = np.dtype(
    [
        ("line", [(name, _ESTIMATE) for name in _PARAMETERS]),
        ("score", float),
        ("snr", float),
        ("sign", np.int64),
        ("peak_xyz", float, 3),
        ("populations", _POPULATION, len(POPULATIONS)),
    ]
)
"""The fields of a `Candidate`, and what it would be in each population."""


def values(rows: np.ndarray, name: str) -> np.ndarray:
    """One parameter of every row's line."""
    return rows["line"][name]["value"]


def centres(rows: np.ndarray) -> np.ndarray:
    """Shape (n, 3), as (x, y, z) in the cube's pixels."""
    return np.column_stack([values(rows, axis) for axis in "xyz"])


def as_candidate(row: Any) -> Candidate:
    estimates, score, snr, sign, peak_xyz, _ = row.item()
    line = Line(**dict(zip(_PARAMETERS, map(Estimate._make, estimates), strict=True)))
    return Candidate(line=line, score=score, snr=snr, sign=sign, peak_xyz=peak_xyz)


def line_ends(rows: np.ndarray) -> np.ndarray:
    """Shape (2, n): the channels at which each line is half as bright as at its peak."""
    return values(rows, "z") + np.outer([-1, 1], values(rows, "w50") / 2)
