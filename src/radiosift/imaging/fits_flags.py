"""The flag table of a UVFITS or FITS-IDI file."""

from typing import Any

import numpy as np

from radiosift.imaging.fits_rows import VisibilityRows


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
        table: VisibilityRows,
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
        names = ("TIME RANGE", "SOURCE", "SUBARRAY", "FREQ ID", "IFS")
        if self._is_idi:
            names = ("TIMERANG", "SOURCE_ID", "ARRAY", "FREQID", "BANDS")
        # A table may have as many entries as the file has times, so each gets only its own rows.
        in_time, times = np.argsort(days), self._entries[names[0]]
        starts = np.searchsorted(days[in_time], np.where(times[:, 0], times[:, 0], -np.inf))
        stops = np.searchsorted(days[in_time], np.where(times[:, 1], times[:, 1], np.inf), "right")
        wanted = (*names[1:], "ANTS", "CHANS", "PFLAGS")
        columns = (starts, stops, *(self._entries[name] for name in wanted))
        for start, stop, its_source, its_array, its_setup, bands, antennas, ends, products in zip(
            *(np.asarray(column)[starts < stops] for column in columns), strict=True
        ):
            in_band = np.atleast_1d(bands)[band] if self._is_idi else _within(band + 1, bands)
            if not in_band or 0 < its_source != source or 0 < its_setup != setup:
                continue
            hit = in_time[start:stop]
            hit = hit[array[hit] == its_array] if its_array > 0 else hit
            for antenna in antennas[antennas > 0]:
                hit = hit[(first[hit] == antenna) | (second[hit] == antenna)]
            weights[np.ix_(hit, _within(numbers, ends), products[hands] != 0)] = 0


def _within(values: Any, ends: np.ndarray) -> Any:
    return (values >= (ends[0] or -np.inf)) & (values <= (ends[1] or np.inf))


def _antennas(table: VisibilityRows, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if not table.has("BASELINE"):
        first, second = (table.parameter(f"ANTENNA{n}", rows) for n in (1, 2))
        return first, second, table.parameter("SUBARRAY", rows, 1)
    code = table.parameter("BASELINE", rows)
    whole = np.floor(code + 0.001)
    # Arrays of more than 255 antennas use MIRIAD's coding.
    first, second = np.where(whole > 65536, np.divmod(whole - 65536, 2048), np.divmod(whole, 256))
    return first, second, table.parameter("ARRAY", rows, 1) + np.rint(100 * (code - whole))
