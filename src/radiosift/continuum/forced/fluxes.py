"""Measure targets block by block, on the image's own pixels.

The search's grid will not do: resampling leaves a faint ring around a bright source, which is a
large error in a source beside it that is a hundred times fainter.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from radiosift.continuum.fit.scan import ImageScan
from radiosift.continuum.forced.neighbours import FitPlan
from radiosift.continuum.forced.weights import (
    best_share_kept,
    fitted_weights,
    narrowed,
    summing_weights,
    variances,
)
from radiosift.continuum.measure.footprints import Apparent, read_image
from radiosift.continuum.measure.segmentation import PatchMap
from radiosift.continuum.noise.correlation import measure_correlation
from radiosift.continuum.noise.local import CELL
from radiosift.continuum.noise.maps import ImageNoise, enlarge
from radiosift.continuum.records import CLEAR_SNR
from radiosift.continuum.runs import read_labels
from radiosift.core.gaussians import add_gaussians, peak_of, profile
from radiosift.core.neighbours import ranges, split_by
from radiosift.core.statistics import robust_rms
from radiosift.core.windows import divided, indices, moved
from radiosift.execution.workers import Workers

GAUSSIAN = np.dtype(
    [("target", np.int64), ("xy", float, 2), ("ellipse", float, (2, 2)), ("flux", float)]
)
"""A Gaussian as the image shows it, with the beam. A target's parts have a flux of 1 in all."""

_BLOCK, _HALO = 512, 48
_ROWS_AT_ONCE = 64
# Weights and models are followed out to so many of their FWHM.
_REACH = 1.6
_BATCH_VALUES = 2**18
# A target whose fit would be larger, in terms times pixels, is summed.
_MOST_FIT_VALUES = 2**22
_FAINTEST_DRAWN = 1e-3


@dataclass(frozen=True)
class Samples:
    """An image as every `stride`-th pixel shows it, which leaves three to five across the beam.

    `found` has the search's clear Gaussians, in samples, and `patches` its extended emission. If
    the user gave the noise level, it is `trusted`, and only its correlation is measured.
    """

    noise: ImageNoise
    stride: np.ndarray
    found: np.ndarray
    patches: PatchMap
    trusted: bool

    @classmethod
    def of(cls, scan: ImageScan) -> Self:
        # Fainter Gaussians may well be noise, and noise must stay in for the flux to be unbiased.
        clear, step = scan.fitted[scan.fitted["snr"] >= CLEAR_SNR], scan.grid.step
        found = np.zeros(len(clear), GAUSSIAN)
        found["xy"], found["ellipse"] = clear["xy"] * step, clear["ellipse"] * np.outer(step, step)
        found["flux"] = clear["sign"] * clear["integrated_flux"]
        known = scan.rms[np.isfinite(scan.rms)]
        noise = ImageNoise(
            cube=scan.grid.cube,
            channels=scan.grid.cube,
            step=CELL * step,
            rms_map=np.nan_to_num(scan.rms, nan=np.median(known) if len(known) else 1),
            background_map=np.nan_to_num(scan.background),
            beam=scan.beam,
        )
        # Only a level that the user gave is the same everywhere.
        trusted = bool(np.ptp(noise.rms_map) < 1e-5 * noise.rms_map.max())
        stride = np.maximum(step.astype(int), 1)
        patches = PatchMap(scan.extended.runs, 2 * step / stride)
        return cls(noise, stride, _sampled(found, stride), patches, trusted)

    @property
    def shape(self) -> np.ndarray:
        """As (x, y)."""
        return -(-np.array(self.noise.cube.shape[:0:-1]) // self.stride)

    @property
    def beam(self) -> np.ndarray:
        return self.noise.beam / np.outer(self.stride, self.stride)

    def around(self, low: np.ndarray, high: np.ndarray) -> tuple[slice, slice]:
        """Give the rows and columns from one (x, y) up to another, within the image."""
        x, y = map(slice, np.maximum(low, 0).tolist(), np.minimum(high, self.shape).tolist())
        return y, x

    def residual(self, y: slice, x: slice) -> np.ndarray:
        """Read samples without the background and the clear Gaussians; NaN where blank."""
        (across, down), noise = self.stride.tolist(), self.noise
        columns = slice(x.start * across, (x.stop - 1) * across + 1)
        strips = (
            read_image(noise.cube, slice(rows.start * down, (rows.stop - 1) * down + 1), columns)
            for rows in divided(y, -(-(y.stop - y.start) // _ROWS_AT_ONCE))
        )
        data = np.concatenate([strip[::down, ::across].copy() for strip in strips]).astype(float)
        data[np.isinf(data)] = np.nan
        data -= enlarge(noise.background_map, y, x, noise.step / self.stride)
        unit = float(np.median(noise.rms_map))
        peaks = peak_of(self.found["flux"], self.found["ellipse"], self.beam) / unit
        shown = Apparent(self.found["xy"], peaks, self.found["ellipse"])
        depth = np.log(np.maximum(np.abs(peaks) / _FAINTEST_DRAWN, 2))
        shown = shown.part(shown.meeting(shown.reach(depth), y, x), (x.start, y.start))
        model = np.zeros(data.shape, np.float32)
        add_gaussians(model, shown.xy, shown.peaks, shown.ellipses, _FAINTEST_DRAWN)
        return data - unit * model.astype(float)

    def covariance(self, residual: np.ndarray, y: slice, x: slice) -> np.ndarray:
        """Measure the covariance of samples, in units of the noise map."""
        rms = enlarge(self.noise.rms_map, y, x, self.noise.step / self.stride)
        scaled = np.nan_to_num(residual / rms).astype(np.float32)
        rows, columns = (
            np.rint(indices(part) / step).astype(int)
            for part, step in zip((y, x), self.patches.step[::-1], strict=True)
        )
        labels = read_labels(self.patches.runs, *(slice(e[0], e[-1] + 1) for e in (rows, columns)))
        # What Gaussians leave of extended emission is no measure of the noise.
        scaled *= labels[rows - rows[0]][:, columns - columns[0]] == 0
        # The map is of the search's grid, whose resampling takes out the finest noise.
        level = float(np.nan_to_num(robust_rms(scaled.ravel()), nan=1))
        correlation = measure_correlation(scaled / np.float32(level), self.beam)
        return correlation * (1 if self.trusted else level**2)


@dataclass(frozen=True)
class Forced:
    """Fluxes and their errors, shape (n, 2), of targets and of their parts; NaN where blank."""

    totals: np.ndarray
    parts: np.ndarray
    blended: np.ndarray
    touches_blank: np.ndarray


def force_fluxes(
    parts: np.ndarray, summed: np.ndarray, together: bool, samples: Samples, workers: Workers
) -> Forced:
    """Measure targets whose GAUSSIAN `parts` are in the image's pixels, in order of target.

    Each part's flux is fitted, unless its target is `summed`. If the targets are `together`, those
    that overlap are fitted at once. Otherwise no flux depends on any other target.
    """
    parts, count = _sampled(parts, samples.stride), len(summed)
    low, high = _boxes(parts, parts["ellipse"], count)
    summed = summed | (np.prod(high - low, 1) * np.bincount(parts["target"]) > _MOST_FIT_VALUES)
    plan = FitPlan.of(parts, summed, samples.found, together)
    # The blocks depend on the image alone, and so does the noise that is measured in each.
    blocks = -(-samples.shape // _BLOCK)
    x, y = np.clip((low + high) // 2 * blocks // samples.shape, 0, blocks - 1).T
    tasks = [
        (np.array([x[members[0]], y[members[0]]]), members)
        for members in split_by(np.arange(count), y * blocks[0] + x)
        if len(members)
    ]
    measure = partial(_measure_block, samples=samples, parts=parts, summed=summed, plan=plan)
    forced = Forced(np.zeros((count, 2)), np.zeros((len(parts), 2)), plan.blended, summed & False)
    for (_, members), done in zip(tasks, workers.run("forcing", measure, tasks), strict=True):
        own = _rows_of(members, parts["target"])[1]
        forced.totals[members], forced.parts[own], forced.touches_blank[members] = done
    return forced


def _sampled(gaussians: np.ndarray, stride: np.ndarray) -> np.ndarray:
    gaussians = gaussians.copy()
    gaussians["xy"] /= stride
    gaussians["ellipse"] /= np.outer(stride, stride)
    return gaussians


def _rows_of(targets: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the rows of sorted `owners` that name some targets, as (place among those, row)."""
    return ranges(*np.searchsorted(owners, [targets, targets + 1]))


def _boxes(
    gaussians: np.ndarray, ellipses: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give the first (x, y) of the box around each target's Gaussians, and one beyond its last."""
    reach = np.ceil(_REACH * np.sqrt(ellipses.diagonal(axis1=1, axis2=2)))
    low, high = np.full((count, 2), np.inf), np.full((count, 2), -np.inf)
    np.minimum.at(low, gaussians["target"], np.rint(gaussians["xy"]) - reach)
    np.maximum.at(high, gaussians["target"], np.rint(gaussians["xy"]) + reach + 1)
    return low.astype(int), high.astype(int)


def _measure_block(
    task: tuple[np.ndarray, np.ndarray],
    samples: Samples,
    parts: np.ndarray,
    summed: np.ndarray,
    plan: FitPlan,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the members' fluxes, those of their parts, and whether each touches a blank."""
    (place, members), size = task, samples.shape / -(-samples.shape // _BLOCK)
    low, high = (np.array([place, place + 1]) * size).astype(int)
    block = samples.around(low - _HALO, high + _HALO)
    residual = samples.residual(*block)
    covariance = samples.covariance(residual, *block)
    owner, row = _rows_of(members, parts["target"])
    parts = parts[row]
    parts["target"] = owner
    owner, row = _rows_of(members, plan.terms["target"])
    terms = plan.terms[row]
    terms["target"] = owner
    owner, row = _rows_of(members, plan.restored[0])
    restored = samples.found[plan.restored[1, row]]
    restored["target"] = owner
    work = _Block(samples, block, residual, covariance, parts, restored, len(members))
    fitted = work.fit(terms, np.flatnonzero(~summed[members]))
    for target in np.flatnonzero(~fitted).tolist():
        work.sum(target)
    return work.with_errors()


class _Block:
    """The measurement of one block's targets, which are numbered from 0."""

    def __init__(
        self,
        samples: Samples,
        window: tuple[slice, slice],
        residual: np.ndarray,
        covariance: np.ndarray,
        parts: np.ndarray,
        restored: np.ndarray,
        count: int,
    ) -> None:
        self._samples, self._window, self._residual = samples, window, residual
        self._covariance, self._parts, self._restored = covariance, parts, restored
        self._kept = best_share_kept(samples.beam, covariance)
        # Fluxes, and their variances in units of the noise.
        self._totals, self._shares = np.full((count, 2), np.nan), np.full((len(parts), 2), np.nan)
        self._touches_blank = np.zeros(count, bool)

    def fit(self, terms: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Fit these targets. Say which are done: one whose part is on a blank must be summed."""
        count, beam = len(self._totals), self._samples.beam
        ellipses = narrowed(terms["ellipse"], beam, self._kept)
        own = terms["part"] >= 0
        low, high = _boxes(terms[own], ellipses[own], count)
        # A neighbour's weights need room too, but a broad one may not make a small fit large.
        margin = (high - low).min(axis=1, keepdims=True)
        wider = _boxes(terms, ellipses, count)
        low, high = np.maximum(wider[0], low - margin), np.minimum(wider[1], high + margin)
        kinds = np.column_stack(
            [high - low, np.bincount(terms["target"]), np.bincount(self._parts["target"])]
        )
        done = np.zeros(count, bool)
        kinds, kind = np.unique(kinds[targets], axis=0, return_inverse=True)
        for (*size, length, parts), alike in zip(kinds, split_by(targets, kind), strict=True):
            batches = min(len(alike) * np.prod(size) * length // _BATCH_VALUES + 1, len(alike))
            for batch in np.array_split(alike, batches):
                chosen = terms[_rows_of(batch, terms["target"])[1]].reshape(len(batch), length)
                done[batch] = self._fit_alike(batch, chosen, parts, low[batch], np.array(size))
        return done

    def _fit_alike(
        self, targets: np.ndarray, terms: np.ndarray, own: int, low: np.ndarray, size: np.ndarray
    ) -> np.ndarray:
        beam = self._samples.beam
        pixels = low[:, None] + np.mgrid[: size[1], : size[0]][::-1].reshape(2, -1).T
        data = np.array([self._cut(corner, corner + size).ravel() for corner in low])
        owner, row = _rows_of(targets, self._restored["target"])
        back = self._restored[row]
        light = profile(pixels[owner] - back["xy"][:, None], back["ellipse"][:, None])
        np.add.at(data, owner, light * peak_of(back["flux"], back["ellipse"], beam)[:, None])
        present = ~np.isnan(data)
        x, y = np.moveaxis(np.rint(terms["xy"][:, :own]).astype(int) - low[:, None], -1, 0)
        seen = np.take_along_axis(present, y * size[0] + x, axis=1).all(axis=1)
        self._touches_blank[targets] = np.any(~present & self._in_image(pixels), axis=1)

        weights = fitted_weights(terms[seen], own, pixels[seen], present[seen], beam, self._kept)
        if own > 1:
            weights = np.concatenate([weights, weights.sum(axis=1, keepdims=True)], axis=1)
        flux = np.vecdot(weights, np.nan_to_num(data[seen])[:, None])
        variance = variances(weights.reshape(*flux.shape, *size[::-1]), self._covariance)
        measured = np.stack([flux, variance], axis=-1)
        rows = _rows_of(targets[seen], self._parts["target"])[1].reshape(-1, own)
        # Parts that this beam cannot tell apart trade flux wildly, though their sum is sound.
        tangled = np.any(variance > variance[:, -1:] * 2, axis=1)[:, None, None]
        shared = measured[:, -1:] * self._parts["flux"][rows][..., None] ** [1, 2]
        self._totals[targets[seen]] = measured[:, -1]
        self._shares[rows] = np.where(tangled, shared, measured[:, :own])
        return seen | (own == 1)

    def sum(self, target: int) -> None:
        """Sum the pixels under a target, and share the flux among its parts as it was before."""
        beam, rows = self._samples.beam, np.flatnonzero(self._parts["target"] == target)
        parts = self._parts[rows]
        parts["target"] = 0
        (low,), (high,) = _boxes(parts, parts["ellipse"], 1)
        # Beyond the image there is nothing to sum, and the weights allow for that.
        y, x = self._samples.around(low, high)
        if y.start >= y.stop or x.start >= x.stop:
            return
        low, high = np.array([[x.start, y.start], [x.stop, y.stop]])
        data = self._cut(low, high)

        def drawn(gaussians: np.ndarray) -> np.ndarray:
            peaks = peak_of(gaussians["flux"], gaussians["ellipse"], beam)
            image, top = np.zeros(data.shape), np.abs(peaks).max(initial=0) or 1.0
            floor = 1e-5 * np.maximum(np.abs(peaks) / top, 1e-20)
            add_gaussians(image, gaussians["xy"] - low, peaks / top, gaussians["ellipse"], floor)
            return image * top

        data = data + drawn(self._restored[self._restored["target"] == target])
        weights = summing_weights(drawn(parts), ~np.isnan(data))
        total = np.array(
            [np.sum(weights * np.nan_to_num(data)), variances(weights, self._covariance)]
        )
        self._totals[target], self._shares[rows] = total, total * parts["flux"][:, None] ** [1, 2]
        self._touches_blank[target] = np.any(
            np.isnan(data) & (drawn(parts) > 0.01 * drawn(parts).max())
        )

    def with_errors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Turn the variances into errors, by the noise at each part."""
        parts, samples = self._parts, self._samples
        rms, _ = samples.noise.at(parts["xy"] * samples.stride)
        for measured, level in (
            (self._shares, rms),
            (self._totals, np.bincount(parts["target"], rms * parts["flux"])),
        ):
            measured[:, 1] = level * np.sqrt(np.where(measured[:, 1] > 0, measured[:, 1], np.nan))
        return self._totals, self._shares, self._touches_blank

    def _cut(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Give a box of the residual, with NaN beyond the image."""
        (top, bottom), (left, right) = ((each.start, each.stop) for each in self._window)
        (x0, y0), (x1, y1) = low.tolist(), high.tolist()
        if left <= x0 and x1 <= right and top <= y0 and y1 <= bottom:
            return self._residual[y0 - top : y1 - top, x0 - left : x1 - left]
        box, (y, x) = np.full((y1 - y0, x1 - x0), np.nan), self._samples.around(low, high)
        if y.start < y.stop and x.start < x.stop:
            held = left <= x.start and x.stop <= right and top <= y.start and y.stop <= bottom
            box[moved(y, -y0), moved(x, -x0)] = (
                self._residual[moved(y, -top), moved(x, -left)]
                if held
                else self._samples.residual(y, x)
            )
        return box

    def _in_image(self, pixels: np.ndarray) -> np.ndarray:
        return np.all((pixels >= 0) & (pixels < self._samples.shape), axis=-1)
