"""The whole job: noise, candidates, reliability, measurement."""

import os
from functools import partial

import numpy as np
from astropy import units as u

from radiosift.beam import Beam
from radiosift.detect.merging import drop_echoes, merge_duplicates
from radiosift.detect.reliability import LEAST_PROBABILITY, FalseRate, probabilities, reliable_count
from radiosift.errors import InputError
from radiosift.grid import Grid
from radiosift.io.opening import CubeLike, open_cube
from radiosift.measure.sources import Outline, measure_source, outline_galaxies
from radiosift.models.card import Calibration
from radiosift.models.runtime import Model
from radiosift.noise.model import NoiseModel
from radiosift.noise.sample import beam_from_noise
from radiosift.pipeline.record import run_record
from radiosift.pipeline.result import Result
from radiosift.pipeline.search import search
from radiosift.pipeline.tiles import TILE_VOXELS
from radiosift.pipeline.workers import Progress, Workers, start_workers
from radiosift.products.catalogue import build_catalogue
from radiosift.source import Candidate


def find(
    source: CubeLike,
    *,
    beam: str | u.Quantity | Beam | None = None,
    rest_frequency: str | u.Quantity | None = None,
    negative: bool = False,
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
    negative : bool
        Also list absorption, with negative fluxes.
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
    if not 0 < reliability <= 1:
        raise InputError(
            f"--reliability is a share between 0 and 1, such as 0.9; not {reliability}."
        )
    cube = open_cube(source, beam=beam, rest_frequency=rest_frequency)
    finder = Model(model)
    with start_workers(threads, progress) as workers:
        grid = Grid.standard(
            cube, beam_from_noise(cube) if cube.beam_pix is None else cube.beam_pix
        )
        candidates, noise, voxels = search(grid, finder, workers, TILE_VOXELS)
        with workers.timing("select"):
            outlines, probability = _rank(
                candidates, noise, voxels, negative, finder.card.calibration, workers
            )
        count = reliable_count(probability, reliability)
        sources = workers.run("measure", partial(measure_source, noise=noise), outlines[:count])
    places = np.array([each.candidate.line.xyz for each in outlines]).reshape(-1, 3)
    settings = {"reliability": reliability, "negative": negative, "threads": workers.count}
    settings |= {
        name: None if value is None else str(value)
        for name, value in (("beam", beam), ("rest_frequency", rest_frequency))
    }
    return Result(
        catalogue=build_catalogue(sources, probability[:count], grid),
        sources=sources,
        chances=np.column_stack([places, probability]),
        noise=noise,
        run=run_record(source, noise, finder.card, settings, probability[:count], workers.seconds),
    )


def _rank(
    candidates: list[Candidate],
    noise: NoiseModel,
    voxels: int,
    negative: bool,
    calibration: Calibration,
    workers: Workers,
) -> tuple[list[Outline], np.ndarray]:
    """One outline for each possible galaxy, with its probability; most certain first."""
    candidates = drop_echoes(merge_duplicates(candidates, noise.grid), noise.grid)
    negatives = np.array([(each.score, each.snr) for each in candidates if each.sign < 0]).reshape(
        -1, 2
    )
    false = FalseRate.fit(negatives[:, 0], negatives[:, 1], voxels, calibration)

    def chances(group: list[Candidate]) -> np.ndarray:
        return probabilities(np.array([each.score for each in group]), false, calibration)

    outlines: list[Outline] = []
    probability = np.zeros(0)
    for sign in (1, -1) if negative else (1,):
        group = [each for each in candidates if each.sign == sign]
        likely = np.count_nonzero(chances(group) >= LEAST_PROBABILITY)
        # A large galaxy has many candidates, so the sources are counted again once it has one.
        found = outline_galaxies(group[:likely], noise, workers.map) + list(
            map(Outline, group[likely:])
        )
        outlines += found
        probability = np.append(probability, chances([each.candidate for each in found]))
    order = np.lexsort(([-each.candidate.score for each in outlines], -probability))
    return [outlines[index] for index in order], probability[order]
