"""One list of possible sources for a whole image, with their probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.continuum.associate.grouping import ComponentScores
from radiosift.continuum.associate.network_inputs import ComponentField
from radiosift.continuum.fit.fitting import overlaps
from radiosift.continuum.fit.pairs import rejoin_pairs
from radiosift.continuum.fit.scan import ImageScan
from radiosift.continuum.measure.combining import combine
from radiosift.continuum.measure.sizes import deconvolve_sizes
from radiosift.continuum.records import COMPONENT, EXTENDED_BEAMS
from radiosift.core.gaussians import determinants
from radiosift.core.neighbours import ranges
from radiosift.core.quality import Quality
from radiosift.core.reliability import LOWEST_SCORE, Calibration, FalseRate, probabilities
from radiosift.models.continuum_layout import Kind

Scorer = Callable[[ComponentField, np.ndarray], ComponentScores]

# Beyond this a score only orders the sources, and all of them are certain.
_CERTAIN_SCORE = 25.0
# Where negative sources are expected, only fainter peaks are put down to noise.
_NOISE_SNR = 5.0


@dataclass(frozen=True)
class ImageCandidateList:
    """Every possible source as records.SOURCE, most certain first, and their components."""

    sources: np.ndarray
    components: np.ndarray

    @classmethod
    def of(
        cls,
        search: ImageScan,
        score_components: Scorer,
        calibration: Calibration,
        negative: bool = False,
    ) -> Self:
        positive, flipped = search.field(1), search.field(-1).fitted
        # Noise makes as many negative peaks as positive ones, so judged alike they count the false.
        mirrored = score_components(positive, flipped)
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
                field, score_components(field, field.fitted), false, calibration, search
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
    field: ComponentField,
    component_scores: ComponentScores,
    false: FalseRate,
    calibration: Calibration,
    search: ImageScan,
) -> tuple[np.ndarray, np.ndarray]:
    """The components of one sign, and the score of each source that they name."""
    source = component_scores.groups()
    # The best part decides, and others that would pass on their own add to it.
    best = np.full(source.max(initial=-1) + 1, -np.inf)
    np.maximum.at(best, source, component_scores.score)
    score = np.minimum(best, 0) + np.bincount(source, np.maximum(component_scores.score, 0))
    order = np.argsort(-score, kind="stable")[: np.count_nonzero(score > LOWEST_SCORE)]
    probability = np.zeros(len(score))
    probability[order] = probabilities(np.minimum(score[order], _CERTAIN_SCORE), false, calibration)

    probability *= component_scores.independence(
        source, field.fitted["integrated_flux"], probability
    )
    # Rounded, so that those that are equally certain are listed by signal-to-noise.
    probability = probability.round(3)

    fitted, kept = rejoin_pairs(field.fitted, source)
    source, kind = source[kept], component_scores.kind[kept]
    components, members = np.zeros(len(fitted), COMPONENT), np.bincount(source)
    # Lobes are larger than single sources tend to be, so each kind has its own sizes.
    for parts in (False, True):
        alike = (members[source] > 1) == parts
        weights = probability[source[alike]]
        components[alike] = deconvolve_sizes(
            fitted[alike], field.beam, weights, search.grid.step, search.floor, parts
        )
    components["source"], components["probability"] = source, probability[source]
    components["kind"] = np.where(kind == Kind.ARTEFACT, Kind.COMPACT, kind)
    a, b, _ = overlaps(fitted)
    for one, other in ((a, b), (b, a)):
        blended = (source[one] != source[other]) & (probability[source[other]] > 0.5)
        components["flags"][one[blended]] |= Quality.BLENDED
    return components, score
