"""Which labelled sources to train on and which to test on."""

import operator
import re
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from radiosift.errors import InputError
from radiosift.morphology.sample import FIELD, Sample

SAME_SOURCE_ARCSEC = 60.0
"""Catalogues centre a source on its host or on its lobes, which may be this far apart."""

_TESTS = {
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_CONDITION = re.compile(rf"\s*(\w+)\s*({'|'.join(_TESTS)})=?\s*(.+?)\s*")
# The first column that the sources have marks their test set.
_TEST_MARKS = (("cv_fold", "-1"), ("split", "test"))


def conditions(sample: Sample, where: Sequence[str], testing: bool) -> list[str]:
    """Add to those given one that keeps to the sample's own test set, or out of it.

    Testing leaves that set only if a condition names a column that marks it. Training takes from
    it only if a condition asks for it outright, as split=test does.
    """
    marks = [(name, mark) for name, mark in _TEST_MARKS if name in sample.columns]
    parts = [found for found in map(_CONDITION.fullmatch, where) if found]
    if testing:
        chosen = any(found[1].lower() in dict(marks) for found in parts)
    else:
        chosen = any(
            (each[1].lower(), each[3].lower()) in marks and each[2] == "=" for each in parts
        )
    for name, mark in () if chosen else marks:
        if (marked := meets(sample, [f"{name}={mark}"])).any():
            implied = not testing and where and not (marked & meets(sample, where)).any()
            return [*where] if implied else [*where, f"{name}{'=' if testing else '!='}{mark}"]
    return list(where)


def meets(sample: Sample, where: Sequence[str]) -> np.ndarray:
    """Which sources meet all conditions such as ``split=train`` and ``redshift<0.2``."""
    chosen = np.ones(len(sample), bool)
    for condition in where:
        if not (parts := _CONDITION.fullmatch(condition)):
            raise InputError(f"Cannot read --where {condition!r}. Write it like split=train.")
        name, test, value = parts[1].lower(), _TESTS[parts[2]], parts[3]
        if name not in sample.columns:
            known = ", ".join(sorted(sample.columns)) or "none"
            raise InputError(f"--where names a column {name!r}, and the sources have {known}.")
        try:
            chosen &= test(sample.numbers([name])[:, 0], float(value))
        except ValueError:
            chosen &= test(np.char.lower(sample.columns[name]), value.lower())
    return chosen


def labelled_rows(sample: Sample, chosen: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(chosen & (sample.classes != ""))
    if not len(rows):
        raise InputError(
            "None of the chosen sources has a class. Give a folder with a subfolder for each "
            "class, an .npz file with `labels`, or --labels with the columns file and class."
        )
    return rows


def directions(sample: Sample) -> np.ndarray:
    """Unit vectors, shape (n, 3), from the columns ra and dec in degrees; else NaN.

    The rows of an image's own catalogue are different sources however close, so they get NaN too.
    """
    try:
        ra, dec = np.radians(sample.numbers(["ra", "dec"]).T)
    except InputError:
        return np.full((len(sample), 3), np.nan)
    dec[sample.columns.get(FIELD, np.full(len(sample), "")) != ""] = np.nan
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])


def first_match(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """For each of `these` directions, the first of `those` that may be the same source, or -1."""
    here, there = (np.flatnonzero(np.isfinite(each).all(axis=1)) for each in (these, those))
    near = KDTree(those[there]).query_ball_point(these[here], np.radians(SAME_SOURCE_ARCSEC / 3600))
    first = np.full(len(these), -1)
    first[here] = [there[min(found)] if found else -1 for found in near]
    return first
