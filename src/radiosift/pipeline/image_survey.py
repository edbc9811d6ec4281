"""One list of possible sources for a whole image, with their probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.detect.grouping import Verdicts
from radiosift.detect.reliability import LOWEST_SCORE, FalseRate, probabilities
from radiosift.gaussians import COMPONENT, EXTENDED_BEAMS, Kind, determinants
from radiosift.measure.components.combining import combine
from radiosift.measure.components.fitting import overlaps
from radiosift.measure.components.pairs import rejoin_pairs
from radiosift.measure.components.sizes import settle
from radiosift.models.card import Calibration
from radiosift.models.image_views import Field
from radiosift.neighbours import ranges
from radiosift.pipeline.image_search import ImageSearch
from radiosift.source import Quality

Judge = Callable[[Field, np.ndarray], Verdicts]

# Beyond this a score only orders the sources, and all of them are certain.
_CERTAIN_SCORE = 25.0
# Where negative sources are expected, only fainter peaks are put down to noise.
_NOISE_SNR = 5.0


@dataclass(frozen=True)
class ImageSurvey:
    """Every possible source as gaussians.SOURCE, most certain first, and their components."""

    sources: np.ndarray
    components: np.ndarray

    @classmethod
    def of(
        cls, search: ImageSearch, judge: Judge, calibration: Calibration, negative: bool = False
    ) -> Self:
        positive, flipped = search.field(1), search.field(-1).seen
        # Noise makes as many negative peaks as positive ones, so judged alike they count the false.
        mirrored = judge(positive, flipped)
        loose = ~mirrored.attached & (mirrored.score > LOWEST_SCORE)
        if negative:
            loose &= flipped["snr"] < _NOISE_SNR
        false = FalseRate.fit(
            mirrored.score[loose], flipped["snr"][loose], search.beams, calibration
        )
        parts: list[np.ndarray] = []
        scores: list[np.ndarray] = []
        for field in (positive, search.field(-1)) if negative else (positive,):
            components, score = _sources_of(
                field, judge(field, field.seen), false, calibration, search
            )
            components["source"] += sum(map(len, scores))
            parts.append(components)
            scores.append(score)
        components, score = np.concatenate(parts), np.concatenate(scores)
        sources = combine(components, len(score), search.beam)
        small = sources["major"] < EXTENDED_BEAMS * determinants(search.beam) ** 0.25
        sources["kind"][small] = Kind.COMPACT
        order = np.lexsort((-sources["snr"], -sources["probability"]))
        return cls(sources, components).taken(order[score[order] > LOWEST_SCORE])

    def taken(self, rows: np.ndarray) -> Self:
        """Those sources, in that order, each with its components. One may be taken twice."""
        parts = self.components[np.argsort(self.components["source"], kind="stable")]
        starts = np.searchsorted(parts["source"], rows)
        owner, taken = ranges(starts, starts + self.sources["components"][rows])
        parts = parts[taken]
        parts["source"] = owner
        return type(self)(self.sources[rows], parts)


def _sources_of(
    field: Field,
    verdicts: Verdicts,
    false: FalseRate,
    calibration: Calibration,
    search: ImageSearch,
) -> tuple[np.ndarray, np.ndarray]:
    """The components of one sign, and the score of each source that they name."""
    source = verdicts.groups()
    # The best part decides, and others that would pass on their own add to it.
    best = np.full(source.max(initial=-1) + 1, -np.inf)
    np.maximum.at(best, source, verdicts.score)
    score = np.minimum(best, 0) + np.bincount(source, np.maximum(verdicts.score, 0))
    order = np.argsort(-score, kind="stable")[: np.count_nonzero(score > LOWEST_SCORE)]
    probability = np.zeros(len(score))
    probability[order] = probabilities(np.minimum(score[order], _CERTAIN_SCORE), false, calibration)

    probability *= verdicts.independence(source, field.seen["total"], probability)
    # Rounded, so that those that are equally certain are listed by signal-to-noise.
    probability = probability.round(3)

    seen, kept = rejoin_pairs(field.seen, source)
    source, kind = source[kept], verdicts.kind[kept]
    components, members = np.zeros(len(seen), COMPONENT), np.bincount(source)
    # Lobes are larger than single sources tend to be, so each kind has its own sizes.
    for parts in (False, True):
        alike = (members[source] > 1) == parts
        weights = probability[source[alike]]
        components[alike] = settle(
            seen[alike], field.beam, weights, search.grid.step, search.floor, parts
        )
    components["source"], components["probability"] = source, probability[source]
    components["kind"] = np.where(kind == Kind.ARTEFACT, Kind.COMPACT, kind)
    a, b, _ = overlaps(seen)
    for one, other in ((a, b), (b, a)):
        blended = (source[one] != source[other]) & (probability[source[other]] > 0.5)
        components["flags"][one[blended]] |= Quality.BLENDED
    return components, score
