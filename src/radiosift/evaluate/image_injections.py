"""Mock sources injected into an image, and which of them `find` would list."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from astropy import units as u
from astropy.table import QTable
from scipy.spatial import KDTree

from radiosift.cube import Cube
from radiosift.evaluate.image_scoring import match_sources
from radiosift.io.region import parse_region
from radiosift.io.tables import column
from radiosift.pipeline import Result, find
from radiosift.pipeline.request import Request
from radiosift.pipeline.workers import Progress
from radiosift.products.findings import CONTINUUM
from radiosift.simulate.continuum.injection import inject_sources

# Of a point, in the quietest and the noisiest twentieth of the field.
SNR = (2.0, 12.0)

# Sparse enough that the sources seldom touch, and do not raise the measured noise.
_BEAMS_PER_SOURCE = 400
_MOST_ROUNDS = 200
_MARGINAL_CANDIDATES = 5
_SAMPLED_ROWS = 256


def inject_image(
    cube: Cube,
    request: Request,
    count: int,
    rng: np.random.Generator,
    threads: int | None,
    progress: Progress | None,
) -> Iterator[QTable]:
    """A table of sources, with `found` and `measured_flux`, for each search."""
    options: dict[str, Any] = {
        key: getattr(request, key) for key in ("region", "reliability", "model", "method")
    }
    options |= {"mode": CONTINUUM, "threads": threads}
    plain = find(cube, **options)
    pixels, rms_jy, area = _field(plain, request, 2 * count, rng)
    if not len(pixels):
        return
    low, high = np.percentile(rms_jy, [5, 95]) * SNR
    beams = area / np.nanmedian(cube.pixels_per_beam)
    rounds = math.ceil(count / max(beams / _BEAMS_PER_SOURCE, 1))
    each, rounds = math.ceil(count / rounds), min(rounds, _MOST_ROUNDS)
    for done in range(rounds):
        if progress:
            progress("inject", done, rounds)
        places = pixels[done * each : (done + 1) * each]
        injected, truth = inject_sources(cube, places, (low, high), rng)
        rows = _new_rows(find(injected, **options), plain, truth.meta["beam_pix"])
        located = truth.copy()
        located.add_columns([*places.T, truth["major"]], names=["x_core", "y_core", "extent"])
        matched, _ = match_sources(_xy(rows), column(rows, "flux", u.Jy), located)
        measured = np.full(len(truth), np.nan)
        measured[matched[matched >= 0]] = column(rows, "flux", u.Jy)[matched >= 0]
        truth["found"], truth["measured_flux"] = np.isfinite(measured), measured * u.Jy
        yield truth


def _field(
    plain: Result, request: Request, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """Random (x, y) that are not blank, the noise at each in Jy/beam, and the pixels of field."""
    image = plain.noise.cube
    region = parse_region(request.region, plain.noise.channels)
    places, noises, covered = [np.zeros((0, 2))], [np.zeros(0)], []
    for y in np.unique(np.linspace(region.y.start, region.y.stop - 1, _SAMPLED_ROWS).astype(int)):
        row = slice(int(y), int(y) + 1)
        (usable,) = np.nonzero(np.nan_to_num(image.read((slice(0, 1), row, region.x))[0, 0]))
        covered.append(len(usable))
        places.append(np.column_stack([usable + region.x.start, np.full(len(usable), y)]))
        noises.append(plain.noise.rms(row, region.x)[0, usable] * image.jy_per_beam[0])
    known = np.flatnonzero(np.isfinite(rms := np.concatenate(noises)))
    chosen = rng.choice(known, count) if len(known) else known
    jittered = np.vstack(places)[chosen] + rng.uniform(-0.5, 0.5, (len(chosen), 2))
    return jittered, rms[chosen], float(np.mean(covered)) * (region.y.stop - region.y.start)


def _xy(rows: QTable) -> np.ndarray:
    return np.column_stack([column(rows, "x"), column(rows, "y")])


def _new_rows(result: Result, plain: Result, beam_pix: float) -> QTable:
    """The rows that the injected sources gave, and that pass the cut of the image as it is.

    Injected sources make the sky seem richer, which lowers the cut. The candidates that just
    missed the plain catalogue mark where it was.
    """
    rows, before = result.catalogue, plain.catalogue
    missed = plain.chances[len(before) :][:_MARGINAL_CANDIDATES, :2]
    gaps, ranks = map(np.asarray, KDTree(result.chances[:, :2]).query(missed))
    if np.any(gaps < beam_pix / 4):
        rows = rows[: int(np.median(ranks[gaps < beam_pix / 4]))]
    if not len(before) or not len(rows):
        return rows
    offsets, nearest = KDTree(_xy(before)).query(_xy(rows))
    mostly_old = column(before, "flux")[nearest] > column(rows, "flux") / 2
    return rows[~((offsets < beam_pix) & mostly_old)]
