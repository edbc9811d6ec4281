"""Mock galaxies injected into a cube, and which of them `find` would list."""

import math
from dataclasses import replace

import numpy as np
from astropy.table import QTable

from radiosift.core.cube import Cube
from radiosift.evaluate.matching import match, places
from radiosift.evaluate.selection import LINE_FORM
from radiosift.execution.request import Request
from radiosift.execution.workers import Workers
from radiosift.line.candidate_list import CandidateList
from radiosift.line.measure.apertures import window_around
from radiosift.line.orientation import Orientation
from radiosift.line.search import prepare_scan
from radiosift.simulate.injection import draw_galaxies, with_stamps

# Sparse enough that the galaxies neither touch nor raise the measured noise.
_GRID_VOXELS_PER_GALAXY = 25_000
_HANNING_CORRELATION = 1.8
_SAMPLED_PLACES = 200
_TRIES_PER_PLACE = 20
# Sources must not touch, so some places go unused.
_PLACES_PER_SOURCE = 6


class LineTrials:
    """Searches of one cube, each with other galaxies in it.

    The cut is that of the cube as it is. Injected galaxies would otherwise make the sky seem
    richer, and so lower the score that a row needs.

    Attributes
    ----------
    room : float
        How many galaxies fit into one search.
    """

    FORM = LINE_FORM

    def __init__(
        self, cube: Cube, request: Request, workers: Workers, rng: np.random.Generator
    ) -> None:
        self._orientation, self._workers, self._rng = Orientation.of(cube), workers, rng
        scan, self._model = prepare_scan(self._orientation, request, workers)
        self._scan = scan
        self._cube = scan.grid.cube
        self._channels = np.concatenate([range(r.start, r.stop) for r in scan.region.channels])
        self._plain = plain = CandidateList.run(scan, self._model, workers)
        self._passing = plain.passing_score(request.reliability)
        self._hanning = bool(plain.noise.maps) and plain.noise.correlation(0) > _HANNING_CORRELATION
        _, self._noises, share = self._places(_SAMPLED_PLACES)
        voxels = math.prod(part.stop - part.start for part in scan.region.window[1:])
        voxels *= share * len(self._channels) / scan.grid.voxel.prod()
        self.room = voxels / _GRID_VOXELS_PER_GALAXY

    def run(self, count: int) -> QTable:
        """A table of up to `count` galaxies, with `found`."""
        scan, (xyz, local, _) = self._scan, self._places(_PLACES_PER_SOURCE * count)
        # Were fluxes scaled to the local noise, faint galaxies would lie only where it is low.
        anywhere = self._rng.choice(self._noises, len(xyz))
        stamps, truth = draw_galaxies(self._cube, count, xyz, anywhere, self._hanning, self._rng)
        injected = with_stamps(self._cube, stamps, scan.noise_inputs.primary_beam)
        truth["snr"] *= (anywhere / local)[truth["place"]]
        shortlist = CandidateList.run(
            replace(scan, grid=replace(scan.grid, cube=injected)), self._model, self._workers
        )
        listed, before = (
            np.isin(np.arange(len(truth)), match(each.places[each.scores >= self._passing], truth))
            for each in (shortlist, self._plain)
        )
        truth["found"] = listed
        truth["x"], truth["y"], truth["z"] = self._orientation.places(places(truth)).T
        truth.remove_columns(["channel_kms", "place"])
        # A row that was there already says nothing about the galaxy put on top of it.
        return truth[~before]

    def _places(self, count: int) -> tuple[np.ndarray, np.ndarray, float]:
        """Random (x, y, z) that were searched, the noise at each, and the share of such places."""
        region, shape, rng = self._scan.region, self._cube.shape, self._rng
        xyz: list[tuple[float, float, float]] = []
        noises, tries = [], 0
        while len(xyz) < count and tries < _TRIES_PER_PLACE * count:
            tries += 1
            x, y = (rng.uniform(part.start, part.stop - 1) for part in (region.x, region.y))
            z = np.clip(rng.choice(self._channels) + rng.uniform(-0.5, 0.5), 0, shape[0] - 1)
            # Over many channels, so that flagged ones get their share of galaxies too.
            window = window_around(np.array([x, y, z]), np.array([0, 0, 20]), shape)
            (allowed,) = region.in_shapes(self._orientation.places(np.array([[x, y, z]])))
            if allowed and np.isfinite(rms := self._plain.noise.rms(window)).any():
                xyz.append((x, y, z))
                noises.append(np.nanmedian(rms))
        return np.reshape(xyz, (-1, 3)), np.array(noises), len(xyz) / tries
