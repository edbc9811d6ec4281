"""`--at`: a row for each given position, in place of the blind catalogue."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.detect.candidates import as_candidate
from radiosift.detect.reliability import LEAST_PROBABILITY
from radiosift.io.positions import line_widths_kms
from radiosift.measure.apertures import distance2
from radiosift.measure.forced import measure_at
from radiosift.pipeline.mirror import Mirror
from radiosift.pipeline.positions import Positions
from radiosift.pipeline.request import TableLike
from radiosift.pipeline.survey import Survey, measure_in_order
from radiosift.pipeline.workers import Workers
from radiosift.source import Source

DEFAULT_WIDTH_KMS = 200.0


@dataclass(frozen=True)
class Targets:
    """`positions` are in the file's cube, and `xyz` in the one that is searched."""

    positions: Positions
    xyz: np.ndarray
    width_kms: np.ndarray

    @classmethod
    def read(cls, given: TableLike, mirror: Mirror) -> Self:
        positions = Positions.read(given, mirror.cube)
        widths = line_widths_kms(positions.table, mirror.cube, positions.xyz[:, 2])
        widths = np.where(widths > 0, widths, DEFAULT_WIDTH_KMS)
        return cls(positions, mirror.places(positions.xyz), widths)

    def measure(self, survey: Survey, workers: Workers) -> tuple[list[Source], np.ndarray]:
        """The galaxy that the search found at each place, or else a forced measurement.

        Also returns the probabilities, which are NaN for the forced ones.
        """
        grid = survey.noise.grid
        nearest, counterpart = np.ones(len(self.xyz)), np.full(len(self.xyz), -1)
        for number in np.flatnonzero(survey.probability >= LEAST_PROBABILITY):
            distance = np.maximum(
                *distance2(as_candidate(survey.candidates[number]).line, grid, *self.xyz.T)
            )
            counterpart[distance < nearest] = number
            nearest = np.minimum(nearest, distance)
        channels = self.width_kms / grid.cube.spectral.width_at(self.xyz[:, 2])

        found = iter(survey.measure(counterpart[counterpart >= 0], workers))
        noise, xyz, channels = survey.noise, self.xyz[counterpart < 0], channels[counterpart < 0]
        forced = iter(
            measure_in_order(
                lambda row: measure_at(xyz[row], channels[row], noise), xyz, noise, workers
            )
        )
        sources = [next(forced if number < 0 else found) for number in counterpart]
        return sources, np.append(survey.probability, np.nan)[counterpart]
