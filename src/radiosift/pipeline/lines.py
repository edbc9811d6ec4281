"""The search of a spectral-line cube: noise, candidates, reliability, measurement."""

import math

import numpy as np

from radiosift.cube import Cube
from radiosift.detect.reliability import reliable_count
from radiosift.errors import InputError
from radiosift.io.region import parse_region
from radiosift.models.card import DEFAULT_FINDER, GFINDER
from radiosift.noise.given import Given
from radiosift.noise.model import NoiseModel
from radiosift.pipeline.line_record import describe_search
from radiosift.pipeline.mirror import Mirror
from radiosift.pipeline.record import run_record
from radiosift.pipeline.request import Request
from radiosift.pipeline.result import Result
from radiosift.pipeline.search import Search, standard_grid
from radiosift.pipeline.survey import Survey
from radiosift.pipeline.targets import Targets
from radiosift.pipeline.workers import Workers
from radiosift.products.findings import Heat
from radiosift.products.line.catalogue import build_catalogue
from radiosift.source import Source

# Such a search takes some ten seconds of one core, which repays starting processes and runtimes.
_LONG_JOB_VOXELS = 2**29
# Candidates and noise maps, per voxel of the grid.
_GATHERED_BYTES_PER_VOXEL = 0.022


def find_lines(cube: Cube, request: Request, workers: Workers) -> Result:
    mirror = Mirror(cube)
    cube = mirror.searched()
    grid = standard_grid(cube, request.discard, request.layers)
    region = mirror.region(parse_region(request.region, mirror.cube))
    voxels = math.prod(part.stop - part.start for part in region.window)
    gathered = int(_GATHERED_BYTES_PER_VOXEL * voxels / grid.voxel.prod())
    workers.set_aside(gathered, f"the candidates of {cube.name}")
    long_job = voxels >= _LONG_JOB_VOXELS
    model = request.load_model(DEFAULT_FINDER, long_job, workers)
    if model.card.discard is not None and request.discard not in (None, model.card.discard):
        raise InputError(f"{model.card.name} works only at --discard {model.card.discard}.")
    given = Given.read(cube, request.noise, request.primary_beam)
    search = Search(grid=grid, model=model, region=region, given=given)
    targets = None if request.at is None else Targets.read(request.at, mirror)
    if long_job:
        workers.use_processes(mirror.cube, model)
    sources, probability, chances, noise, heat = _run(search, targets, request, workers)
    sources = list(map(mirror.source, sources))
    noise = mirror.noise(noise, request.primary_beam)
    catalogue = build_catalogue(sources, probability, noise.grid)
    details, notes = describe_search(noise, model.card)
    run = run_record(request, noise.grid.cube, model, workers, probability, details, notes)
    if targets is not None:
        targets.positions.annotate(catalogue, run)
    return Result(
        catalogue=catalogue,
        sources=sources,
        chances=mirror.places(chances),
        noise=noise,
        run=run,
        heat=heat,
    )


def _run(
    search: Search, targets: Targets | None, request: Request, workers: Workers
) -> tuple[list[Source], np.ndarray, np.ndarray, NoiseModel, Heat | None]:
    """The sources and their probabilities, and the `chances`, `noise` and `heat` of a Result."""
    if search.model.card.architecture == GFINDER and targets is None:
        from radiosift.pipeline.gfinder import search_like_gfinder

        _, noise, _ = search.run(workers)
        sources, probability, heat = search_like_gfinder(search, noise, workers)
        places = np.reshape([each.line.xyz for each in sources], (-1, 3))
        return sources, probability, np.column_stack([places, probability]), noise, heat
    survey = Survey.run(search, workers, request.negative)
    if targets is None:
        probability = survey.probability[: reliable_count(survey.probability, request.reliability)]
        sources = survey.measure(range(len(probability)), workers)
    else:
        sources, probability = targets.measure(survey, workers)
    chances = np.column_stack([survey.places, survey.probability])
    return sources, probability, chances, survey.noise, None
