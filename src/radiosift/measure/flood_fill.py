"""Share an image's pixels among its sources, and sum them as BLOBCAT does (Hales et al. 2012).

Each component claims the pixels where it matters, and those that a flood from its middle reaches.
A pixel goes to the claimant that is brightest there.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from radiosift.beam import gaussian_area
from radiosift.gaussians import FOUR_LN2, Kind, determinants
from radiosift.measure.connected import connected_groups, flood
from radiosift.measure.footprints import Apparent, noise_at, pixels_in, stamps
from radiosift.noise.image_maps import ImageNoise
from radiosift.source import Quality

FLOOD_SIGMA = 2.6
LEAST_PEAK_SIGMA = 4.0
"""Below this a flood holds so little of a source that the correction is most of the answer."""

RUN = np.dtype([(name, np.int32) for name in ("y", "x", "length", "source")])
"""Pixels that follow each other along x and belong to one source, which is a row number."""

# A component matters down to the noise, or to a fifth of its peak if that is lower.
_DEPTHS = np.log([5, 1e6])
# How far beyond that a flood may run, as a factor of the radius.
_COMPACT_GROWTH, _EXTENDED_GROWTH = 1.4, 2.0
_LONGEST_REACH = 1000
_STRIP_PIXELS = 2**21
# Wide Gaussians that overlap make many claims on each pixel, which must not all be held.
_MOST_CLAIMS = 2**22
# Equation 14 of the paper: the number of independent beams whose highest is, on average, this high.
_PEAK_BIAS = np.linspace(0, 2, 41)
_BEAMS = np.polynomial.polynomial.polyval(_PEAK_BIAS, [1, 0.89, 0.27, 3.75, -3.67, 1.61])
# Equation 17: the share of a Gaussian's flux that a flood to this radius recovers from noise.
_RADII = np.linspace(0.5, 3.5, 121)
_SHARES = np.array([math.erf(radius) ** 2 for radius in _RADII])
# Measured on injected Gaussians: noise also moves the flood's edge, and equation 17 is not exact.
_EDGE_SCATTER = 1.15
_LARGEST_BIAS = 0.02


@dataclass(frozen=True)
class Flooded:
    """What the pixels say of the sources in an image.

    Attributes
    ----------
    runs : ndarray of RUN
        The mask, in the order of the image's pixels.
    islands : ndarray, shape (component,)
        Components in one patch of emission share a number, from 0. It is -1 if they have no source.
    totals : ndarray, shape (2, source)
        The corrected sum, in the unit of a Gaussian's `total`, and its error. NaN if too faint.
    """

    runs: np.ndarray
    islands: np.ndarray
    totals: np.ndarray


def flood_sources(sources: np.ndarray, components: np.ndarray, noise: ImageNoise) -> Flooded:
    """Read the image once, in strips. The arrays are of `gaussians.SOURCE` and `COMPONENT`."""
    owners, count = components["source"], len(components)
    claims = _Claims(components, np.append(sources["kind"], 0)[owners] == Kind.EXTENDED, noise)
    sums, areas, peaks = np.zeros((3, count))
    runs = [np.zeros(0, RUN)]
    for pixel, claimant, snr, masked in claims:
        wet = snr > 0
        winner, value = claimant[wet], snr[wet].astype(float)
        sums += np.bincount(winner, value, count)
        areas += np.bincount(winner, minlength=count)
        np.maximum.at(peaks, winner, value)
        runs.append(_runs(pixel[masked], owners[claimant[masked]], noise.cube.shape[2]))

    kept, pairs = owners >= 0, np.concatenate(claims.links, axis=1)
    islands = np.full(count, -1)
    groups = connected_groups(count, pairs[:, kept[pairs].all(axis=0)])[kept]
    islands[kept] = _in_order_of(groups, owners[kept])
    # The brightest pixel is not at the very top, by this much on average.
    ellipses = claims.shown.ellipses
    peaks *= np.exp(FOUR_LN2 * np.trace(ellipses, axis1=1, axis2=2) / determinants(ellipses) / 12)
    sums *= claims.sign * claims.rms
    measured = np.array([sums, areas, areas * claims.rms**2, peaks])[:, kept]
    totals = _corrected(measured, owners[kept], islands[kept], len(sources), noise.beam)
    return Flooded(np.concatenate(runs), islands, totals)


class _Claims:
    """The components of an image, and their claims. `links` gathers pairs whose floods meet."""

    def __init__(self, components: np.ndarray, extended: np.ndarray, noise: ImageNoise) -> None:
        self.shown, self._cube = Apparent.of(components, noise.beam), noise.cube
        peaks, (self.rms, self._background) = self.shown.peaks, noise_at(noise, self.shown.xy)
        self.rms[~(self.rms > 0)] = np.nan
        limit = components["flags"] & Quality.UPPER_LIMIT > 0
        self.sign = np.where((peaks < 0) & ~limit, -1, 1).astype(np.float32)
        self._height = np.log(np.maximum(np.abs(peaks), 1e-30))
        self._depth = np.fmin(np.fmax(self._height - np.log(self.rms), _DEPTHS[0]), _DEPTHS[1])
        self.links = [np.zeros((2, 0), int)]
        self._grows, self._listed = extended, components["source"] >= 0
        self._limit = self._depth * np.where(extended, _EXTENDED_GROWTH, _COMPACT_GROWTH) ** 2

    def __iter__(self) -> Iterator[list[np.ndarray]]:
        """Strip by strip, the strongest claim on each pixel, in order.

        Each has its pixel's flat index, its component, the signal-to-noise if the pixel is flooded
        and otherwise zero, and whether it would put the pixel in the mask.
        """
        _, rows, columns = self._cube.shape
        reach = np.minimum(self.shown.reach(self._limit), _LONGEST_REACH)
        inside = self.shown.meeting(reach, slice(0, rows), slice(0, columns))
        tops, bottoms = (self.shown.xy[inside, 1] + side * reach[inside, 1] for side in (-1, 1))
        height = max(_STRIP_PIXELS // columns, 512)
        waiting: list[list[np.ndarray]] = []
        for top in range(0, rows, height):
            starts_here = np.maximum(tops, 0) // height == top // height
            if starts_here.any():
                bottom = min(int(bottoms[starts_here].max()) + 1, rows)
                (data,) = self._cube.read((slice(0, 1), slice(top, bottom), slice(0, columns)))
                held = 0
                for claims in self._claim(data, top, inside[starts_here], reach):
                    waiting.append(claims)
                    if (held := held + len(claims[0])) > _MOST_CLAIMS:
                        waiting, held = [self._settled(waiting)], 0
            if waiting:
                parts = self._settled(waiting)
                # Components that start lower down may still claim the pixels below this strip.
                ready = np.searchsorted(parts[0], (top + height) * columns)
                waiting = [[each[ready:].copy() for each in parts]]
                pixel = parts[0][:ready].astype(np.int64)
                won = np.flatnonzero(_first_of_each(pixel))
                yield [pixel[won], *(each[won] for each in parts[1:])]

    def _settled(self, waiting: list[list[np.ndarray]]) -> list[np.ndarray]:
        """Sort claims, and keep on each pixel the strongest, and one that floods it."""
        parts = [np.concatenate(each) for each in zip(*waiting, strict=True)]
        order = np.argsort(parts[0])
        pixel, wet = parts[0][order].astype(np.int64), np.flatnonzero(parts[2][order] > 0)
        kept, first = _first_of_each(pixel), _first_of_each(pixel[wet])
        kept[wet[first]] = True
        again, claimant = np.flatnonzero(~first), parts[1][order[wet]].astype(np.int64)
        codes = np.sort(claimant[again - 1] << 32 | claimant[again])
        self.links.append(np.array(np.divmod(codes[_first_of_each(codes)], 2**32)))
        order = order[kept]
        return [each[order] for each in parts]

    def _claim(
        self, data: np.ndarray, top: int, chosen: np.ndarray, reach: np.ndarray
    ) -> Iterator[list[np.ndarray]]:
        shown, columns = self.shown.part(chosen, (0, top)), data.shape[1]
        for batch, corners, exponents in stamps(shown, reach[chosen], data.shape):
            own = chosen[batch]
            each = own[:, None, None]
            snr = sliding_window_view(data, exponents.shape[1:])[*corners]
            snr[snr == 0] = np.nan
            snr -= self._background[each]
            snr *= self.sign[each] / self.rms[each]
            high = (snr > FLOOD_SIGMA) & (exponents < self._limit[each].astype(np.float32))
            wet = flood(high, exponents < 1)
            matters = (exponents < self._depth[each].astype(np.float32)) & ~np.isnan(snr)
            box, inner, pixel = pixels_in(wet | matters, corners, columns)
            claimant = own[box]
            # One sort then orders by pixel and by strength, which is in the fraction.
            weakness = (exponents.take(inner) - self._height[claimant]) / 400 + 0.5
            yield [
                pixel + top * columns + weakness,
                claimant.astype(np.int32),
                snr.take(inner) * wet.take(inner),
                (matters.take(inner) | self._grows[claimant]) & self._listed[claimant],
            ]


def _first_of_each(ascending: np.ndarray) -> np.ndarray:
    first = np.ones(len(ascending), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=first[1:])
    return first


def _runs(pixel: np.ndarray, source: np.ndarray, columns: int) -> np.ndarray:
    y = pixel // columns
    first = np.flatnonzero(
        (np.diff(pixel + y, prepend=-2) != 1) | (np.diff(source, prepend=0) != 0)
    )
    runs = np.empty(len(first), RUN)
    runs["y"], runs["x"], runs["source"] = y[first], pixel[first] % columns, source[first]
    runs["length"] = np.diff(first, append=len(pixel))
    return runs


def _in_order_of(groups: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Number the groups from 0, in the order of their most certain sources."""
    order = np.argsort(owners, kind="stable")
    _, first, inverse = np.unique(groups[order], return_index=True, return_inverse=True)
    numbers = np.empty_like(groups)
    numbers[order] = np.argsort(np.argsort(first))[inverse]
    return numbers


def _corrected(
    measured: np.ndarray,
    owners: np.ndarray,
    islands: np.ndarray,
    count: int,
    beam: np.ndarray,
) -> np.ndarray:
    """Correct each blob, which is a source's share of an island, and add up each source's blobs.

    `measured` has, for the flooded pixels of each component, their sum, their number, the sum of
    their variances, and their highest signal-to-noise.
    """
    beam_area = gaussian_area(beam)
    _, first, blob = np.unique(owners << 32 | islands, return_index=True, return_inverse=True)
    total, area, variance = (np.bincount(blob, each) for each in measured[:3])
    peak, best = np.zeros(len(first)), np.zeros(count)
    np.maximum.at(peak, blob, measured[3])
    # The peak bias: a wide blob's brightest pixel is the luckiest of many beams.
    beams = area / (beam_area * np.log(np.maximum(peak, LEAST_PEAK_SIGMA) / FLOOD_SIGMA))
    peak -= np.interp(beams, _BEAMS, _PEAK_BIAS)
    np.maximum.at(best, owners[first], peak)
    peak = np.maximum(peak, LEAST_PEAK_SIGMA)
    # The volume correction: the wings lie below the flood.
    share = np.interp(np.sqrt(np.log(peak / FLOOD_SIGMA)), _RADII, _SHARES)
    total = total / (beam_area * share)
    # An error of one sigma in the peak changes the correction, unless the blob is the peak itself.
    through_peak = (1 - share) / (share * peak) * (1 - 1 / np.maximum(beams, 1))
    inexact = np.minimum((1 - share) / 2, _LARGEST_BIAS)
    variance = variance * _EDGE_SCATTER**2 / (beam_area * share**2)
    variance += total**2 * (through_peak**2 + inexact**2)
    total, variance = (np.bincount(owners[first], each, count) for each in (total, variance))
    return np.where(best >= LEAST_PEAK_SIGMA, [total, np.sqrt(variance)], np.nan)
