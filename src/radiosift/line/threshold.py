"""`--method threshold`: smooth, clip and link, with no network, baseline, stripes or deblending."""

from dataclasses import replace
from itertools import product

import numpy as np

from radiosift.core.outcomes import OBVIOUS_SNR
from radiosift.core.reliability import LOWEST_SCORE, Calibration
from radiosift.core.windows import Window, divided
from radiosift.execution.workers import Workers
from radiosift.line.detect.scan import Scan, ScanResult
from radiosift.line.evidence.search import IslandSearch
from radiosift.line.evidence.seeds import SEED, seed_of, surroundings
from radiosift.line.evidence.windows import Evidence, IslandWindows

_LEAST_SNR = 5.0

CALIBRATION = Calibration(false_per_voxel=1e-6, false_slope=0.5, true_slope=0.05, error_factors={})
"""For `score`: a rough guide, which the cube's own negative islands soon outweigh."""


def score(snr: np.ndarray) -> np.ndarray:
    """The logarithm of how much rarer than the faintest island noise makes such a one."""
    beyond = np.log(np.maximum(snr / OBVIOUS_SNR, 1))
    return (np.minimum(snr, OBVIOUS_SNR) ** 2 - _LEAST_SNR**2) / 2 + LOWEST_SCORE + beyond


def plain_islands(scan: Scan, workers: Workers) -> tuple[Evidence, ScanResult]:
    """The islands of both signs in the whole region, and its noise."""
    found = replace(scan, plain=True).run(None, workers)
    windows = IslandWindows.within_memory(found.noise, workers, plain=True, least_snr=_LEAST_SNR)

    def around(core: Window) -> Window:
        seed = seed_of(core)
        margin = surroundings(seed_of((slice(0, 1),) * 3), scan.grid)
        seed["reach"] += [part.stop for part in margin[::-1]]
        return surroundings(seed, scan.grid, 0)

    cores, counts = [scan.region.window], np.ones(3, int)
    while not windows.is_sharp(around(cores[len(cores) // 2])):
        counts[np.argmax(windows.blocks(cores[0], np.inf).shape)] += 1
        cores = [(z, y, x) for z, y, x in product(*map(divided, scan.region.window, counts))]
    done = workers.run(
        "outline",
        lambda core: windows.survey(around(core), np.zeros(0, SEED)),
        cores,
        here=workers.cluster is None,
    )
    parts, seeds = zip(*done, strict=True)
    search = IslandSearch(windows, scan.region)
    return search.finish(search.followed(list(parts), np.concatenate(seeds), workers)), found
