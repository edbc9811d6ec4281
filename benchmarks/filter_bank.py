"""A plain matched-filter bank: radiosift's noise model and filters, with no network."""

import itertools

import numpy as np
from mocks import Case

import radiosift
from radiosift.core.grid import BEAM_PIX, Grid
from radiosift.core.windows import whole
from radiosift.evaluate.matching import depth, match
from radiosift.line.detect.tiles import Tile, split_sky
from radiosift.line.noise.chunk import measure_chunk, split_channels
from radiosift.line.pyramid import KERNEL_FWHM

# The column to rank by, and how far a peak silences others, in beams and in grid channels.
SWEEP = tuple(itertools.product(("snr", "margin"), (1.5, 2.5, 4.0), (12, 20, 32)))


def peaks(case: Case) -> tuple[np.ndarray, Grid]:
    cube = radiosift.open_cube(case.path)
    grid = Grid.standard(cube, cube.beam_pix)
    channels, y, x = whole(grid.shape)
    found = []
    for core, span in split_channels(channels):
        field = Tile(grid, measure_chunk(grid, core, (span, y, x)), y, x)
        found += [tile.own_peaks(tile.read()[0]) for tile in split_sky(field, 1)]
    found = np.concatenate(found)
    return found[found["sign"] > 0], grid


def depth_of(case: Case, found: np.ndarray, grid: Grid, setting: tuple) -> int:
    key, beams, channels = setting
    found = found[np.argsort(-found[key])]
    alive = np.ones(len(found), bool)
    for number, peak in enumerate(found):
        if alive[number]:
            offset = found["xyz"][number + 1 :] - peak["xyz"]
            reach = np.hypot(beams * BEAM_PIX, KERNEL_FWHM[peak["level"]])
            near = (np.hypot(*offset.T[:2]) < reach) & (np.abs(offset[:, 2]) < channels)
            alive[number + 1 :] &= ~near
    return depth(match(grid.to_cube(found["xyz"][alive]), case.truth) >= 0)


def best_depths(cases: list[Case]) -> list[int]:
    searched = [(case, *peaks(case)) for case in cases]
    return max(([depth_of(*each, setting) for each in searched] for setting in SWEEP), key=sum)
