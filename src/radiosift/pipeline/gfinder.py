"""Run a gfinder baseline model in place of the usual search."""

from dataclasses import replace

import numpy as np

from radiosift.detect import gfinder
from radiosift.measure.forced import measure_at
from radiosift.noise.model import NoiseModel
from radiosift.pipeline.search import Search
from radiosift.pipeline.survey import measure_in_order
from radiosift.pipeline.workers import Workers, spending
from radiosift.products.findings import Heat
from radiosift.source import Estimate, Source

_CHANNELS_AT_ONCE = 32


def search_like_gfinder(
    search: Search, noise: NoiseModel, workers: Workers
) -> tuple[list[Source], np.ndarray, Heat]:
    """Sources, the peak heat of each, and the maps for gfinder's pictures.

    gfinder gives only positions, so each is measured as a point source over its hot channels.
    """
    cube, level, region = search.grid.cube, search.model.card.discard or 0, search.region
    y, x = (
        slice(part.start >> level, ((part.stop - 1) >> level) + 1) for part in (region.y, region.x)
    )

    def heat_of(channel: int) -> tuple[np.ndarray, np.ndarray]:
        plane = cube.read((slice(channel, channel + 1), y, x), level, search.grid.layers)[0]
        with spending("inference"):
            return gfinder.heat_map(plane, lambda patches: search.model.run(patch=patches))

    hits = []
    hottest = brightest = np.zeros((1, 1), np.float32)
    for run in region.channels:
        # The boost needs both neighbours, so the last two channels are carried over.
        heat: list[np.ndarray] = []
        for start in range(run.start, run.stop, _CHANNELS_AT_ONCE):
            stop = min(start + _CHANNELS_AT_ONCE, run.stop)
            maps, planes = zip(*workers.run("heat map", heat_of, range(start, stop)), strict=True)
            heat, brightest = [*heat[-2:], *maps], np.maximum(brightest, np.max(planes, axis=0))
            first, last = int(start > run.start), len(heat) - (stop < run.stop)
            done = gfinder.boosted(np.stack(heat))[first:last]
            hits.append(gfinder.hot_cells(done, stop - len(heat) + first))
            hottest = np.maximum(hottest, done.max(axis=0))
    cell = gfinder.STRIDE * 2**level

    def measure(group: np.ndarray) -> Source:
        centre = np.average(group["xyz"], axis=0, weights=group["heat"])
        centre[:2] = (centre[:2] + 0.5) * cell + np.array([left, bottom])
        centre = np.clip(centre, 0, np.array(cube.shape[::-1]) - 1)
        source = measure_at(centre, np.ptp(group["xyz"][:, 2]) + 1, noise)
        across, up = (Estimate(float(value), cell / 2) for value in centre[:2])
        return replace(source, line=replace(source.line, x=across, y=up))

    left, bottom = ((part.start - 0.5) * 2**level for part in (x, y))
    extent = left, left + cell * hottest.shape[1], bottom, bottom + cell * hottest.shape[0]
    groups = gfinder.clusters(np.concatenate(hits))
    peaks = np.array([group["heat"].max() for group in groups])
    places = np.reshape([group["xyz"][0] for group in groups], (-1, 3))
    sources = measure_in_order(lambda row: measure(groups[row]), places, noise, workers)
    return sources, peaks, Heat(hottest, brightest, extent)
