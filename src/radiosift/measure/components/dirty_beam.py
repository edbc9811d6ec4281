"""Allow for faint sources that keep a dirty beam broader than the restoring one.

Cleaning stops at some depth. Fainter sources then all look resolved, and a fit overstates their
flux by the ratio of the beams' areas. It shows as a floor under their sizes that bright sources do
not have. Nature makes no such floor, since some sources at every flux are compact.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.gaussians import determinants, in_beams, shape_axes

_LEAST_SNR = 10.0
_LEAST_PER_BIN, _MOST_BINS = 100, 8
# At the floor, this share of sources measure more than one error below it.
_BELOW_FLOOR = 0.04
_LEAST_EXCESS = 0.06


@dataclass(frozen=True)
class DirtyBeam:
    """The logarithm of the area of a point, in restoring beams, at some signal-to-noise ratios."""

    log_snr: np.ndarray
    area: np.ndarray

    @classmethod
    def measure(cls, seen: np.ndarray, noise_area: float) -> Self:
        """The noise is correlated over about the dirty beam, so `noise_area` is a limit."""
        clear = seen[(seen["sign"] > 0) & (seen["snr"] > _LEAST_SNR) & ~seen["point"]]
        clear = clear[clear["distinct"] > 0.95 * clear["snr"]]
        count = min(len(clear) // _LEAST_PER_BIN, _MOST_BINS)
        if count >= 3:
            bins = np.array_split(clear[np.argsort(clear["snr"])], count)
            floors = [np.quantile(each["area"] + each["area_err"], _BELOW_FLOOR) for each in bins]
            # A floor that the brightest share is smearing, which keeps the flux.
            area = np.clip(np.subtract(floors, max(floors[-1], 0)), 0, max(noise_area, 0))
            faint = np.median(area[: count // 2 + 1])
            if faint > _LEAST_EXCESS:
                area = np.minimum(np.maximum.accumulate(area[::-1])[::-1], faint)
                return cls(np.log([np.median(each["snr"]) for each in bins]), area)
        return cls(np.zeros(1), np.zeros(1))

    @property
    def area_ratio(self) -> float:
        return float(np.exp(self.area[0]))

    def removed(self, seen: np.ndarray, beam: np.ndarray) -> np.ndarray:
        """The fits as they would be had every source been cleaned."""
        if not self.area.any():
            return seen
        seen = seen.copy()
        ratio = np.exp(np.interp(np.log(seen["snr"]), self.log_snr, self.area))
        ratio[seen["point"]] = 1
        before = determinants(seen["ellipse"])
        # One that noise has made narrower than the dirty beam must not vanish.
        spare = shape_axes(in_beams(seen["ellipse"], beam))[1] ** 2 - 0.4
        seen["ellipse"] -= np.clip(spare, 0, ratio - 1)[:, None, None] * beam
        change = np.log(determinants(seen["ellipse"]) / before) / 2
        seen["area"] += change
        for name in ("area_err", "stretch_err"):
            seen[name] *= np.exp(-change)
        seen["total_slope"] *= np.exp(change)
        seen["total"] /= ratio
        return seen
