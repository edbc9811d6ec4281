"""Join groups of Gaussians into sources, the likeliest pairs first."""

from collections.abc import Callable

import numpy as np

from radiosift.continuum.associate.chance import COMPLEX, AmongTheLike, odds_against_chance
from radiosift.continuum.associate.evidence import evidence
from radiosift.continuum.associate.groups import TOUCHING_GAP, Groups, Pieces
from radiosift.core.gaussians import squared_distance
from radiosift.core.neighbours import chained
from radiosift.models.runtime import Model

Judge = Callable[[Groups, np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From the arguments of `evidence` to the log-odds that each asked pair is one source."""

_MOST_ROUNDS = 20
# A row is grouped rightly unless it gains or lacks a part with this share of the flux.
_MATTERS = 0.2
# A core is within this share of its source's FWHM from the centroid.
_CENTRAL = 0.1
_ISLAND_SIGMA = 3.0


def by_model(model: Model) -> Judge:
    """Judge by the association model and by the field's own density, with its card's weights."""
    weights = model.card.details

    def judge(
        groups: Groups, a: np.ndarray, b: np.ndarray, gap: np.ndarray, asked: np.ndarray
    ) -> np.ndarray:
        batches = evidence(groups, a, b, gap, asked)
        odds = np.concatenate([model.run(evidence=each)[:, 0] for each in batches])
        odds = weights["model_weight"] * odds + weights["link_log_odds"]
        excess = AmongTheLike.of(groups, a, b).excess(weights["usual_paired_share"])
        odds += weights["field_weight"] * excess[asked]
        detached = (gap >= TOUCHING_GAP) & (groups.count[a] + groups.count[b] >= COMPLEX)
        odds += weights["detached_log_odds"] * detached[asked]
        # Where chance rules a pair out, the model's doubt counts only in part.
        doubt = weights["doubt_weight"] * np.minimum(odds, 0)
        odds = np.maximum(odds, odds_against_chance(groups, a, b, gap)[asked] + doubt)
        return np.where(_seen_against(groups, a[asked], b[asked]), -np.abs(odds), odds)

    return judge


def _seen_against(groups: Groups, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Say where `b` is a compact source on the smooth emission of `a`, and is not its core.

    To join it would lose a source, while to leave it out costs `a` nothing that matters.
    """
    lone = groups.pieces.fitted["foreground"][groups.top[b]] & (groups.count[b] == 1)
    central = squared_distance(groups.xy[a] - groups.xy[b], groups.ellipse[a]) < _CENTRAL**2
    return lone & ~central & (groups.flux[b] < _MATTERS * groups.flux[a])


def touching(pieces: Pieces) -> np.ndarray:
    """List the pairs that are in one island above 3 sigma, or on one of extended emission."""
    on = np.flatnonzero(pieces.island >= 0)
    _, first, island = np.unique(pieces.island[on], return_index=True, return_inverse=True)
    return np.hstack([pieces.touching[:, pieces.saddle > _ISLAND_SIGMA], [on, on[first][island]]])


def link(pieces: Pieces, labels: np.ndarray, judge: Judge) -> tuple[np.ndarray, np.ndarray]:
    """Join the groups that `labels` number from 0, until no pair is likelier than not to be one.

    A joined group is judged afresh as a whole, so one doubtful link cannot chain two sources.

    Returns
    -------
    labels : ndarray, shape (piece,)
    association : ndarray, shape (group,)
        The chance that every join that matters is right, and that none is missing.
    """
    if not len(labels):
        return labels, np.zeros(0)
    groups, doubts = Groups(pieces, labels), [np.zeros((3, 0))]
    active = np.ones(len(groups), bool)
    for _ in range(_MOST_ROUNDS):
        a, b, gap = groups.pairs()
        if not len(asked := np.flatnonzero(active[a] | active[b])):
            break
        odds, a, b = judge(groups, a, b, gap, asked), a[asked], b[asked]
        best = np.zeros(len(groups), odds.dtype)
        np.maximum.at(best, np.append(a, b), np.tile(odds, 2))
        # A group joins its likeliest partner, unless that is about to join another.
        moves = (odds > 0) & (odds == best[b])
        moves &= ~np.isin(a, b[moves])
        # Of the pairs that stay apart, those that will not be asked again are settled.
        apart = (best[a] <= 0) & (best[b] <= 0)
        for own, other, right in (
            (b[moves], b[moves], odds[moves]),
            (a[apart], b[apart], -odds[apart]),
            (b[apart], a[apart], -odds[apart]),
        ):
            doubts.append(np.array([groups.top[own], groups.flux[other], right]))
        if not moves.any():
            break
        joined = chained(len(groups), a[moves], b[moves])
        groups, active = Groups(pieces, joined[groups.labels]), np.bincount(joined, best) > 0
    piece, flux, odds = np.hstack(doubts)
    owner = groups.labels[piece.astype(int)]
    surprise = np.logaddexp(0, -odds) * (flux > _MATTERS * groups.flux[owner])
    return groups.labels, np.exp(-np.bincount(owner, surprise, len(groups)))
