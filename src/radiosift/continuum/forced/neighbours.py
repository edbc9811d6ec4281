"""Which of the search's Gaussians are a target's own light, and what is fitted beside it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.core.gaussians import FOUR_LN2, determinants, squared_distance
from radiosift.core.neighbours import near_pairs, ranges

OWN_BEAMS = 0.6
"""A Gaussian that is nearer to a target than this share of its FWHM is the target itself."""

TERM = np.dtype(
    [
        ("target", np.int64),
        ("xy", float, 2),
        ("ellipse", float, (2, 2)),
        ("powers", np.int8, 2),
        ("part", np.int64),
    ]
)
"""One term of a target's linear fit: a Gaussian, times these powers of the offsets in x and y.

`part` is the target's own part that it stands for, or -1 if it belongs to a neighbour.
"""

# To first order, these follow any change in a Gaussian's flux, place and shape.
_POWERS = np.array([(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)])
# As `overlapping` gives them. For two points, they are at 0.6, 1.2 and 1.8 beams.
SAME, _CLOSE, _FAR = (np.exp(-FOUR_LN2 * beams**2 / 2) for beams in (OWN_BEAMS, 1.2, 1.8))
# A neighbour with this many times the area is a background, which a small fit cannot follow.
_BROAD_AREA = 4.0
# What is new since the other run is taken to be compact: smaller than this, in beams.
_BLUR_AREA = 2.0
_MOST_NEIGHBOURS = 6
_BACKGROUND_AREA = 400.0


def overlapping(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List the pairs of two arrays of Gaussians that overlap, and by how much.

    The overlap is the integral of their product, scaled to be 1 for two that are the same.
    """
    reach = [2 * np.sqrt(np.trace(each["ellipse"], axis1=1, axis2=2)) for each in (one, other)]
    a, b = near_pairs(one["xy"], reach[0], other["xy"])
    d, c = near_pairs(other["xy"], reach[1], one["xy"])
    a, b = np.divmod(np.union1d(a * len(other) + b, c * len(other) + d), max(len(other), 1))
    first, second = one["ellipse"][a], other["ellipse"][b]
    alike = (determinants(first) * determinants(second)) ** 0.25
    alike = 2 * alike / np.sqrt(determinants(first + second))
    apart = squared_distance(one["xy"][a] - other["xy"][b], first + second)
    return a, b, alike * np.exp(-FOUR_LN2 * apart)


@dataclass(frozen=True)
class FitPlan:
    """What goes into each target's measurement.

    Attributes
    ----------
    terms : ndarray of TERM
        In order of target, with its own parts first.
    restored : ndarray, shape (2, n)
        A target, in order, and a Gaussian of the search that is put back before it is measured.
    blended : ndarray of bool
        For each target, whether a neighbour is close enough to add to its error.
    """

    terms: np.ndarray
    restored: np.ndarray
    blended: np.ndarray

    @classmethod
    def of(
        cls,
        parts: np.ndarray,
        summed: np.ndarray,
        found: np.ndarray,
        beam: np.ndarray,
        together: bool,
    ) -> Self:
        """Plan the fits of targets' `parts`, beside the Gaussians that the search `found`.

        Targets that are `summed` need no terms for their neighbours. If the targets are not
        `together`, each is planned as if there were no other.
        """
        owner = parts["target"]
        part, near, overlap = overlapping(parts, found)
        inside = squared_distance(found["xy"][near] - parts["xy"][part], parts["ellipse"][part])
        own = (overlap > SAME) | (inside < np.where(summed[owner[part]], 1, OWN_BEAMS**2))
        if together:
            best = np.zeros(len(found))
            np.maximum.at(best, near[own], overlap[own])
            own &= overlap == best[near]
            # A shallow image may show several held Gaussians as one blur that matches none.
            sure = own & (summed[owner[part]] | ~_is_broad(found[near], parts[part]))
            blur = determinants(found["ellipse"][near]) > _BLUR_AREA**2 * determinants(beam)
            several = np.bincount(owner)[owner[part]] > 1
            own |= blur & ~np.isin(near, near[sure]) & (overlap > np.where(several, _FAR, _CLOSE))
        claims = part[own], near[own]
        beside = (overlap > _FAR) & ~summed[owner[part]]
        beside &= ~_is_broad(found[near], parts[part])
        beside &= ~np.isin(
            owner[part] * len(found) + near, owner[claims[0]] * len(found) + claims[1]
        )
        strangers = np.zeros(0, int), np.zeros(0, int), np.zeros(0)
        if together:
            # What a fitted target claims is then fitted in that target's own shape.
            beside &= ~np.isin(near, claims[1][~summed[owner[claims[0]]]])
            a, b, shared = overlapping(parts, parts)
            kept = (owner[a] != owner[b]) & (shared > _FAR) & ~summed[owner[a]] & ~summed[owner[b]]
            strangers = _strongest(owner[a[kept]], b[kept], shared[kept])
        newcomers = _strongest(owner[part[beside]], near[beside], overlap[beside])

        target, other, shared = strangers
        first = parts[np.searchsorted(owner, target)]
        # Only its held shape tells a close neighbour apart. Freeing a far one's costs little.
        free = (shared < _CLOSE) & ~_is_broad(parts[other], first)
        terms = np.concatenate(
            [
                _terms(owner, parts, False, np.arange(len(parts))),
                _terms(target, parts[other], free),
                _terms(newcomers[0], found[newcomers[1]], True),
            ]
        )
        users, used = np.append(owner, target), np.append(np.arange(len(parts)), other)
        user, claim = ranges(*np.searchsorted(claims[0], [used, used + 1]))
        blended = np.zeros(len(summed), bool)
        for each, _, amount in (strangers, newcomers):
            blended[each[amount > _CLOSE]] = True
        return cls(
            terms[np.argsort(terms["target"], kind="stable")],
            np.unique([users[user], claims[1][claim]], axis=1),
            blended,
        )


def with_background(terms: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Give some targets the terms of a smooth background, so that their fits are blind to one."""
    under = terms[np.searchsorted(terms["target"], targets)]
    under["ellipse"] *= _BACKGROUND_AREA
    terms = np.append(terms, _terms(targets, under, True))
    return terms[np.argsort(terms["target"], kind="stable")]


def _is_broad(neighbours: np.ndarray, parts: np.ndarray) -> np.ndarray:
    return determinants(neighbours["ellipse"]) > _BROAD_AREA**2 * determinants(parts["ellipse"])


def _strongest(
    target: np.ndarray, neighbour: np.ndarray, overlap: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keep each pair once, and only each target's neighbours that overlap it most."""
    order = np.lexsort((-overlap, target))
    order = order[
        np.sort(np.unique([target[order], neighbour[order]], axis=1, return_index=True)[1])
    ]
    rank = np.arange(len(order)) - np.searchsorted(target[order], target[order])
    order = order[rank < _MOST_NEIGHBOURS]
    return target[order], neighbour[order], overlap[order]


def _terms(
    target: np.ndarray, gaussians: np.ndarray, free: np.ndarray | bool, part: np.ndarray | int = -1
) -> np.ndarray:
    """Make one term for each Gaussian, or six for one whose place and shape are `free`."""
    counts = np.where(np.broadcast_to(free, len(target)), len(_POWERS), 1)
    row, power = ranges(np.zeros_like(counts), counts)
    terms = np.zeros(len(row), TERM)
    terms["target"], terms["powers"] = target[row], _POWERS[power]
    terms["xy"], terms["ellipse"] = gaussians["xy"][row], gaussians["ellipse"][row]
    terms["part"] = np.broadcast_to(part, len(target))[row]
    return terms
