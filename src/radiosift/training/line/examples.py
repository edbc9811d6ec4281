"""Training examples: the candidates that the search itself finds in a cube, with their truth."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from astropy.table import QTable

from radiosift.core.grid import BEAM_PIX, Grid
from radiosift.core.spectral_axis import C_KMS
from radiosift.core.windows import whole
from radiosift.line.detect.network_inputs import NormalisedBlock, view_binning, view_centres
from radiosift.line.detect.tiles import Tile, split_sky
from radiosift.line.noise.chunk import measure_chunk, split_channels
from radiosift.line.pyramid import KERNEL_FWHM, WIDTHS
from radiosift.models import line_layout as layout
from radiosift.training.rows import ExampleRows

BYTE_STEP = layout.LIMIT / 127

# Training looks a little deeper than the search does, so that the search's limit is no edge case.
_LEAST_MARGIN = -0.3
_MOST_PEAKS_PER_GALAXY = 8
_MOST_FALSE_PER_TILE = 600


@dataclass(frozen=True)
class Examples(ExampleRows):
    """Candidates as the network sees them, and the right answers.

    Attributes
    ----------
    view : ndarray of int8, shape (n, CHANNELS, FEATURES)
        In steps of BYTE_STEP.
    target : ndarray, shape (n, OUTPUTS)
        Laid out as an answer: 1 or 0 for the logit, true values for the medians, and unit vectors
        for the angles. A true value that is not known is NaN.
    snr : ndarray, shape (n,)
        Of the peak.
    weight, voxels : ndarray, shape (n,)
        How many candidates, and how much of the search grid, each example stands for.
    """

    view: np.ndarray
    context: np.ndarray
    target: np.ndarray
    snr: np.ndarray
    weight: np.ndarray
    voxels: np.ndarray

    @property
    def real(self) -> np.ndarray:
        return self.target[:, layout.LOGIT] > 0

    @property
    def population(self) -> np.ndarray:
        """Of a mock's sources, as an index of POPULATIONS. Only a disc has an inclination."""
        column = layout.MEDIANS.start + layout.ESTIMATES.index("inclination")
        return np.isnan(self.target[:, column]).astype(int)

    def balanced(self, rng: np.random.Generator, count: int) -> Self:
        """A draw in which each class that is present has an equal share."""
        share = self.weight / np.bincount(self.real, self.weight)[self.real.astype(int)]
        drawn = self[rng.choice(len(self), count, p=share / share.sum())]
        return replace(drawn, weight=np.ones(count, np.float32))

    @classmethod
    def of(
        cls,
        normalised: NormalisedBlock,
        peaks: np.ndarray,
        target: np.ndarray,
        weight: np.ndarray,
        voxels: float,
        version: int,
    ) -> Self:
        view = np.rint(normalised.views(peaks, version) / BYTE_STEP).astype(np.int8)
        share = np.full(len(peaks), voxels / max(len(peaks), 1), np.float32)
        return cls(view, normalised.context(peaks, version), target, peaks["snr"], weight, share)


def searched_tiles(grid: Grid) -> Iterator[tuple[Tile, NormalisedBlock, np.ndarray, np.ndarray]]:
    """Search as `find` does: each tile, its normalised data, its relative noise and its peaks."""
    channels, y, x = whole(grid.shape)
    for core, span in split_channels(channels):
        chunk = measure_chunk(grid, core, (span, y, x))
        for tile in split_sky(Tile(grid, chunk, y, x), 1) if chunk else []:
            normalised, noise, _ = tile.read()
            yield tile, normalised, noise, tile.own_peaks(normalised, _LEAST_MARGIN)


def gather_examples(
    grid: Grid, truth: QTable, rng: np.random.Generator, version: int = layout.VERSION
) -> Examples:
    """Label the peaks of a mock on `grid` from its truth table, in a layout's `version`."""
    galaxies, signs = _on_grid(truth, grid), np.sign(truth["snr"])
    parts = []
    for tile, normalised, noise, peaks in searched_tiles(grid):
        owner = _owners(peaks, galaxies, signs, grid.beam)
        chosen, weight = thin(peaks, owner, rng)
        peaks, real = peaks[chosen], owner[chosen] >= 0
        target = np.zeros((len(peaks), layout.OUTPUTS), np.float32)
        target[real] = galaxies[owner[chosen][real]]
        x, y, z, log_flux, log_w20, log_w50, *_ = target[:, layout.MEDIANS].T
        binning = view_binning(peaks, version)
        for offset, centre in zip((x, y, z), view_centres(peaks).T, strict=True):
            offset -= centre
        z /= binning
        log_flux -= np.log(normalised.units(peaks, noise, version))
        log_w20 -= np.log(binning)
        log_w50 -= np.log(binning)
        target[~real] = 0
        parts.append(Examples.of(normalised, peaks, target, weight, tile.voxels, version))
    return Examples.join(parts)


def _on_grid(truth: QTable, grid: Grid) -> np.ndarray:
    """Targets for a view that is centred on the grid's origin and is in Jy/beam."""
    xyz = grid.from_cube(np.column_stack([truth[name] for name in "xyz"]))
    channel_kms = grid.channel_kms(xyz[:, 2])
    channel_hz = channel_kms / C_KMS * truth["frequency"].value
    pixel_arcsec = truth.meta["pixel_arcsec"] * grid.step[0]
    logarithms = np.log(
        [
            np.abs(truth["flux_hz"].value) / channel_hz,
            *(truth[name].value / channel_kms for name in ("w20", "w50")),
            *(
                np.hypot(truth[name].value / pixel_arcsec, layout.SIZE_FLOOR)
                for name in ("major", "minor")
            ),
        ]
    )
    receding, major = (np.radians(truth[name].value + 90) for name in ("pa_kin", "pa"))
    later = receding if grid.cube.spectral.recedes else receding + np.pi
    target = np.zeros((len(truth), layout.OUTPUTS))
    target[:, layout.LOGIT] = 1
    target[:, layout.MEDIANS] = np.column_stack(
        [xyz, *logarithms, np.radians(truth["inclination"].value)]
    )
    target[:, layout.KINEMATIC] = np.column_stack([np.cos(later), np.sin(later)])
    target[:, layout.ELONGATION] = np.column_stack([np.cos(2 * major), np.sin(2 * major)])
    return target


def _owners(
    peaks: np.ndarray, galaxies: np.ndarray, signs: np.ndarray, beam: np.ndarray
) -> np.ndarray:
    """The galaxy of its own sign in which each peak lies, or -1."""
    if not len(galaxies):
        return np.full(len(peaks), -1)
    true = dict(zip(layout.ESTIMATES, galaxies[:, layout.MEDIANS].T, strict=True))
    dx, dy, dz = (peaks["xyz"][:, axis, None] - true[name] for axis, name in enumerate("xyz"))
    major2, minor2 = (1.2**2 * np.exp(2 * true[name]) for name in ("log_major", "log_minor"))
    plus, cross = (major2 - minor2) / 2 * galaxies[:, layout.ELONGATION].T
    blur2 = (BEAM_PIX + 0.25 * KERNEL_FWHM[peaks["level"], None]) ** 2 - BEAM_PIX**2
    mean = (major2 + minor2) / 2 + blur2
    xx, yy, xy = mean + plus + beam[0, 0], mean - plus + beam[1, 1], cross + beam[0, 1]
    area = xx * yy - xy**2
    sky = np.sqrt((yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / area)
    spectral = np.abs(dz) / (np.exp(true["log_w20"]) / 2 + 1 + WIDTHS[peaks["boxcar"], None] / 6)
    inside = (sky <= 1) & (spectral <= 1) & (peaks["sign"][:, None] == signs)
    # Where galaxies overlap, prefer the one that is brighter at the peak.
    brightness = true["log_flux"] - true["log_w20"] - np.log(area) / 2 - 3 * sky**2 - spectral**2
    return np.where(
        inside.any(axis=1), np.argmax(np.where(inside, brightness, -np.inf), axis=1), -1
    )


def thin(
    peaks: np.ndarray, owner: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Which peaks to keep, and their weights. Weak noise peaks are many and teach little."""
    false = owner < 0
    chance = np.minimum(0.15 * np.exp(3 * np.minimum(peaks["margin"] - _LEAST_MARGIN, 1)), 1)
    # Both signs supply false examples, though only one is searched.
    weight = np.where(false, 0.5 / chance, 1).astype(np.float32)
    chance *= min(_MOST_FALSE_PER_TILE / max(chance[false].sum(), 1), 1)
    chance[~false] = _MOST_PEAKS_PER_GALAXY / np.bincount(owner[~false])[owner[~false]]
    chosen = np.flatnonzero(rng.random(len(peaks)) < chance)
    return chosen, weight[chosen]
