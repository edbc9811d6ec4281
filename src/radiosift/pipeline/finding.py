"""The whole job: noise, candidates, reliability, measurement."""

import os
from functools import partial

import numpy as np
from astropy import units as u

from radiosift.beam import Beam
from radiosift.detect.reliability import check_reliability, reliable_count
from radiosift.io.opening import CubeLike, open_cube
from radiosift.measure.sources import measure_source
from radiosift.models.runtime import Model
from radiosift.noise.given import Given, Noise
from radiosift.pipeline.record import run_record
from radiosift.pipeline.result import Result
from radiosift.pipeline.search import Search
from radiosift.pipeline.survey import Survey
from radiosift.pipeline.targets import TableLike, Targets
from radiosift.pipeline.workers import Progress, start_workers
from radiosift.products.catalogue import build_catalogue


def find(
    source: CubeLike,
    *,
    beam: str | u.Quantity | Beam | None = None,
    rest_frequency: str | u.Quantity | None = None,
    noise: Noise | None = None,
    primary_beam: str | os.PathLike[str] | None = None,
    region: str | None = None,
    negative: bool = False,
    at: TableLike | None = None,
    reliability: float = 0.95,
    model: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Find and measure the sources in a spectral-line cube.

    Parameters
    ----------
    source : path, HDU or Cube
    beam, rest_frequency : str or Quantity, optional
        What the file lacks or has wrong; see `open_cube`.
    noise : path, number or Quantity, optional
        A FITS map or cube of how the noise varies, or a level to use in place of the measured one.
    primary_beam : path, optional
        A FITS map or cube of the telescope's response, if the data are not yet divided by it.
    region : str, optional
        Where to search, as inclusive ranges: ``"x=0:499,v=:-300,v=300:"``.
    negative : bool
        Also list absorption, with negative fluxes.
    at : path or Table, optional
        Give a row for each of these positions instead: a measurement, or an upper limit.
    reliability : float
        The expected share of real rows. A lower value gives a longer list in the same order,
        though never a row with a probability under 0.3.
    model : path, optional
        A folder made by ``radiosift train finder``.
    threads : int, optional
        All available cores by default. The catalogue does not depend on it.
    progress : callable, optional
        Called with a stage's name, its finished tasks and its total.
    """
    check_reliability(reliability)
    cube = open_cube(source, beam=beam, rest_frequency=rest_frequency)
    search = Search.of(cube, Model(model), region, Given.read(cube, noise, primary_beam))
    targets = None if at is None else Targets.read(at, cube)
    with start_workers(threads, progress) as workers:
        survey = Survey.run(search, workers, negative)
        if targets is None:
            probability = survey.probability[: reliable_count(survey.probability, reliability)]
            measure = partial(measure_source, noise=survey.noise)
            sources = workers.run("measure", measure, survey.outlines[: len(probability)])
        else:
            sources, probability = targets.measure(survey, workers)
    catalogue = build_catalogue(sources, probability, search.grid)
    options = {"beam": beam, "rest_frequency": rest_frequency, "noise": noise}
    options |= {"primary_beam": primary_beam, "region": region}
    options["at"] = at if at is None or isinstance(at, str | os.PathLike) else "a table"
    settings = {"reliability": reliability, "negative": negative, "threads": workers.count}
    run = run_record(
        source, survey.noise, search.model.card, settings, options, probability, workers.seconds
    )
    if targets is not None:
        targets.annotate(catalogue)
        if targets.outside:
            run["notes"].append(f"{targets.outside} of the positions lie outside the cube.")
    return Result(
        catalogue=catalogue,
        sources=sources,
        chances=np.column_stack([survey.places, survey.probability]),
        noise=survey.noise,
        run=run,
    )
