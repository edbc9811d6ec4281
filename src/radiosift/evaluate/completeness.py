"""The selection function of a cube, from mock galaxies injected into it."""

import math
import os
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.table import QTable, vstack
from scipy import optimize, special

from radiosift.beam import Beam
from radiosift.detect.reliability import check_reliability
from radiosift.errors import InputError
from radiosift.evaluate.matching import match
from radiosift.io.destination import check_free
from radiosift.io.opening import CubeLike, open_cube
from radiosift.measure.apertures import window_around
from radiosift.models.runtime import Model
from radiosift.pipeline.search import Search
from radiosift.pipeline.survey import Survey
from radiosift.pipeline.workers import Progress, start_workers
from radiosift.simulate.injection import inject

FORMAT_VERSION = 1
FILES = ("completeness.ecsv", "injections.ecsv", "completeness.png")
FLUX_BINS, OTHER_BINS = 12, 3

# Sparse enough that the galaxies neither touch nor raise the measured noise.
_GRID_VOXELS_PER_GALAXY = 25_000
_MOST_ROUNDS = 400
_HANNING_CORRELATION = 1.8


@dataclass(frozen=True)
class Completeness:
    """Attributes
    ----------
    injections : QTable
        Each mock galaxy, and whether it was `found`.
    table : QTable
        The share found in bins of flux, W20 and diameter. Its metadata hold the fitted selection
        function, which `predict` evaluates.
    """

    injections: QTable
    table: QTable

    def predict(self, flux: u.Quantity, w20: u.Quantity, diameter: u.Quantity) -> np.ndarray:
        """The chance that a galaxy with this flux, W20 and HI diameter enters the catalogue."""
        meta = self.table.meta
        return special.expit(
            _terms(flux, w20, diameter, meta["beam_arcsec"]) @ meta["coefficients"]
        )

    def write(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        from radiosift.evaluate.completeness_plot import plot_completeness

        table, injections, plot = (Path(folder, name) for name in FILES)
        check_free([table, injections, plot], overwrite)
        table.parent.mkdir(parents=True, exist_ok=True)
        plot_completeness(self.injections, self.table).savefig(plot, dpi=130)
        self.injections.write(injections, overwrite=True)
        self.table.write(table, overwrite=True)


def completeness(
    source: CubeLike,
    *,
    galaxies: int = 2000,
    beam: str | u.Quantity | Beam | None = None,
    region: str | None = None,
    reliability: float = 0.95,
    model: str | os.PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Completeness:
    """Inject about `galaxies` discs, a few at a time, and see which `find` would list.

    The cut is that of the cube as it is. Injected galaxies would otherwise make the sky seem
    richer, and so lower the score that a row needs. Other options are as for `find`.
    """
    check_reliability(reliability)
    if galaxies < 50 or seed < 0:
        raise InputError("--galaxies must be at least 50, and --seed not negative.")
    cube = open_cube(source, beam=beam)
    if cube.beam is None or np.isnan(cube.jy_per_pixel).all():
        raise InputError(f"{cube.name} has no beam or no flux unit. Add --beam, or set BUNIT.")
    search, rng = Search.of(cube, Model(model), region), np.random.default_rng(seed)
    voxels = (
        math.prod(part.stop - part.start for part in search.region.window)
        / search.grid.voxel.prod()
    )
    rounds = min(math.ceil(galaxies / max(voxels / _GRID_VOXELS_PER_GALAXY, 1)), _MOST_ROUNDS)
    each = min(math.ceil(galaxies / rounds), math.ceil(voxels / _GRID_VOXELS_PER_GALAXY))
    tables = []
    with start_workers(threads, None) as workers:
        plain = Survey.run(search, workers)
        passing = plain.passing_score(reliability)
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
            tables.append(truth[~np.isin(np.arange(len(truth)), before)])
    injections = vstack(tables, metadata_conflicts="silent")
    if len(injections) < 20:
        raise InputError(
            f"{cube.name} has too little free space for mock galaxies. Use a larger cube."
        )
    del injections["channel_kms"]
    injections.meta = {
        "format_version": FORMAT_VERSION,
        "input": cube.name,
        "reliability": reliability,
    }
    beam_arcsec = 3600 * math.sqrt(cube.beam.major_deg * cube.beam.minor_deg)
    return Completeness(injections, _tabulate(injections, beam_arcsec))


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


def _terms(
    flux: u.Quantity, w20: u.Quantity, diameter: u.Quantity, beam_arcsec: float
) -> np.ndarray:
    spread = 1 + (diameter.to_value(u.arcsec) / beam_arcsec) ** 2 / 8
    logs = np.log(
        [
            *np.broadcast_arrays(
                np.e, flux.to_value(u.Jy * u.km / u.s), w20.to_value(u.km / u.s), spread
            )
        ]
    )
    return np.moveaxis(logs, 0, -1)


def _tabulate(injections: QTable, beam_arcsec: float) -> QTable:
    found = np.asarray(injections["found"])
    columns = [injections[name] for name in ("flux", "w20", "diameter")]
    terms = _terms(columns[0], columns[1], columns[2], beam_arcsec)

    def cost(coefficients: np.ndarray) -> float:
        logit = terms @ coefficients
        # The slight ridge keeps the fit finite when found and missed galaxies do not overlap.
        return np.sum(np.logaddexp(0, logit) - found * logit) + 1e-3 * np.sum(coefficients[1:] ** 2)

    coefficients = optimize.minimize(cost, np.zeros(4)).x
    ranges = [
        list(pairwise(np.geomspace(values.min(), values.max() * (1 + 1e-9), count + 1)))
        for values, count in zip(columns, (FLUX_BINS, OTHER_BINS, OTHER_BINS), strict=True)
    ]
    rows = []
    for bounds in ((f, w, d) for w in ranges[1] for d in ranges[2] for f in ranges[0]):
        inside = np.all(
            [
                (values >= low) & (values < high)
                for values, (low, high) in zip(columns, bounds, strict=True)
            ],
            axis=0,
        )
        if inside.any():
            rows.append(
                (*(end for pair in bounds for end in pair), inside.sum(), found[inside].sum())
            )
    names = [f"{name}_{end}" for name in ("flux", "w20", "diameter") for end in ("min", "max")]
    table = QTable(rows=rows, names=[*names, "injected", "found"])
    table["completeness"] = table["found"] / table["injected"]
    # With one success and one failure added, so that a full or empty bin has an error too.
    share = (table["found"] + 1) / (table["injected"] + 2)
    table["completeness_err"] = np.sqrt(share * (1 - share) / (table["injected"] + 2))
    table.meta = injections.meta | {
        "beam_arcsec": beam_arcsec,
        "coefficients": coefficients.tolist(),
        "function": "logit = c0 + c1 ln(flux) + c2 ln(w20) + c3 ln(1 + (diameter / beam)^2 / 8)",
    }
    return table
