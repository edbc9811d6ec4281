"""The flag table of a UVFITS or FITS-IDI file."""

from typing import Any

import numpy as np

from radiosift.imaging.fits_rows import Rows


class FlagTable:
    """In its columns, zero stands for every source, array, antenna, setup, band or channel.

    Times are days since `reference_jd`.
    """

    def __init__(self, hdu: Any, reference_jd: float) -> None:
        self._entries, self._reference_jd = hdu.data, reference_jd
        self._is_idi = hdu.name == "FLAG"

    def apply(
        self,
        weights: np.ndarray,
        table: Rows,
        rows: np.ndarray,
        which: tuple[int, int, int],
        channels: slice,
        hands: list[int],
    ) -> None:
        """Zero the flagged weights, shape (row, channel, hand). `which` is (source, setup, IF)."""
        source, setup, band = which
        days = table.parameter("DATE", rows) - self._reference_jd + table.parameter("TIME", rows, 0)
        first, second, array = _antennas(table, rows)
        numbers = np.arange(channels.start, channels.stop) + 1
        names = ("SOURCE", "SUBARRAY", "FREQ ID", "TIME RANGE", "IFS")
        if self._is_idi:
            names = ("SOURCE_ID", "ARRAY", "FREQID", "TIMERANG", "BANDS")
        columns = (self._entries[name] for name in (*names, "ANTS", "CHANS", "PFLAGS"))
        for its_source, its_array, its_setup, times, bands, antennas, ends, products in zip(
            *columns, strict=True
        ):
            in_band = np.atleast_1d(bands)[band] if self._is_idi else _within(band + 1, bands)
            if not in_band or 0 < its_source != source or 0 < its_setup != setup:
                continue
            hit = _within(days, times) & ((its_array <= 0) | (array == its_array))
            for antenna in antennas[antennas > 0]:
                hit &= (first == antenna) | (second == antenna)
            weights[np.ix_(hit, _within(numbers, ends), products[hands] != 0)] = 0


def _within(values: Any, ends: np.ndarray) -> Any:
    return (values >= (ends[0] or -np.inf)) & (values <= (ends[1] or np.inf))


def _antennas(table: Rows, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if not table.has("BASELINE"):
        first, second = (table.parameter(f"ANTENNA{n}", rows) for n in (1, 2))
        return first, second, table.parameter("SUBARRAY", rows, 1)
    code = table.parameter("BASELINE", rows)
    whole = np.floor(code + 0.001)
    # Arrays of more than 255 antennas use MIRIAD's coding.
    first, second = np.where(whole > 65536, np.divmod(whole - 65536, 2048), np.divmod(whole, 256))
    return first, second, table.parameter("ARRAY", rows, 1) + np.rint(100 * (code - whole))
