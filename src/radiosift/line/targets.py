"""`--at`: a row for each given position, in place of the blind catalogue."""

import numpy as np

from radiosift.core.reliability import LEAST_PROBABILITY
from radiosift.execution.workers import Workers
from radiosift.io.tables.positions import line_widths_kms
from radiosift.io.tables.targets import TargetTable
from radiosift.line.candidate_list import CandidateList, measure_in_order
from radiosift.line.detect.candidates import as_candidate
from radiosift.line.evidence.seeds import from_islands
from radiosift.line.measure.apertures import distance2
from radiosift.line.measure.forced import measure_at
from radiosift.line.orientation import Orientation
from radiosift.line.source import Source

DEFAULT_WIDTH_KMS = 200.0


def measure_targets(
    targets: TargetTable, orientation: Orientation, shortlist: CandidateList, workers: Workers
) -> tuple[list[Source], np.ndarray]:
    """Give each target the galaxy that the search found there, or else a forced measurement.

    Also returns the probabilities, which are NaN for the forced ones.
    """
    widths = line_widths_kms(targets.table, orientation.cube, targets.xyz[:, 2])
    widths, xyz = np.where(widths > 0, widths, DEFAULT_WIDTH_KMS), orientation.places(targets.xyz)
    noise, grid = shortlist.noise, shortlist.noise.grid
    nearest, counterpart = np.ones(len(xyz)), np.full(len(xyz), -1)
    for number in np.flatnonzero(shortlist.probability >= LEAST_PROBABILITY).tolist():
        line = as_candidate(shortlist.candidates[number]).line
        distance = np.maximum(*distance2(line, grid, *xyz.T))
        if island := shortlist.islands.get(number):
            # The middle of a ring or a shell is outside its mask.
            (seed,) = from_islands([island])
            spread = np.sum(((xyz - island.centre_xyz) / seed["reach"]) ** 2, axis=1)
            distance = np.fmin(distance, np.minimum(4 * spread, 1 - island.holds(xyz) / 2))
        counterpart[distance < nearest] = number
        nearest = np.minimum(nearest, distance)
    channels = widths / grid.cube.spectral.width_at(xyz[:, 2])
    found = iter(shortlist.measure(counterpart[counterpart >= 0], workers))
    xyz, channels = xyz[counterpart < 0], channels[counterpart < 0]
    forced = iter(
        measure_in_order(
            lambda row: measure_at(xyz[row], channels[row], noise), xyz, noise, workers
        )
    )
    sources = [next(forced if number < 0 else found) for number in counterpart]
    return sources, np.append(shortlist.probability, np.nan)[counterpart]
