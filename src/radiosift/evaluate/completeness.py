"""The selection function of a cube or image, from mock sources injected into it."""

import math
import os

import numpy as np
from astropy import units as u
from astropy.table import vstack

from radiosift.core.reliability import check_reliability
from radiosift.errors import InputError
from radiosift.evaluate.image_injections import ImageTrials
from radiosift.evaluate.line_injections import LineTrials
from radiosift.evaluate.selection import FORMAT_VERSION, Completeness, fit_selection
from radiosift.execution.request import LINE, NETWORK, Request
from radiosift.execution.workers import Progress, start_workers
from radiosift.io.noise_and_primary_beam import Noise
from radiosift.io.opening import BeamLike, CubeLike, open_cube
from radiosift.io.region import RegionLike

_FEWEST_ASKED, _FEWEST_INJECTED = 50, 20
_MOST_SEARCHES = 400


def completeness(
    source: CubeLike,
    *,
    galaxies: int = 2000,
    beam: BeamLike | None = None,
    rest_frequency: str | u.Quantity | None = None,
    noise: Noise | None = None,
    primary_beam: CubeLike | None = None,
    region: RegionLike | None = None,
    reliability: float = 0.95,
    model: str | os.PathLike[str] | None = None,
    method: str = NETWORK,
    mode: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Completeness:
    """Inject about `galaxies` sources, a few at a time, and see which `find` would list.

    In a cube they are discs, Gaussians, shells, tails and clumps, and in an image points and
    Gaussians.

    Parameters
    ----------
    source : path, HDU or Cube
        It is only read.
    galaxies : int
        How many to inject. A small input is searched many times, with a few in it each time.
    beam, rest_frequency, noise, primary_beam, region, reliability, model, method, mode : optional
        Give what you gave to `find`.
    seed : int
        The same seed injects the same sources.
    threads, progress : optional
        As for `find`.
    """
    check_reliability(reliability)
    if galaxies < _FEWEST_ASKED or seed < 0:
        raise InputError(f"--galaxies must be at least {_FEWEST_ASKED}, and --seed not negative.")
    cube = open_cube(source, beam=beam, rest_frequency=rest_frequency)
    if cube.beam is None or np.isnan(cube.jy_per_pixel).all():
        raise InputError(f"{cube.name} has no beam or no flux unit. Add --beam, or set BUNIT.")
    request = Request(
        source=cube,
        noise=noise,
        primary_beam=primary_beam,
        region=region,
        reliability=reliability,
        model=model,
        method=method,
        mode=mode,
    )
    kind = LineTrials if request.mode_for(cube) == LINE else ImageTrials
    rng, tables = np.random.default_rng(seed), []
    with start_workers(threads, None) as workers:
        trials = kind(cube, request, workers, rng)
        searches = math.ceil(galaxies / max(trials.room, 1))
        each, searches = math.ceil(galaxies / searches), min(searches, _MOST_SEARCHES)
        for done in range(searches if trials.room else 0):
            if progress:
                progress("inject", done, searches)
            tables.append(trials.run(each))
    if sum(map(len, tables)) < _FEWEST_INJECTED:
        raise InputError(f"{cube.name} has too little free space for mock sources. Use more of it.")
    injections = vstack(tables, metadata_conflicts="silent")
    injections.meta = {
        "format_version": FORMAT_VERSION,
        "input": cube.name,
        "reliability": reliability,
    }
    beam_arcsec = 3600 * math.sqrt(cube.beam.major_deg * cube.beam.minor_deg)
    return fit_selection(injections, kind.FORM, beam_arcsec)
