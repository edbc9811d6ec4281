"""Measure candidates that the search did not list, for an astronomer who has accepted them."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from radiosift.core.labels import Mask, uncovered
from radiosift.core.outcomes import Outcome
from radiosift.core.quality import LIMIT_SIGMA, Quality
from radiosift.core.windows import Window, lengths
from radiosift.execution.workers import Workers
from radiosift.line.evidence.blocks import MOST_BLOCKS
from radiosift.line.evidence.seeds import reached, seed_of
from radiosift.line.evidence.windows import IslandWindows
from radiosift.line.glimpse import Glimpse, glimpse_window
from radiosift.line.in_mask import measure_mask
from radiosift.line.measure.apertures import trimmed
from radiosift.line.measure.forced import Template, measure_at
from radiosift.line.noise.model import NoiseModel
from radiosift.line.noise.patches import BaselinePatch, BaselinePatches
from radiosift.line.orientation import as_searched, with_searched
from radiosift.line.plain_sums import with_plain_sums
from radiosift.line.search import CubeSearch
from radiosift.line.source import Source

_CONTINUUM_BEAMS = 3


def rescued_cube(search: CubeSearch, numbers: np.ndarray, workers: Workers) -> CubeSearch:
    """Add a source for each of these ascending numbers of `search.considered`.

    One that a lower reliability would list keeps the search's own measurement.
    """
    orientation, noise = as_searched(search.noise)
    sources, reserve, listed = list(search.sources), search.reserve or [], len(search.sources)
    for number in numbers.tolist():
        if 0 <= number - listed < len(reserve):
            sources.append(reserve[number - listed])
            continue
        candidate = search.considered[number]
        xyz = orientation.places(candidate["xyz"])
        if candidate["outcome"] == Outcome.CONTINUUM:
            # The astronomer says that this is a line, so it must not be subtracted.
            _, y, x = glimpse_window(noise.grid.cube, xyz, _CONTINUUM_BEAMS)
            noise = _without_baseline(noise, (slice(0, noise.grid.cube.shape[0]), y, x))
        taken = [(orientation.window(s.window), orientation.array(s.mask)) for s in sources]
        source = _measured(xyz, -1 if candidate["snr"] < 0 else 1, taken, noise)
        sources += map(orientation.source, with_plain_sums([source], noise, workers))
    sources[listed:] = [
        replace(each, flags=each.flags | Quality.RESCUED) for each in sources[listed:]
    ]
    return replace(
        search,
        sources=sources,
        probability=np.append(search.probability, search.considered["probability"][numbers]),
        noise=with_searched(search.noise, noise),
    )


def _without_baseline(noise: NoiseModel, window: Window) -> NoiseModel:
    depth, rows, columns = lengths(window)
    zero = BaselinePatch(window, np.zeros(depth, np.float32), np.zeros((0, rows, columns)))
    return replace(noise, patches=BaselinePatches([*noise.patches.patches, zero]))


def _measured(xyz: np.ndarray, sign: int, taken: list[Mask], noise: NoiseModel) -> Source:
    """Measure in the plain island at a place. If it is too faint for one, measure it as a point."""
    glimpse = Glimpse.at(noise.searched.cube, xyz, sign)
    seeds = seed_of((glimpse.line, *glimpse.window[1:]))[None]
    seeds["sign"] = sign
    found, _ = IslandWindows(noise, plain=True).grow(seeds, MOST_BLOCKS)
    for island in (each for each in found.islands if reached(each, seeds)[0]):
        *_, free = uncovered([*taken, (island.window, island.blocks.expand(island.mask))])
        # The island may be mostly another source's, whose fringes are not this one's.
        pieces = ndimage.label(free)[0]
        offsets = np.argwhere(free) + [part.start for part in island.window] - xyz[::-1]
        distance = np.abs(offsets / (seeds["reach"][0, ::-1] + 1)).max(axis=1)
        if distance.min(initial=np.inf) <= 1:
            window, mask = trimmed(island.window, pieces == pieces[free][np.argmin(distance)])
            return measure_mask(window, mask, noise, island.variance)
    template = Template(xyz, glimpse.line.stop - glimpse.line.start)

    def is_taken(window: Window) -> np.ndarray:
        *_, free = uncovered([*taken, (window, np.ones(lengths(window), bool))])
        return ~free

    source = measure_at(template, noise, is_taken)
    if np.isnan(source.snr):
        # It lies inside another row's mask, so the two measure the same light.
        source = measure_at(template, noise)
        source = replace(source, flags=source.flags | Quality.SHARED)
    if sign * source.snr < LIMIT_SIGMA:
        return source
    return replace(source, snr=abs(source.snr), flags=source.flags & ~Quality.UPPER_LIMIT)
