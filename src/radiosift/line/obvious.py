"""Join the islands to the network's candidates. Where they differ, the islands win."""

from dataclasses import replace

import numpy as np

from radiosift.core.outcomes import OBVIOUS_SNR, Outcome
from radiosift.line.detect.candidates import CANDIDATE, centres, line_ends, values
from radiosift.line.evidence.islands import Island, holders
from radiosift.line.vetting import LARGEST_PIX, is_familiar

# No noise candidate scores this much.
_OBVIOUS_SCORE = 20.0
# An island that covers this many blocks of a channel may lie in front of other sources.
_SHEET_BLOCKS = 1000


def without_doubts(islands: list[Island], candidates: np.ndarray) -> list[Island]:
    """Clear each island that only seemed too faint, if the network is certain of a source in it."""
    certain = set(owners(islands, candidates[is_familiar(candidates)]).tolist())
    return [
        replace(each, outcome=Outcome.LISTED)
        if each.outcome == Outcome.FAINT and number in certain
        else each
        for number, each in enumerate(islands)
    ]


def substantial(islands: list[Island], candidates: np.ndarray, seeds: np.ndarray) -> list[Island]:
    """The islands that are obvious, or that join several candidates or show a large one whole."""
    owner, seeded = owners(islands, candidates), holders(islands, seeds["xyz"])
    likely = (owner >= 0) & (candidates["score"] > 0)
    count = np.bincount(
        owner[likely], 1 + (values(candidates, "major") > LARGEST_PIX)[likely], len(islands)
    )
    count[seeded[(seeded >= 0) & (seeds["snr"] >= OBVIOUS_SNR)]] += 2
    return [
        each
        for each, n in zip(islands, count, strict=True)
        if each.snr >= OBVIOUS_SNR or n > 1 or each.outcome != Outcome.LISTED
    ]


def owners(islands: list[Island], candidates: np.ndarray) -> np.ndarray:
    """The island of its own sign that holds each candidate's peak or else its centre, or -1."""
    found = np.full(len(candidates), -1)
    for sign in (1, -1):
        numbers = [number for number, each in enumerate(islands) if each.sign == sign]
        mine, rows = [islands[number] for number in numbers], candidates["sign"] == sign
        at_peak, at_centre = (
            holders(mine, xyz[rows]) for xyz in (candidates["peak_xyz"], centres(candidates))
        )
        found[rows] = np.append(numbers, -1)[np.where(at_peak < 0, at_centre, at_peak)]
    sure = (found >= 0) & is_familiar(candidates)
    for row in np.flatnonzero(sure):
        island = islands[found[row]]
        is_sheet = island.mask.sum(axis=(1, 2)).max() > _SHEET_BLOCKS
        if is_sheet and not island.spans(line_ends(candidates[row : row + 1])):
            found[row] = -1
    return found


def outside(islands: list[Island], candidates: np.ndarray) -> np.ndarray:
    """The CANDIDATE rows that are in no island, or are certain and in one of the other sign."""
    rows = candidates[owners(islands, candidates) < 0]
    around = np.append([each.sign for each in islands], 0)[holders(islands, rows["peak_xyz"])]
    return np.asarray(rows[(around != -rows["sign"]) | is_familiar(rows)])


def island_rows(islands: list[Island], candidates: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """A CANDIDATE for each island: the network's best one in it, or else one with only a place.

    `candidates` have the best first.
    """
    rows, owner = np.zeros(len(islands), CANDIDATE), owners(islands, candidates)
    for name in rows["line"].dtype.names or ():
        rows["line"][name] = np.nan, np.nan
    for axis, name in enumerate("xyz"):
        rows["line"][name]["value"] = [each.centre_xyz[axis] for each in islands]
    believed = np.flatnonzero((owner >= 0) & (candidates["score"] > 0))[::-1]
    rows[owner[believed]] = candidates[believed]
    seeded = holders(islands, seeds["xyz"])
    np.maximum.at(rows["snr"], seeded[seeded >= 0], seeds["snr"][seeded >= 0])
    # The filter bank's figure means nothing where it had the wrong baseline.
    rows["snr"] *= [each.baseline is None for each in islands]
    rows["snr"] = np.maximum(rows["snr"], [each.snr for each in islands])
    rows["sign"] = [each.sign for each in islands]
    rows["peak_xyz"] = np.reshape([each.peak_xyz for each in islands], (-1, 3))
    obvious = rows["snr"] >= OBVIOUS_SNR
    rows["score"][obvious] = _OBVIOUS_SCORE + np.log(rows["snr"][obvious])
    return rows
