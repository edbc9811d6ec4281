"""Which Gaussian each pixel of an image belongs to.

Each claims the pixels where it matters, and those that a flood from its middle reaches. A pixel
goes to the claimant that is brightest there. Patches of extended emission have what is left of
their pixels.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from radiosift.continuum.extended.mask import seeded
from radiosift.continuum.measure.footprints import Apparent, pixels_in, stamps
from radiosift.continuum.noise.maps import ImageNoise
from radiosift.continuum.runs import RUN, enlarged_runs
from radiosift.core.gaussians import determinants, profile
from radiosift.core.neighbours import near_pairs, ranges
from radiosift.core.quality import Quality

FLOOD_SIGMA = 2.6

# A component matters down to the noise, or to a fifth of its peak if that is lower.
_DEPTHS = np.log([5, 1e6])
# How far beyond that a flood may run, as a factor of the radius.
_COMPACT_GROWTH, _EXTENDED_GROWTH = 1.4, 2.0
_LONGEST_REACH = 1000
_STRIP_PIXELS = 2**21
# Wide Gaussians that overlap make many claims on each pixel, which must not all be held.
_MOST_CLAIMS = 2**22
# A Gaussian that is outshone at its own centre keeps its pixels down to this exponent.
_CORE_DEPTH = 0.5
_WEAKEST = 0.99


class Strip(NamedTuple):
    """The pixels of some rows, in order.

    Attributes
    ----------
    masked, masked_by : ndarray
        The flat index of each pixel in the mask, and its component.
    snr, flooded_by : ndarray
        The signal-to-noise of each flooded pixel, and its component.
    """

    masked: np.ndarray
    masked_by: np.ndarray
    snr: np.ndarray
    flooded_by: np.ndarray


class PatchMap(NamedTuple):
    """Patches as RUN records on pixels that are `step` of the image's wide, as (x, y)."""

    runs: np.ndarray
    step: np.ndarray


NO_PATCHES = PatchMap(np.zeros(0, RUN), np.ones(2))


class Segmentation:
    """The components of an image, which give their pixels strip by strip.

    Attributes
    ----------
    buried : ndarray of bool
        Those whose own centre is outshone by another source, so that a flood cannot measure them.
    links : list of ndarray, shape (2, n)
        Gathers the pairs whose floods meet.
    """

    def __init__(
        self, components: np.ndarray, extended: np.ndarray, noise: ImageNoise, patches: PatchMap
    ) -> None:
        self.shown, self._cube = Apparent.of(components, noise.beam), noise.cube
        peaks, (self.rms, self._background) = self.shown.peaks, noise.at(self.shown.xy)
        self.rms[~(self.rms > 0)] = np.nan
        limit = components["flags"] & Quality.UPPER_LIMIT > 0
        self.sign = np.where((peaks < 0) & ~limit, -1, 1).astype(np.float32)
        self._height = np.log(np.maximum(np.abs(peaks), 1e-30))
        self._depth = np.fmin(np.fmax(self._height - np.log(self.rms), _DEPTHS[0]), _DEPTHS[1])
        # A patch's pixels are claimed in the name of its Gaussian that has the most flux.
        on = np.flatnonzero(components["patch"] >= 0)
        on = on[np.argsort(-np.abs(components["integrated_flux"][on]), kind="stable")]
        numbers, first, patch = np.unique(components["patch"][on], True, True)
        self.links = [np.array([on, on[first][patch]])]
        runs = patches.runs[np.isin(patches.runs["source"], numbers)]
        runs["source"] = on[first][np.searchsorted(numbers, runs["source"])]
        self._patch_runs = enlarged_runs(runs, patches.step, noise.cube.shape[1:])
        self._described = components["flags"] & Quality.FROM_PIXELS > 0
        self._grows, self._listed = extended, components["source"] >= 0
        self.buried = self._find_buried(components["source"]) & ~self._described
        self._limit = self._depth * np.where(extended, _EXTENDED_GROWTH, _COMPACT_GROWTH) ** 2

    def __iter__(self) -> Iterator[Strip]:
        _, rows, columns = self._cube.shape
        reach = np.minimum(self.shown.reach(self._limit), _LONGEST_REACH)
        inside = self.shown.meeting(reach, slice(0, rows), slice(0, columns))
        inside = inside[~self._described[inside]]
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
            waiting += self._claim_patches(slice(top, min(top + height, rows)))
            if waiting:
                parts = self._settled(waiting)
                # Components that start lower down may still claim the pixels below this strip.
                ready = np.searchsorted(parts[0], (top + height) * columns)
                waiting = [[each[ready:].copy() for each in parts]]
                rank, claimant, snr, labels = (each[:ready] for each in parts)
                pixel = rank.astype(np.int64)
                masked, wet = _first_of_each(pixel) & labels, snr > 0
                yield Strip(pixel[masked], claimant[masked], snr[wet].astype(float), claimant[wet])

    def _find_buried(self, owners: np.ndarray) -> np.ndarray:
        xy, peaks, ellipses = self.shown
        placed = np.flatnonzero(np.isfinite(xy).all(axis=1))
        radii = self.shown.reach(self._depth).max(axis=1)
        over, under = (placed[each] for each in near_pairs(xy[placed], radii[placed], xy[placed]))
        rivals = (owners[over] != owners[under]) & (owners[under] >= 0)
        over, under = over[rivals], under[rivals]
        light = np.abs(peaks[over]) * profile(xy[under] - xy[over], ellipses[over])
        # A much wider one has its outskirts, and must not take the other's middle.
        narrow = determinants(ellipses[under]) < 2 * determinants(ellipses[over])
        buried = np.zeros(len(owners), bool)
        buried[under[narrow & (light > np.abs(peaks[under]))]] = True
        return buried

    def _settled(self, waiting: list[list[np.ndarray]]) -> list[np.ndarray]:
        """Sort claims, and keep on each pixel the strongest, and the strongest that floods it."""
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

    def _claim_patches(self, rows: slice) -> Iterator[list[np.ndarray]]:
        """As `_claim`, more weakly than any Gaussian."""
        runs, columns = self._patch_runs, self._cube.shape[2]
        runs = runs[(runs["y"] >= rows.start) & (runs["y"] < rows.stop)]
        if len(runs):
            starts = (runs["y"] - rows.start).astype(int) * columns + runs["x"]
            run, pixel = ranges(starts, starts + runs["length"])
            values = self._cube.read((slice(0, 1), rows, slice(0, columns))).take(pixel)
            present = np.isfinite(values) & (values != 0)
            own = runs["source"][run[present]]
            snr = (values[present] - self._background[own]) * self.sign[own] / self.rms[own]
            rank = pixel[present] + rows.start * columns + _WEAKEST
            yield [rank, own, np.where(snr > FLOOD_SIGMA, snr, 0), np.ones(len(own), bool)]

    def _claim(
        self, data: np.ndarray, top: int, chosen: np.ndarray, reach: np.ndarray
    ) -> Iterator[list[np.ndarray]]:
        """Each claim has a rank, whose whole part is its pixel's flat index and whose fraction is
        its weakness; its component; the signal-to-noise if it floods the pixel, and otherwise zero;
        and whether it would put the pixel in the mask.
        """
        shown, columns = self.shown.part(chosen, (0, top)), data.shape[1]
        for batch, corners, exponents in stamps(shown, reach[chosen], data.shape):
            own = chosen[batch]
            each = own[:, None, None]
            snr = sliding_window_view(data, exponents.shape[1:])[*corners]
            snr[snr == 0] = np.nan
            snr -= self._background[each]
            snr *= self.sign[each] / self.rms[each]
            high = (snr > FLOOD_SIGMA) & (exponents < self._limit[each].astype(np.float32))
            wet = seeded(high, exponents < 1)
            matters = (exponents < self._depth[each].astype(np.float32)) & ~np.isnan(snr)
            box, inner, pixel = pixels_in(wet | matters, corners, columns)
            claimant = own[box]
            weakness = (exponents.take(inner) - self._height[claimant]) / 400 + 0.5
            yield [
                pixel + top * columns + weakness,
                claimant.astype(np.int32),
                snr.take(inner) * wet.take(inner),
                (matters.take(inner) | self._grows[claimant]) & self._listed[claimant],
            ]
            if self.buried[own].any():
                core = matters & (exponents < _CORE_DEPTH) & self.buried[each]
                box, inner, pixel = pixels_in(core, corners, columns)
                rank = pixel + top * columns + exponents.take(inner).astype(float).clip(0) / 10
                dry = np.zeros(len(rank), np.float32)
                yield [rank, own[box].astype(np.int32), dry, np.ones(len(rank), bool)]


def _first_of_each(ascending: np.ndarray) -> np.ndarray:
    first = np.ones(len(ascending), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=first[1:])
    return first
