"""Fit or sum the targets in one block of an image."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from radiosift.continuum.forced.apertures import Apertures
from radiosift.continuum.forced.background import LARGE_BEAMS, absorbed
from radiosift.continuum.forced.neighbours import with_background
from radiosift.continuum.forced.samples import SampleBlock, Samples, reaching
from radiosift.continuum.forced.weights import (
    LEAST_SEEN,
    best_weights,
    fitted_weights,
    narrowed,
    summing_weights,
    variances,
)
from radiosift.core.beam import gaussian_area
from radiosift.core.gaussians import determinants, peak_of, profile
from radiosift.core.neighbours import ranges, split_by
from radiosift.core.windows import moved

_SURROUNDINGS = 256
# Weights and models are followed out to so many of their FWHM.
_REACH = 1.6
# The widest box of a compact target. One that is a beam wide has 4.5 beams, and some pixels.
_COMPACT_BEAMS = 6.0
_BATCH_VALUES = 2**18
# The search keeps a brighter target out of the background, and knows its surroundings better.
_SPARED_SNR = 50.0
_FOUND_SHARE = 0.5
# A Gaussian that covers fewer beams than this is no part of the extended emission beside it.
_COMPACT_AREA = 4.0


@dataclass(frozen=True)
class Company:
    """What the measurement of one target knows of all the others.

    Attributes
    ----------
    large : ndarray of GAUSSIAN or None
        The parts of the large targets, if those are measured together.
    foreign : ndarray of bool
        Which of the search's Gaussians belong to targets that have no aperture.
    """

    large: np.ndarray | None
    apertures: Apertures | None
    foreign: np.ndarray


def rows_of(targets: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the rows of sorted `owners` that name some targets, as (place among those, row)."""
    return ranges(*np.searchsorted(owners, [targets, targets + 1]))


def boxes(gaussians: np.ndarray, ellipses: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the first (x, y) of the box around each target's Gaussians, and one beyond its last."""
    reach = np.ceil(_REACH * np.sqrt(ellipses.diagonal(axis1=1, axis2=2)))
    low, high = np.full((count, 2), np.inf), np.full((count, 2), -np.inf)
    np.minimum.at(low, gaussians["target"], np.rint(gaussians["xy"]) - reach)
    np.maximum.at(high, gaussians["target"], np.rint(gaussians["xy"]) + reach + 1)
    return low.astype(int), high.astype(int)


def are_large(parts: np.ndarray, count: int, beam: np.ndarray) -> np.ndarray:
    """Say which targets cover so many beams that the background map may take part of them."""
    areas = np.bincount(parts["target"], np.sqrt(determinants(parts["ellipse"])), count)
    return np.asarray(areas > LARGE_BEAMS**2 * np.sqrt(determinants(beam)))


class BlockFit:
    """The measurement of one block's targets, which are numbered from 0."""

    def __init__(
        self,
        samples: Samples,
        block: SampleBlock,
        parts: np.ndarray,
        restored: np.ndarray,
        company: Company,
        count: int,
    ) -> None:
        self._samples, self._block, self._parts, self._restored = samples, block, parts, restored
        self._company, self._large = company, are_large(parts, count, samples.beam)
        self._kept, self._uneven = best_weights(samples.beam, block.covariance)
        # Fluxes, and their variances in units of the noise.
        self._totals, self._shares = np.full((count, 2), np.nan), np.full((len(parts), 2), np.nan)
        self._touches_blank = np.zeros(count, bool)

    def fit(self, terms: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Fit these targets. Say which are done: one whose part is on a blank must be summed."""
        count, beam = len(self._totals), self._samples.beam
        terms = with_background(terms, targets[self._on_background()[targets]])
        ellipses = narrowed(terms["ellipse"], beam, self._kept)
        own = terms["part"] >= 0
        low, high = boxes(terms[own], ellipses[own], count)
        # A neighbour's weights need room too, but a broad one may not make a small fit large.
        margin = (high - low).min(axis=1, keepdims=True)
        wider = boxes(terms, ellipses, count)
        low, high = np.maximum(wider[0], low - margin), np.minimum(wider[1], high + margin)
        kinds = np.column_stack(
            [high - low, np.bincount(terms["target"]), np.bincount(self._parts["target"])]
        )
        done = np.zeros(count, bool)
        kinds, kind = np.unique(kinds[targets], axis=0, return_inverse=True)
        for (*size, length, parts), alike in zip(kinds, split_by(targets, kind), strict=True):
            batches = min(len(alike) * np.prod(size) * length // _BATCH_VALUES + 1, len(alike))
            for batch in np.array_split(alike, batches):
                chosen = terms[rows_of(batch, terms["target"])[1]].reshape(len(batch), length)
                done[batch] = self._fit_alike(batch, chosen, parts, low[batch], np.array(size))
        return done

    def _on_background(self) -> np.ndarray:
        """Mark the compact targets that lie on extended emission, or in noise that is as smooth."""
        parts, samples, count = self._parts, self._samples, len(self._totals)
        low, high = boxes(parts, parts["ellipse"], count)
        compact = np.all(high - low < _COMPACT_BEAMS * np.sqrt(samples.beam.diagonal()), axis=1)
        amid, corner = self._block.amid, (self._block.x.start, self._block.y.start)
        x, y = np.clip((low + high) // 2 - corner, 0, np.array(amid.shape[::-1]) - 1).T
        return compact & (self._uneven | amid[y, x])

    def _fit_alike(
        self, targets: np.ndarray, terms: np.ndarray, own: int, low: np.ndarray, size: np.ndarray
    ) -> np.ndarray:
        beam = self._samples.beam
        pixels = low[:, None] + np.mgrid[: size[1], : size[0]][::-1].reshape(2, -1).T
        data = np.array([self._cut(corner, corner + size).ravel() for corner in low])
        owner, row = rows_of(targets, self._restored["target"])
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
        variance = variances(weights.reshape(*flux.shape, *size[::-1]), self._block.covariance)
        measured = np.stack([flux, variance], axis=-1)
        for at in np.flatnonzero(self._large[targets[seen]]).tolist():
            target, shaped = targets[seen][at], weights[at].reshape(-1, *size[::-1])
            measured[at] += self._regained(target, measured[at, -1], shaped, low[seen][at])
        rows = rows_of(targets[seen], self._parts["target"])[1].reshape(-1, own)
        # Parts that this beam cannot tell apart trade flux wildly, though their sum is sound.
        tangled = np.any(variance > variance[:, -1:] * 2, axis=1)[:, None, None]
        shared = measured[:, -1:] * self._parts["flux"][rows][..., None] ** [1, 2]
        self._totals[targets[seen]] = measured[:, -1]
        self._shares[rows] = np.where(tangled, shared, measured[:, :own])
        return np.asarray(seen | (own == 1))

    def sum(self, target: int) -> None:
        """Sum the pixels under a target's Gaussians."""
        samples, parts = self._samples, self._parts[self._parts["target"] == target]
        parts["target"] = 0
        (low,), (high,) = boxes(parts, parts["ellipse"], 1)
        # Beyond the image there is nothing to sum, and the weights allow for that.
        y, x = samples.around(low, high)
        if y.start >= y.stop or x.start >= x.stop:
            return
        low, high = np.array([[x.start, y.start], [x.stop, y.stop]])
        data, own = self._cut(low, high), self._restored[self._restored["target"] == target]
        data = data + samples.drawn(own, low, data.shape)
        model = samples.drawn(parts, low, data.shape)
        self._record(target, summing_weights(model, ~np.isnan(data)), data, low)
        self._touches_blank[target] = np.isnan(data[model > 0.01 * model.max()]).any()

    def sum_in(self, target: int, low: np.ndarray, inside: np.ndarray) -> None:
        """Sum the pixels `inside` an aperture that starts at `low`, less other sources' light."""
        size = np.array(inside.shape[::-1])
        samples, company = self._around(low, low + size)
        found = samples.found
        places = np.rint(found["xy"]).astype(int) - low
        centred = np.all((places >= 0) & (places < size), axis=1)
        centred[centred] = inside[*places[centred].T[::-1]]
        # Broad Gaussians cross the borders between sources, which the apertures draw better.
        broad = determinants(found["ellipse"]) > _COMPACT_AREA**2 * determinants(samples.beam)
        back = (centred | broad) & ~company.foreign
        data = self._cut(low, low + size) + samples.drawn(found[back], low, inside.shape)
        present = inside & ~np.isnan(data)
        model = samples.drawn(self._parts[self._parts["target"] == target], low, inside.shape)
        seen = np.sum(model[present] + 1e-30) / np.sum(model[inside] + 1e-30)
        if seen > LEAST_SEEN:
            weights = present / (seen * gaussian_area(samples.beam))
            # What is found here too has the kind of background that the other run gave it.
            flux = np.sum(weights * np.nan_to_num(data))
            is_found = abs(found["flux"][back & centred].sum()) > _FOUND_SHARE * abs(flux)
            self._record(target, weights, data, low, is_found)
        blank = np.argwhere(inside & ~present)[:, ::-1] + low
        self._touches_blank[target] = self._in_image(blank).any()

    def _record(
        self,
        target: int,
        weights: np.ndarray,
        data: np.ndarray,
        low: np.ndarray,
        spared: bool = False,
    ) -> None:
        """Note a weighted sum, and share it among the target's parts as it was before."""
        flux, rows = np.sum(weights * np.nan_to_num(data)), self._parts["target"] == target
        total = np.array([flux, variances(weights, self._block.covariance)])
        if self._large[target] and not spared:
            total += self._regained(target, total, weights[None], low)[0]
        self._totals[target] = total
        self._shares[rows] = total * self._parts["flux"][rows, None] ** [1, 2]

    def _regained(
        self, target: int, measured: np.ndarray, weights: np.ndarray, low: np.ndarray
    ) -> np.ndarray:
        """Give what the background took from some weighted sums, and the variance that this adds.

        `weights` is (sum, y, x) from the corner `low`, and the result is (sum, 2). `measured` is
        the target's whole flux and its variance.
        """
        own = self._parts[self._parts["target"] == target]
        rms = self._samples.noise.at(own["xy"] * self._samples.stride)[0] @ own["flux"]
        if not measured[0] ** 2 < (_SPARED_SNR * rms) ** 2 * measured[1]:
            return np.zeros((len(weights), 2))
        size = np.array(weights.shape[:0:-1])
        samples, company = self._around(low - size.max(), low + size + size.max())
        large = own if company.large is None else company.large
        taken, variance = absorbed(low, low + size, large, samples, self._block.covariance)
        return np.column_stack(
            [np.sum(weights * taken, axis=(1, 2)), variance * weights.sum(axis=(1, 2)) ** 2]
        )

    def _around(self, low: np.ndarray, high: np.ndarray) -> tuple[Samples, Company]:
        """Give the samples and the company for a box: only this block's, if they are enough."""
        (first, last), samples, company = self._nearby
        is_near = np.all(low >= first) and np.all(high <= last)
        return (samples, company) if is_near else (self._samples, self._company)

    @cached_property
    def _nearby(self) -> tuple[np.ndarray, Samples, Company]:
        """A box around the block, and what lights it. A large image has far more Gaussians."""
        x, y, found, large = self._block.x, self._block.y, self._samples.found, self._company.large
        box = np.array([[x.start, y.start], [x.stop, y.stop]]) + _SURROUNDINGS * np.array(
            [[-1], [1]]
        )
        near = reaching(found, *box)
        large = None if large is None else large[reaching(large, *box)]
        company = replace(self._company, large=large, foreign=self._company.foreign[near])
        return box, replace(self._samples, found=found[near]), company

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
        (top, bottom), (left, right) = (
            (each.start, each.stop) for each in (self._block.y, self._block.x)
        )
        (x0, y0), (x1, y1) = low.tolist(), high.tolist()
        if left <= x0 and x1 <= right and top <= y0 and y1 <= bottom:
            return self._block.residual[y0 - top : y1 - top, x0 - left : x1 - left]
        box, (y, x) = np.full((y1 - y0, x1 - x0), np.nan), self._samples.around(low, high)
        if y.start < y.stop and x.start < x.stop:
            held = left <= x.start and x.stop <= right and top <= y.start and y.stop <= bottom
            box[moved(y, -y0), moved(x, -x0)] = (
                self._block.residual[moved(y, -top), moved(x, -left)]
                if held
                else self._samples.read(y, x) - self._samples.model(y, x)
            )
        return box

    def _in_image(self, pixels: np.ndarray) -> np.ndarray:
        return np.all((pixels >= 0) & (pixels < self._samples.shape), axis=-1)
