"""What the association model learns from: pairs of groups, as a faultless linking meets them."""

from dataclasses import dataclass

import numpy as np

from radiosift.continuum.associate.evidence import evidence
from radiosift.continuum.associate.grouping import Grouping
from radiosift.continuum.associate.groups import Groups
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


def pair_examples(mock: MockImage, rng: np.random.Generator) -> PairExamples:
    scan, found, clear = scan_image(mock.cube()), [], []
    wanted = ScanScores.of(scan, Model(DEFAULT_IMAGE_FINDER, "cpu")).plausible
    wanted &= scan.fitted["sign"] > 0
    parents = true_parents(mock, scan.fitted[wanted], scan.grid)[0]

    def teach(
        groups: Groups, a: np.ndarray, b: np.ndarray, gap: np.ndarray, asked: np.ndarray
    ) -> np.ndarray:
        """Join the true pairs, roughly the nearest first."""
        parent, one, other = parents[groups.top], a[asked], b[asked]
        linked = (parent[one] == parent[other]) & (parent[one] >= 0)
        found.append(PairExamples(evidence(groups, a, b, gap, asked), linked))
        clear.append(groups.snr[other] > OBVIOUS_SNR)
        apart = squared_distance(
            groups.xy[one] - groups.xy[other], groups.ellipse[one] + groups.ellipse[other]
        )
        return np.where(linked, rng.lognormal(0, 0.5, len(asked)) / (1 + apart), -1)

    Grouping.of(scan, wanted, teach)
    if not found:
        return PairExamples(np.zeros((0, 0), np.float32), np.zeros(0, bool))
    examples, obvious = PairExamples.join(found), np.concatenate(clear)
    # A crowded field's faint pairs would swamp the rest. The choice is blind to the labels.
    chance = _MOST_PAIRS / np.where(obvious, obvious.sum(), np.sum(~obvious))
    return examples[rng.random(len(examples)) < chance]
