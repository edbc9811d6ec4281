"""The selection function of a cube or image, from mock sources injected into it."""

import math
import os

import numpy as np
from astropy import units as u
from astropy.table import vstack

from radiosift.beam import Beam
from radiosift.detect.reliability import check_reliability
from radiosift.errors import InputError
from radiosift.evaluate.image_injections import inject_image
from radiosift.evaluate.line_injections import inject_lines
from radiosift.evaluate.selection import (
    FORMAT_VERSION,
    IMAGE_MODEL,
    LINE_MODEL,
    Completeness,
    fit_selection,
)
from radiosift.io.opening import CubeLike, open_cube
from radiosift.pipeline.request import NETWORK, Request
from radiosift.pipeline.workers import Progress
from radiosift.products.findings import LINE


def completeness(
    source: CubeLike,
    *,
    galaxies: int = 2000,
    beam: str | u.Quantity | Beam | None = None,
    region: str | None = None,
    reliability: float = 0.95,
    model: str | os.PathLike[str] | None = None,
    method: str = NETWORK,
    mode: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Completeness:
    """Inject about `galaxies` sources, a few at a time, and see which `find` would list.

    They are rotating discs in a cube, and points and Gaussians in an image. Other options are as
    for `find`.
    """
    check_reliability(reliability)
    if galaxies < 50 or seed < 0:
        raise InputError("--galaxies must be at least 50, and --seed not negative.")
    cube = open_cube(source, beam=beam)
    if cube.beam is None or np.isnan(cube.jy_per_pixel).all():
        raise InputError(f"{cube.name} has no beam or no flux unit. Add --beam, or set BUNIT.")
    request = Request(
        source=cube, region=region, reliability=reliability, model=model, method=method, mode=mode
    )
    is_line = request.mode_for(cube) == LINE
    inject, selection = (inject_lines, LINE_MODEL) if is_line else (inject_image, IMAGE_MODEL)
    tables = list(inject(cube, request, galaxies, np.random.default_rng(seed), threads, progress))
    if sum(map(len, tables)) < 20:
        raise InputError(f"{cube.name} has too little free space for mock sources. Use more of it.")
    injections = vstack(tables, metadata_conflicts="silent")
    injections.meta = {
        "format_version": FORMAT_VERSION,
        "input": cube.name,
        "reliability": reliability,
    }
    beam_arcsec = 3600 * math.sqrt(cube.beam.major_deg * cube.beam.minor_deg)
    return fit_selection(injections, selection, beam_arcsec)
