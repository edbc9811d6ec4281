"""A floor under the sizes of faint sources that bright ones do not have.

Nature makes no such floor, since some sources at every flux are compact. It is made by processing
that treats the two differently, as cleaning does. Sizes are measured from it, and fluxes are left
alone, since the image cannot show whether the broadening kept the peak or the total.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

_LEAST_SNR = 10.0
_LEAST_PER_BIN, _MOST_BINS = 100, 8
# At the floor, this share of sources measure more than one error below it.
_BELOW_FLOOR = 0.04
_LEAST_EXCESS = 0.06


@dataclass(frozen=True)
class SizeFloor:
    """The logarithm of the area of a point, in beams, at some signal-to-noise ratios."""

    log_snr: np.ndarray
    area: np.ndarray

    @classmethod
    def measure(cls, fitted: np.ndarray, noise_area: float) -> Self:
        """No point is broader than the noise's correlation, so `noise_area` is a limit."""
        clear = fitted[(fitted["sign"] > 0) & (fitted["snr"] > _LEAST_SNR) & ~fitted["point"]]
        clear = clear[clear["distinct"] > 0.95 * clear["snr"]]
        count = min(len(clear) // _LEAST_PER_BIN, _MOST_BINS)
        if count >= 3:
            bins = np.array_split(clear[np.argsort(clear["snr"])], count)
            floors = [np.quantile(each["area"] + each["area_err"], _BELOW_FLOOR) for each in bins]
            # A floor that the brightest share may be real, as in a field of galaxies alone.
            area = np.clip(np.subtract(floors, max(floors[-1], 0)), 0, max(noise_area, 0))
            faint = np.median(area[: count // 2 + 1])
            if faint > _LEAST_EXCESS:
                area = np.minimum(np.maximum.accumulate(area[::-1])[::-1], faint)
                return cls(np.log([np.median(each["snr"]) for each in bins]), area)
        return cls(np.zeros(1), np.zeros(1))

    @property
    def area_ratio(self) -> float:
        return float(np.exp(self.area[0]))

    def above(self, snr: np.ndarray, area: np.ndarray, error: np.ndarray) -> np.ndarray:
        """The expected logarithmic area that is the source's own, which cannot be negative."""
        floor = np.interp(np.log(snr), self.log_snr, self.area)
        excess = np.expm1(area) - np.expm1(floor)
        # A smooth maximum, close to the mean of a Gaussian that is clipped at zero.
        softness = 0.58 * np.minimum(error, floor) + 1e-9
        return np.log1p(softness * np.logaddexp(0, excess / softness)) * (area > 0)
