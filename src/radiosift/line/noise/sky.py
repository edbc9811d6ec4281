"""How the noise varies across the sky."""

import numpy as np

from radiosift.core.statistics import box_sum, evenly, median_present, shrink

RADIUS = 4

_GROUPS = 8
_INDEPENDENT_PIXELS = 20
_UNSUSPECTED = 1.15


def difference_map(block: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The typical step between neighbouring channels around each pixel; NaN where blank.

    Steps hold no continuum. A galaxy raises them in a few groups of channels, which a median
    then ignores.
    """
    firsts = _pairs(usable)
    means, covered = [], np.zeros(block.shape[1:], bool)
    for group in np.array_split(firsts, min(_GROUPS, len(firsts))):
        # A band is short enough for these counts to fit in a byte, which is quicker.
        total, count = np.zeros(covered.shape, np.float32), np.zeros(covered.shape, np.uint8)
        for z in group:
            step = block[z + 1] - block[z]
            total += np.abs(step, out=step)
            count += (step != 0).view(np.uint8)
        with np.errstate(invalid="ignore"):
            means.append(box_sum(total, RADIUS) / box_sum(count.astype(np.uint16), RADIUS))
        covered |= count > 0
    return _carried_to_edges(median_present(np.stack(means, axis=-1)), covered)


def _carried_to_edges(means: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Near a field's edge a box holds only pixels further in, where the noise is often lower."""
    if min(means.shape) < 2:
        return means
    weights = covered.astype(np.float32)
    area = np.maximum(box_sum(weights, RADIUS), 1)
    rise = np.zeros_like(means)
    for place, slope in zip(np.indices(means.shape, np.float32), np.gradient(means), strict=True):
        # The box moves half as fast as its centre there, and so its mean changes half as fast.
        rise += 2 * np.nan_to_num(slope) * (place * area - box_sum(weights * place, RADIUS)) / area
    return means + np.clip(rise, 0, 0.3 * means)


def _pairs(usable: np.ndarray) -> np.ndarray:
    firsts = np.arange(0, len(usable) - 1, 2)
    good = usable[firsts] & usable[firsts + 1]
    return firsts[good] if good.any() else firsts


def relative_noise(differences: np.ndarray, typical: float, usable: np.ndarray) -> np.ndarray:
    """Turn a `difference_map` into a factor on the typical noise, exactly 1 where it may be 1."""
    error = 0.95 / np.sqrt(len(_pairs(usable)) * _INDEPENDENT_PIXELS)
    deviation = np.log(np.maximum(differences / typical, 1e-3))
    return np.exp(shrink(np.nan_to_num(deviation), error)).astype(np.float32)


def discount_emission(block: np.ndarray, noise: np.ndarray, typical_rms: float) -> np.ndarray:
    """Lower `noise` where a galaxy fills so many channels that it raised the steps.

    Real noise is as large below zero as above, and a galaxy is not.
    """
    if noise.max() <= _UNSUSPECTED:
        return noise
    planes = block[evenly(len(block), 24)] / np.float32(typical_rms)
    sides = []
    for side in (np.maximum(planes, 0), np.maximum(-planes, 0)):
        total, count = side.sum(axis=0), np.count_nonzero(side, axis=0).astype(np.float32)
        # A little weight at the typical level decides where one sign has no values at all.
        mean = (box_sum(total, RADIUS) + 8) / (box_sum(count, RADIUS) + 10)
        sides.append(mean * np.float32(np.sqrt(np.pi / 2)))
    return np.minimum(noise, np.maximum(1.25 * np.minimum(*sides), _UNSUSPECTED))
