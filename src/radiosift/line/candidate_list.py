"""The third pass: one list of possible galaxies for the whole cube, with their probabilities."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.core.reliability import (
    LEAST_PROBABILITY,
    LOWEST_SCORE,
    Calibration,
    FalseRate,
    probabilities,
    reliable_count,
)
from radiosift.execution.workers import Workers
from radiosift.line.detect.candidates import as_candidate, centres
from radiosift.line.detect.merging import best_of_each_galaxy
from radiosift.line.detect.scan import Scan
from radiosift.line.measure.apertures import cutout_window
from radiosift.line.measure.segment_all import file_order, segment_galaxies
from radiosift.line.measure.segmentation import GridMask
from radiosift.line.measure.sources import cube_mask, measure_source
from radiosift.line.noise.model import NoiseModel
from radiosift.line.source import Source
from radiosift.models.runtime import Model

_HIGHEST_SCORE = 60.0
_SOURCES_PER_TASK = 128


@dataclass(frozen=True)
class CandidateList:
    """Every possible galaxy, most certain first, before any cut.

    `candidates` are CANDIDATE rows, and `outlines` those of the bright ones, by row.
    """

    candidates: np.ndarray
    outlines: dict[int, GridMask]
    probability: np.ndarray
    noise: NoiseModel
    false: FalseRate
    calibration: Calibration

    @classmethod
    def run(cls, scan: Scan, model: Model, workers: Workers, negative: bool = False) -> Self:
        calibration = model.calibration
        candidates, noise, voxels = scan.run(model, workers)
        score, snr = candidates["score"], candidates["snr"]
        with workers.timing("select"):
            best = best_of_each_galaxy(candidates, noise.grid)
            by_sign = {sign: best[candidates["sign"][best] == sign] for sign in (1, -1)}
            false = FalseRate.fit(score[by_sign[-1]], snr[by_sign[-1]], voxels, calibration)
        kept, chances, outlines = [], [], dict[int, GridMask]()
        for rows in (by_sign[1], by_sign[-1]) if negative else (by_sign[1],):
            likely = rows[probabilities(score[rows], false, calibration) >= LEAST_PROBABILITY]
            found, parts = segment_galaxies(candidates[likely], noise, workers)
            outlines |= {int(likely[number]): outline for number, outline in found.items()}
            kept.append(np.delete(rows, parts))
            # A large galaxy has many candidates, so sources are counted again now it has one.
            chances.append(probabilities(score[kept[-1]], false, calibration))
        rows, probability = np.concatenate(kept), np.concatenate(chances)
        order = np.lexsort((-score[rows], -probability))
        rows, probability = rows[order], probability[order]
        outlined = np.flatnonzero(np.isin(rows, list(outlines))).tolist()
        by_row = {place: outlines[rows[place]] for place in outlined}
        return cls(candidates[rows], by_row, probability, noise, false, calibration)

    @property
    def places(self) -> np.ndarray:
        """The (x, y, z) of each row."""
        return centres(self.candidates)

    @property
    def scores(self) -> np.ndarray:
        return self.candidates["score"]

    def measure(self, rows: Iterable[int], workers: Workers) -> list[Source]:
        """The fourth pass: measure some of the rows on full-resolution windows."""
        rows, noise, grid = list(rows), self.noise, self.noise.grid
        candidates, outlines = self.candidates[rows], list(map(self.outlines.get, rows))
        if grid.cube.wavelets and not workers.cluster:
            with workers.timing("measure"):
                lines = (as_candidate(row).line for row in candidates)
                boxes = (cube_mask(*each, grid)[0] for each in zip(lines, outlines, strict=True))
                # With the margins that the products need, so that those decode nothing again.
                grid.cube.preload((cutout_window(box, grid) for box in boxes), workers.map)
        return measure_in_order(
            lambda number: measure_source(
                as_candidate(candidates[number]), outlines[number], noise
            ),
            centres(candidates),
            noise,
            workers,
        )

    def passing_score(self, reliability: float) -> float:
        """The score that one more galaxy would need to enter the catalogue."""
        low, high = LOWEST_SCORE, _HIGHEST_SCORE
        while high - low > 0.01:
            middle = (low + high) / 2
            scores = np.sort(np.append(self.scores, middle))[::-1]
            kept = reliable_count(probabilities(scores, self.false, self.calibration), reliability)
            low, high = (low, middle) if kept and scores[kept - 1] <= middle else (middle, high)
        return high


def measure_in_order(
    measure: Callable[[int], Source], xyz: np.ndarray, noise: NoiseModel, workers: Workers
) -> list[Source]:
    """Call `measure` with the number of each place, in the order in which the file holds them."""
    order = file_order(noise.grid.from_cube(xyz), noise)
    tasks = np.split(order, range(_SOURCES_PER_TASK, len(order), _SOURCES_PER_TASK))
    done = workers.run("measure", lambda task: list(map(measure, task.tolist())), tasks)
    sources = [source for some in done for source in some]
    return [sources[number] for number in np.argsort(order).tolist()]
