"""Decide which Gaussians of an image are real, and which belong together."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.continuum.associate.network_inputs import ComponentField
from radiosift.core.gaussians import determinants, peak_of, profile, shape_axes
from radiosift.core.neighbours import near_pairs
from radiosift.core.reliability import LOWEST_SCORE, Calibration
from radiosift.models import continuum_layout as layout
from radiosift.models.continuum_layout import Kind
from radiosift.models.runtime import Model

THRESHOLD_CALIBRATION = Calibration(
    false_per_voxel=4e-3, false_slope=0.9, true_slope=0.15, error_factors={}
)
"""Of `ComponentScores.of_threshold`. As in every calibration for images, a voxel is a beam."""

_BATCH = 4096
# A link counts for less if only one of its ends has the other among its neighbours.
_ONE_SIDED = -1.0
_ISLAND_SIGMA, _CLEAR_SNR = 3.0, 7.0
_EXTENDED_AREA = 1.5


@dataclass(frozen=True)
class ComponentScores:
    """For each Gaussian: the log-odds that it is real, its Kind, and its links to the field's.

    `neighbours` (padded with -1) and `odds` have shape (n, image_views.NEIGHBOURS).
    """

    score: np.ndarray
    kind: np.ndarray
    neighbours: np.ndarray
    odds: np.ndarray

    @classmethod
    def of_network(
        cls,
        model: Model,
        field: ComponentField,
        rows: np.ndarray,
        mapper: Callable[..., Iterable] = map,
    ) -> Self:
        """`rows` are the field's own, or others that are to be seen as if they were."""

        def score_components(start: int) -> tuple[np.ndarray, np.ndarray]:
            inputs, neighbours = field.view(rows[start : start + _BATCH], rows is field.fitted)
            return model.run(**inputs), neighbours

        done = [(np.zeros((0, layout.LINKS.stop)), np.zeros((0, layout.NEIGHBOURS), int))]
        done += mapper(score_components, range(0, len(rows), _BATCH))
        answers, neighbours = map(np.concatenate, zip(*done, strict=True))
        kind = answers[:, layout.KINDS].argmax(axis=1)
        return cls(answers[:, layout.SCORE], kind, neighbours, answers[:, layout.LINKS])

    @classmethod
    def of_threshold(cls, field: ComponentField, rows: np.ndarray, least_snr: float) -> Self:
        """Without a network: significance alone, and one source to an island."""
        fitted, beam = field.fitted, field.beam
        reach = 2 * shape_axes(rows["ellipse"])[0]
        row, other = near_pairs(rows["xy"], reach, fitted["xy"])
        offset = fitted["xy"][other] - rows["xy"][row]
        lowest = np.min(
            [
                peak_of(rows["integrated_flux"], rows["ellipse"], beam)[row]
                * profile(share * offset, rows["ellipse"][row])
                + peak_of(fitted["integrated_flux"], fitted["ellipse"], beam)[other]
                * profile((1 - share) * offset, fitted["ellipse"][other])
                for share in (0.2, 0.35, 0.5, 0.65, 0.8)
            ],
            axis=0,
        )
        joined = np.flatnonzero((lowest > _ISLAND_SIGMA * rows["rms"][row]) & offset.any(axis=1))
        slot = np.arange(len(joined)) - np.searchsorted(row[joined], row[joined])
        neighbours = np.full((len(rows), slot.max(initial=0) + 1), -1)
        neighbours[row[joined], slot] = other[joined]
        large = determinants(rows["ellipse"]) > _EXTENDED_AREA**2 * determinants(beam)
        # A fit with a free shape climbs on the noise, so faint ones count as they were first seen.
        snr = np.where(
            rows["snr"] > _CLEAR_SNR, rows["snr"], np.fmin(rows["snr"], rows["seed_snr"])
        )
        score = (snr.astype(float) ** 2 - least_snr**2) / 2 + LOWEST_SCORE
        score[rows["mirrored"]] = LOWEST_SCORE
        kind = np.where(large & (rows["snr"] > 5), Kind.EXTENDED, Kind.COMPACT)
        return cls(score, kind, neighbours, np.full(neighbours.shape, 10.0))

    @property
    def attached(self) -> np.ndarray:
        """Whether each is more likely than not to be part of a neighbour."""
        return np.any((self.odds > 0) & (self.neighbours >= 0), axis=1)

    def independence(
        self, source: np.ndarray, totals: np.ndarray, probability: np.ndarray
    ) -> np.ndarray:
        """For each source, the chance that it is not after all part of a brighter neighbour."""
        row, slot = np.nonzero(self.neighbours >= 0)
        mine, theirs = source[row], source[self.neighbours[row, slot]]
        flux = np.bincount(source, totals)
        fainter, brighter = np.where(flux[mine] < flux[theirs], [mine, theirs], [theirs, mine])
        apart = mine != theirs
        keys, pair = np.unique(fainter[apart] * len(flux) + brighter[apart], return_inverse=True)
        odds = np.bincount(pair, self.odds[row, slot][apart]) / np.bincount(pair)
        fainter, brighter = np.divmod(keys, max(len(flux), 1))
        doubt = np.zeros(len(flux))
        np.maximum.at(doubt, fainter, probability[brighter] * (1 + np.tanh(odds / 2)) / 2)
        return 1 - np.minimum(doubt, 0.5)

    def groups(self) -> np.ndarray:
        """A number from 0 for each Gaussian's source. For verdicts on a field's own rows.

        Links are taken strongest first, and two groups join only if all the links between them,
        together, favour it. So one doubtful link cannot chain two doubles into one.
        """
        count = len(self.score)
        row, slot = np.nonzero(self.neighbours >= 0)
        other = self.neighbours[row, slot]
        keys, pair, sides = np.unique(
            np.minimum(row, other) * count + np.maximum(row, other),
            return_inverse=True,
            return_counts=True,
        )
        odds = np.bincount(pair, self.odds[row, slot]) / sides + _ONE_SIDED * (sides == 1)
        a, b = np.divmod(keys, max(count, 1))
        linked = np.zeros(count, bool)
        linked[a[odds > 0]] = linked[b[odds > 0]] = True
        order = np.flatnonzero(linked[a] & linked[b])
        order = order[np.argsort(-odds[order], kind="stable")]
        # As chances, so that many distant pairs in a large source cannot outvote its near ones.
        links = list(
            zip(
                a[order].tolist(), b[order].tolist(), np.tanh(odds[order] / 4).tolist(), strict=True
            )
        )
        between: dict[int, dict[int, float]] = defaultdict(dict)
        for one, two, weight in links:
            between[one][two] = between[two][one] = weight
        labels, members = list(range(count)), dict[int, list[int]]()
        for one, two, weight in links:
            if weight <= 0:
                break
            kept, gone = labels[one], labels[two]
            if kept == gone or between[kept][gone] <= 0:
                continue
            for third, more in between.pop(gone).items():
                del between[third][gone]
                if third != kept:
                    between[kept][third] = between[third][kept] = between[kept].get(third, 0) + more
            moved = members.pop(gone, [gone])
            members.setdefault(kept, [kept]).extend(moved)
            for each in moved:
                labels[each] = kept
        return np.unique(np.array(labels, int), return_inverse=True)[1]
