"""Sheets: emission that crosses the whole field in a few channels, as the Milky Way's does.

A sheet touches every source that shares one of its channels. Such a source sticks out of it along
the spectrum, so it is outlined as if the sheet's channels were flagged.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

STICKS_OUT = 2
"""A source's line goes this many channels beyond a sheet, if it is no part of it."""

# The shares of both axes of the field that a sheet spans, and of its area that it covers.
_ACROSS, _LEAST_COVER = 0.8, 0.3
# It ends where a channel has less than this share of the flux of the brightest.
_THIN = 0.05
# Emission that fills more of the band is the subject of the cube, and not its foreground.
_MOST_BAND = 0.25


@dataclass(frozen=True)
class Sheet:
    """The first and the last channel that hold it, and its typical `brightness` in those."""

    first: int
    last: int
    brightness: float

    @classmethod
    def of(
        cls, places: np.ndarray, heights: np.ndarray, live: np.ndarray, band: float
    ) -> Self | None:
        """None if the blocks at (3, n) `places` are no sheet.

        `live` maps where there are data, and the cube is `band` blocks deep.
        """
        if not crosses_field(places, live):
            return None
        spectrum = np.bincount(places[0], heights)
        gaps = np.flatnonzero(~np.r_[False, spectrum > _THIN * spectrum.max(), False]) - 1
        peak = spectrum.argmax()
        first, last = int(gaps[gaps < peak].max()) + 1, int(gaps[gaps > peak].min()) - 1
        plane = heights[places[0] == peak]
        is_thin = last - first < _MOST_BAND * band
        is_wide = len(plane) > _LEAST_COVER * np.count_nonzero(live)
        return cls(first, last, float(np.median(plane))) if is_wide and is_thin else None

    @property
    def reach(self) -> float:
        """How many channels beyond its ends its own wings may go."""
        return (self.last - self.first) / 2 + STICKS_OUT

    def beyond(self, channels: np.ndarray) -> np.ndarray:
        """Say how far outside it some channels lie. Inside, the answer is not positive."""
        return np.maximum(self.first - channels, channels - self.last)

    def bridge(self, planes: np.ndarray) -> None:
        """Interpolate (..., z, y, x) `planes` across its channels, in place."""
        below, above = (
            planes[..., z : z + 1, :, :] if 0 <= z < planes.shape[-3] else 0
            for z in (self.first - 1, self.last + 1)
        )
        share = np.linspace(0, 1, self.last - self.first + 3, dtype=np.float32)[1:-1, None, None]
        planes[..., self.first : self.last + 1, :, :] = below * (1 - share) + above * share


def crosses_field(places: np.ndarray, live: np.ndarray) -> bool:
    """Say whether the blocks at (3, n) `places` reach nearly across the `live` part of the sky."""
    field = np.array([np.count_nonzero(live.any(axis=axis)) for axis in (1, 0)])
    return bool(np.all(np.ptp(places[1:], axis=1) >= _ACROSS * field))
