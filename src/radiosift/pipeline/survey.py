"""The third pass: one list of possible galaxies for the whole cube, with their probabilities."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.detect.judging import LOWEST_SCORE
from radiosift.detect.merging import drop_echoes, merge_duplicates
from radiosift.detect.reliability import LEAST_PROBABILITY, FalseRate, probabilities, reliable_count
from radiosift.measure.sources import Outline, cube_mask, measure_source, outline_galaxies
from radiosift.models.card import Calibration
from radiosift.noise.model import NoiseModel
from radiosift.pipeline.search import Search
from radiosift.pipeline.workers import Workers
from radiosift.products.cutouts import cutout_window
from radiosift.source import Candidate, Source

_HIGHEST_SCORE = 60.0


@dataclass(frozen=True)
class Survey:
    """Every possible galaxy, most certain first, before any cut."""

    outlines: list[Outline]
    probability: np.ndarray
    noise: NoiseModel
    false: FalseRate
    calibration: Calibration

    @classmethod
    def run(cls, search: Search, workers: Workers, negative: bool = False) -> Self:
        calibration = search.model.calibration
        candidates, noise, voxels = search.run(workers)
        with workers.timing("select"):
            candidates = drop_echoes(merge_duplicates(candidates, noise.grid), noise.grid)
            flipped = np.array(
                [(each.score, each.snr) for each in candidates if each.sign < 0]
            ).reshape(-1, 2)
            false = FalseRate.fit(flipped[:, 0], flipped[:, 1], voxels, calibration)

            def chances(group: list[Candidate]) -> np.ndarray:
                return probabilities(np.array([each.score for each in group]), false, calibration)

            outlines: list[Outline] = []
            probability: np.ndarray = np.zeros(0)
            for sign in (1, -1) if negative else (1,):
                group = [each for each in candidates if each.sign == sign]
                likely = np.count_nonzero(chances(group) >= LEAST_PROBABILITY)
                found = outline_galaxies(group[:likely], noise, workers.map)
                found += map(Outline, group[likely:])
                outlines += found
                # A large galaxy has many candidates, so sources are counted again now it has one.
                probability = np.append(probability, chances([each.candidate for each in found]))
        order = np.lexsort((np.array([-each.candidate.score for each in outlines]), -probability))
        return cls(
            [outlines[index] for index in order], probability[order], noise, false, calibration
        )

    @property
    def places(self) -> np.ndarray:
        """The (x, y, z) of each outline."""
        return np.array([each.candidate.line.xyz for each in self.outlines]).reshape(-1, 3)

    @property
    def scores(self) -> np.ndarray:
        return np.array([each.candidate.score for each in self.outlines])

    def measure(self, rows: Iterable[int], workers: Workers) -> list[Source]:
        """The fourth pass: measure some of the outlines on full-resolution windows."""
        grid = self.noise.grid
        with workers.timing("measure"):
            masks = [(self.outlines[row], *cube_mask(self.outlines[row], grid)) for row in rows]
            # With the margins that the products need, so that those decode nothing again.
            grid.cube.preload((cutout_window(window, grid) for _, window, _ in masks), workers.map)
        return workers.run("measure", lambda each: measure_source(*each, self.noise), masks)

    def passing_score(self, reliability: float) -> float:
        """The score that one more galaxy would need to enter the catalogue."""
        low, high = LOWEST_SCORE, _HIGHEST_SCORE
        while high - low > 0.01:
            middle = (low + high) / 2
            scores = np.sort(np.append(self.scores, middle))[::-1]
            kept = reliable_count(probabilities(scores, self.false, self.calibration), reliability)
            low, high = (low, middle) if kept and scores[kept - 1] <= middle else (middle, high)
        return high
