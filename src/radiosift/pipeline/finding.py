"""The whole job: noise, candidates, reliability, measurement."""

import os

import numpy as np
from astropy import units as u

from radiosift.beam import Beam
from radiosift.detect.reliability import check_reliability, reliable_count
from radiosift.errors import InputError
from radiosift.io.opening import CubeLike, open_cube
from radiosift.io.region import parse_region
from radiosift.models.card import GFINDER
from radiosift.models.runtime import Model
from radiosift.noise.given import Given, Noise
from radiosift.noise.model import NoiseModel
from radiosift.pipeline.mirror import Mirror
from radiosift.pipeline.record import run_record
from radiosift.pipeline.result import Result
from radiosift.pipeline.search import Search, standard_grid
from radiosift.pipeline.survey import Survey
from radiosift.pipeline.targets import TableLike, Targets
from radiosift.pipeline.workers import Progress, Workers, start_workers
from radiosift.products.catalogue import build_catalogue
from radiosift.products.findings import Heat
from radiosift.source import Source


def find(
    source: CubeLike,
    *,
    beam: str | u.Quantity | Beam | None = None,
    rest_frequency: str | u.Quantity | None = None,
    noise: Noise | None = None,
    primary_beam: str | os.PathLike[str] | None = None,
    region: str | None = None,
    discard: int | None = None,
    layers: int | None = None,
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
    discard, layers : int, optional
        Search this wavelet level, and this many quality layers of a JPEG2000 file. By default, the
        coarsest level that loses nothing, and all layers. Measurement always reads everything.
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
    mirror, finder = (
        Mirror(open_cube(source, beam=beam, rest_frequency=rest_frequency)),
        Model(model),
    )
    if finder.card.discard is not None and discard not in (None, finder.card.discard):
        raise InputError(f"{finder.card.name} works only at --discard {finder.card.discard}.")
    cube = mirror.searched()
    search = Search(
        grid=standard_grid(cube, discard, layers),
        model=finder,
        region=mirror.region(parse_region(region, mirror.cube)),
        given=Given.read(cube, noise, primary_beam),
    )
    targets = None if at is None else Targets.read(at, mirror)
    with start_workers(threads, progress) as workers:
        sources, probability, chances, found_noise, heat = _run(
            search, targets, negative, reliability, workers
        )
    sources = list(map(mirror.source, sources))
    found_noise = mirror.noise(found_noise, primary_beam)
    catalogue = build_catalogue(sources, probability, found_noise.grid)
    options = {"beam": beam, "rest_frequency": rest_frequency, "noise": noise}
    options |= {
        "primary_beam": primary_beam,
        "region": region,
        "discard": discard,
        "layers": layers,
    }
    options["at"] = at if at is None or isinstance(at, str | os.PathLike) else "a table"
    settings = {"reliability": reliability, "negative": negative, "threads": workers.count}
    run = run_record(source, found_noise, finder.card, settings, options, probability, workers)
    if targets is not None:
        targets.annotate(catalogue, run)
    return Result(
        catalogue=catalogue,
        sources=sources,
        chances=mirror.places(chances),
        noise=found_noise,
        run=run,
        heat=heat,
    )


def _run(
    search: Search, targets: Targets | None, negative: bool, reliability: float, workers: Workers
) -> tuple[list[Source], np.ndarray, np.ndarray, NoiseModel, Heat | None]:
    """The sources and their probabilities, and the `chances`, `noise` and `heat` of a Result."""
    if search.model.card.architecture == GFINDER and targets is None:
        from radiosift.pipeline.gfinder import search_like_gfinder

        _, noise, _ = search.run(workers)
        sources, probability, heat = search_like_gfinder(search, noise, workers)
        places = np.reshape([each.line.xyz for each in sources], (-1, 3))
        return sources, probability, np.column_stack([places, probability]), noise, heat
    survey = Survey.run(search, workers, negative)
    if targets is None:
        probability = survey.probability[: reliable_count(survey.probability, reliability)]
        sources = survey.measure(range(len(probability)), workers)
    else:
        sources, probability = targets.measure(survey, workers)
    return (
        sources,
        probability,
        np.column_stack([survey.places, survey.probability]),
        survey.noise,
        None,
    )
