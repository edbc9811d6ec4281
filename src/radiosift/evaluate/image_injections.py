"""Mock sources injected into an image, and which of them `find` would list."""

import numpy as np
from astropy import units as u
from astropy.table import QTable
from scipy.spatial import KDTree

from radiosift.api.find import search_with
from radiosift.api.result import Result
from radiosift.core.cube import Cube
from radiosift.core.outcomes import Outcome
from radiosift.core.windows import indices
from radiosift.evaluate.matching import match_sources, places
from radiosift.evaluate.selection import IMAGE_FORM
from radiosift.execution.request import Request
from radiosift.execution.workers import Workers
from radiosift.io.noise_and_primary_beam import NoiseAndPrimaryBeam
from radiosift.io.region import parse_region
from radiosift.io.tables.reading import column
from radiosift.simulate.continuum.injection import draw_sources
from radiosift.simulate.injection import with_stamps

# Of a point, in the quietest and the noisiest twentieth of the field.
SNR = (2.0, 12.0)

# Sparse enough that the sources seldom touch, and do not raise the measured noise.
_BEAMS_PER_SOURCE = 400
_MARGINAL_CANDIDATES = 5
_SAMPLED_ROWS = 256


class ImageTrials:
    """Searches of one image, each with other sources in it. As `LineTrials`."""

    FORM = IMAGE_FORM

    def __init__(
        self, cube: Cube, request: Request, workers: Workers, rng: np.random.Generator
    ) -> None:
        self._cube, self._request, self._workers, self._rng = cube, request, workers, rng
        self._primary_beam = NoiseAndPrimaryBeam.read(cube, None, request.primary_beam).primary_beam
        self._plain = search_with(workers, cube, request)
        self._pixels, rms_jy, area = _field(self._plain, request)
        self._point_jy = tuple(np.percentile(rms_jy, [5, 95]) * SNR) if area else (0.0, 0.0)
        self.room = area / np.nanmedian(cube.pixels_per_beam) / _BEAMS_PER_SOURCE

    def run(self, count: int) -> QTable:
        """A table of `count` sources, with `found` and `measured_flux`."""
        xy = self._rng.choice(self._pixels, count) + self._rng.uniform(-0.5, 0.5, (count, 2))
        stamps, truth = draw_sources(self._cube, xy, self._point_jy, self._rng)
        injected = with_stamps(self._cube, stamps, self._primary_beam)
        result = search_with(self._workers, injected, self._request)
        rows = _new_rows(result, self._plain, truth.meta["beam_pix"])
        located, flux = truth.copy(), column(rows, "flux", u.Jy)
        located.add_columns([*xy.T, truth["major"]], names=["x_core", "y_core", "extent"])
        matched, _ = match_sources(places(rows, "xy"), flux, located)
        measured = np.full(count, np.nan)
        measured[matched[matched >= 0]] = flux[matched >= 0]
        truth["found"], truth["measured_flux"] = np.isfinite(measured), measured * u.Jy
        return truth


def _field(plain: Result, request: Request) -> tuple[np.ndarray, np.ndarray, float]:
    """The (x, y) of some rows' pixels that were searched, their noise in Jy/beam, and the area."""
    image = plain.noise.cube
    region = parse_region(request.region, plain.noise.channels)
    ys = np.unique(np.linspace(region.y.start, region.y.stop - 1, _SAMPLED_ROWS).astype(int))
    rows = [slice(y, y + 1) for y in ys.tolist()]
    pixels = np.vstack([image.read((slice(0, 1), row, region.x))[0] for row in rows])
    rms = np.vstack([plain.noise.rms(row, region.x) for row in rows]) * image.jy_per_beam[0]
    usable = np.isfinite(pixels + rms) & (pixels != 0)
    xy = np.stack(np.meshgrid(indices(region.x), ys), axis=-1)
    usable[usable] = region.in_shapes(xy[usable])
    y, x = np.nonzero(usable)
    area = len(x) * (region.y.stop - region.y.start) / len(ys)
    return np.column_stack([x + region.x.start, ys[y]]), rms[usable], area


def _new_rows(result: Result, plain: Result, beam_pix: float) -> QTable:
    """The rows that the injected sources gave, and that pass the cut of the image as it is.

    Injected sources make the sky seem richer, which lowers the cut. The candidates that just
    missed the plain catalogue mark where it was.
    """
    rows, before = result.catalogue, plain.catalogue
    missed = plain.considered["xyz"][plain.considered["outcome"] == Outcome.FAINT][
        :_MARGINAL_CANDIDATES, :2
    ]
    gaps, ranks = map(np.asarray, KDTree(result.considered["xyz"][:, :2]).query(missed))
    if np.any(gaps < beam_pix / 4):
        rows = rows[: int(np.median(ranks[gaps < beam_pix / 4]))]
    if not len(before) or not len(rows):
        return rows
    offsets, nearest = KDTree(places(before, "xy")).query(places(rows, "xy"))
    mostly_old = column(before, "flux")[nearest] > column(rows, "flux") / 2
    return rows[~((offsets < beam_pix) & mostly_old)]
