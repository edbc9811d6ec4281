"""Mock galaxies injected into a cube, and which of them `find` would list."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from astropy.table import QTable

from radiosift.cube import Cube
from radiosift.evaluate.matching import match
from radiosift.io.region import parse_region
from radiosift.measure.apertures import window_around
from radiosift.models.runtime import Model
from radiosift.pipeline.mirror import Mirror
from radiosift.pipeline.request import Request
from radiosift.pipeline.search import Search
from radiosift.pipeline.survey import Survey
from radiosift.pipeline.workers import Progress, start_workers
from radiosift.simulate.injection import inject

# Sparse enough that the galaxies neither touch nor raise the measured noise.
_GRID_VOXELS_PER_GALAXY = 25_000
_MOST_ROUNDS = 400
_HANNING_CORRELATION = 1.8


def inject_lines(
    cube: Cube,
    request: Request,
    galaxies: int,
    rng: np.random.Generator,
    threads: int | None,
    progress: Progress | None,
) -> Iterator[QTable]:
    """A table of galaxies, with `found`, for each search.

    The cut is that of the cube as it is. Injected galaxies would otherwise make the sky seem
    richer, and so lower the score that a row needs.
    """
    mirror, region = Mirror(cube), parse_region(request.region, cube)
    cube = mirror.searched()
    search = replace(Search.of(cube, Model(request.model)), region=mirror.region(region))
    voxels = (
        math.prod(part.stop - part.start for part in search.region.window)
        / search.grid.voxel.prod()
    )
    rounds = min(math.ceil(galaxies / max(voxels / _GRID_VOXELS_PER_GALAXY, 1)), _MOST_ROUNDS)
    each = min(math.ceil(galaxies / rounds), math.ceil(voxels / _GRID_VOXELS_PER_GALAXY))
    with start_workers(threads, None) as workers:
        plain = Survey.run(search, workers)
        passing = plain.passing_score(request.reliability)
        for done in range(rounds):
            if progress:
                progress("inject", done, rounds)
            places, rms = _places(each, search, plain, rng)
            hanning = bool(plain.noise.maps) and plain.noise.correlation(0) > _HANNING_CORRELATION
            injected, truth = inject(cube, places, rms, hanning, rng)
            survey = Survey.run(replace(search, grid=replace(search.grid, cube=injected)), workers)
            listed, before = (match(s.places[s.scores >= passing], truth) for s in (survey, plain))
            truth["found"] = np.isin(np.arange(len(truth)), listed)
            # A row that was there already says nothing about the galaxy put on top of it.
            truth = truth[~np.isin(np.arange(len(truth)), before)]
            truth["z"] = mirror.places(np.column_stack([truth[axis] for axis in "xyz"]))[:, 2]
            del truth["channel_kms"]
            yield truth


def _places(
    count: int, search: Search, survey: Survey, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Random (x, y, z) in the searched part of the field, and the noise at each."""
    region, shape = search.region, search.grid.cube.shape
    channels = np.concatenate([np.arange(run.start, run.stop) for run in region.channels])
    places, noises = [], []
    for _ in range(20 * count):
        x, y = (rng.uniform(part.start, part.stop - 1) for part in (region.x, region.y))
        place = np.array(
            [x, y, np.clip(rng.choice(channels) + rng.uniform(-0.5, 0.5), 0, shape[0] - 1)]
        )
        # Over many channels, so that flagged ones get their share of galaxies too.
        rms = survey.noise.rms(window_around(place, np.array([0, 0, 20]), shape))
        if np.isfinite(rms).any():
            places.append(place)
            noises.append(np.nanmedian(rms))
        if len(places) == count:
            break
    return np.reshape(places, (-1, 3)), np.array(noises)
