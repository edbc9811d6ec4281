"""What the association model learns from: pairs of groups, as a linking meets them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.continuum.associate.evidence import evidence
from radiosift.continuum.associate.grouping import tied
from radiosift.continuum.associate.groups import Groups, Pieces
from radiosift.continuum.associate.linking import link
from radiosift.continuum.scores import ScanScores
from radiosift.core.gaussians import squared_distance
from radiosift.core.outcomes import OBVIOUS_SNR
from radiosift.models.card import DEFAULT_IMAGE_FINDER
from radiosift.models.runtime import Model
from radiosift.simulate.continuum import MockImage
from radiosift.training.continuum.examples import scan_image, true_parents
from radiosift.training.rows import ExampleRows

_MOST_PAIRS = 120


@dataclass(frozen=True)
class PairExamples(ExampleRows):
    """The evidence on each pair, and whether it is one source."""

    evidence: np.ndarray
    linked: np.ndarray


@dataclass(frozen=True)
class LinkingField(ExampleRows):
    """A mock's Gaussians, with the group in which each starts and the source that it is part of.

    `island` is as `Pieces` has it. `beam` and `beams` are the image's, repeated for each.
    """

    fitted: np.ndarray
    island: np.ndarray
    beam: np.ndarray
    beams: np.ndarray
    group: np.ndarray
    parent: np.ndarray

    @classmethod
    def of(cls, mock: MockImage) -> Self:
        scan = scan_image(mock.cube())
        wanted = ScanScores.of(scan, Model(DEFAULT_IMAGE_FINDER, "cpu")).plausible
        wanted &= scan.fitted["sign"] > 0
        fitted = scan.fitted[wanted]
        return cls(
            fitted=fitted,
            island=scan.extended.island_of(fitted),
            beam=np.tile(scan.grid.beam, (len(fitted), 1, 1)),
            beams=np.full(len(fitted), scan.beams),
            group=tied(scan, wanted),
            parent=true_parents(mock, fitted, scan.grid)[0],
        )

    def pairs(
        self, rng: np.random.Generator, pupil: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> list[PairExamples]:
        """Link the Gaussians, and give some of the pairs that were judged, round by round.

        Only true pairs are joined, unless a `pupil` turns evidence into log-odds. Its mistakes then
        lead to groups that a faultless linking never meets.
        """
        found: list[PairExamples] = []
        clear: list[np.ndarray] = []

        def teach(
            groups: Groups, a: np.ndarray, b: np.ndarray, gap: np.ndarray, asked: np.ndarray
        ) -> np.ndarray:
            parent, one, other = self.parent[groups.top], a[asked], b[asked]
            linked = (parent[one] == parent[other]) & (parent[one] >= 0)
            found.append(PairExamples(np.vstack([*evidence(groups, a, b, gap, asked)]), linked))
            clear.append(groups.snr[other] > OBVIOUS_SNR)
            if pupil is not None:
                return pupil(found[-1].evidence)
            # Roughly the nearest first.
            apart = squared_distance(
                groups.xy[one] - groups.xy[other], groups.ellipse[one] + groups.ellipse[other]
            )
            return np.where(linked, rng.lognormal(0, 0.5, len(asked)) / (1 + apart), -1)

        if len(self):
            link(
                Pieces.of(self.fitted, self.island, self.beam[0], self.beams[0]), self.group, teach
            )
        # A crowded field's faint pairs would swamp the rest. The choice is blind to the labels.
        obvious = sum(each.sum() for each in clear)
        faint = sum(map(len, clear)) - obvious
        return [
            pairs[rng.random(len(pairs)) * np.where(own, obvious, faint) < _MOST_PAIRS]
            for pairs, own in zip(found, clear, strict=True)
        ]
