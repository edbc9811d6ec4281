"""The record of what is obvious in a cube and has no row."""

import numpy as np

from radiosift.core import outcomes
from radiosift.core.grid import BEAM_PIX, Grid
from radiosift.core.neighbours import linked_groups
from radiosift.core.outcomes import CONSIDERED, OBVIOUS_SNR, Outcome
from radiosift.core.windows import whole
from radiosift.line.evidence.blocks import dilated
from radiosift.line.evidence.islands import holders
from radiosift.line.evidence.windows import Evidence
from radiosift.line.noise.model import NoiseModel


def rejections(evidence: Evidence, negative: bool, noise: NoiseModel) -> np.ndarray:
    """CONSIDERED records for the islands and the obvious seeds that will have no row."""
    islands = [
        each
        for each in evidence.islands
        if each.snr >= OBVIOUS_SNR or (each.sign > 0 and each.outcome != Outcome.LISTED)
    ]
    outcome = np.array([each.outcome for each in islands], int)
    snr = np.array([each.snr * each.sign for each in islands])
    outcome[(outcome == Outcome.LISTED) & (snr < 0) & (not negative)] = Outcome.NEGATIVE
    xyz = np.reshape([each.centre_xyz for each in islands], (-1, 3))
    rows = outcomes.considered(xyz, snr, np.where(np.abs(snr) < OBVIOUS_SNR, np.nan, 1), outcome)[
        outcome != Outcome.LISTED
    ]
    others = np.concatenate([evidence.unconfirmed, _subtracted_continuum(noise)])
    # Where an island's own baseline is nothing, what the search subtracted was that island's line.
    bare = [each for each in evidence.islands if each.baseline and each.baseline.is_zero]
    return np.concatenate([rows, _strongest(others[holders(bare, others["xyz"]) < 0], noise.grid)])


def _strongest(rows: np.ndarray, grid: Grid) -> np.ndarray:
    """Of CONSIDERED records that have one place on the sky and one reason, keep the strongest."""
    rows = rows[np.argsort(-np.abs(rows["snr"]), kind="stable")]
    places = grid.from_cube(rows["xyz"])
    places[:, 2] = rows["outcome"]
    return rows[np.unique(linked_groups(places, BEAM_PIX / 2, 0.5), return_index=True)[1]]


def _subtracted_continuum(noise: NoiseModel) -> np.ndarray:
    """CONSIDERED records for the obvious peaks of the continuum that the search subtracted."""
    found, grid = [np.zeros(0, CONSIDERED)], noise.grid
    for maps in noise.maps:
        baseline, chunk = maps.baseline_in(*whole(grid.shape)[1:]), maps.chunk
        if chunk.segments is None or not len(baseline.y):
            continue
        scaled = baseline.levels / chunk.segments.noise[:, None] / chunk.wide_rms
        snr = (
            scaled.sum(axis=0)
            / np.sqrt(len(scaled))
            / maps.sky[maps.nearest(baseline.y, baseline.x)]
        )
        heights = np.zeros(grid.shape[1:], np.float32)
        heights[baseline.y, baseline.x] = np.nan_to_num(np.abs(snr))
        highest = dilated(heights, 0, 0, 1, 1)[baseline.y, baseline.x]
        peaks = (heights[baseline.y, baseline.x] == highest) & (highest >= OBVIOUS_SNR)
        middle = np.full(len(snr), (chunk.core.start + chunk.core.stop - 1) / 2)
        xyz = grid.to_cube(np.column_stack([baseline.x, baseline.y, middle])[peaks])
        found.append(outcomes.considered(xyz, snr[peaks], 1.0, Outcome.CONTINUUM))
    return np.concatenate(found)
