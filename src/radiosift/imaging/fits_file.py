"""Read UVFITS and FITS-IDI files."""

import errno
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from radiosift.errors import InputError
from radiosift.imaging.fits_flags import FlagTable
from radiosift.imaging.fits_rows import VisibilityRows
from radiosift.imaging.visibilities import (
    C_MS,
    CHUNK_SAMPLES,
    Band,
    Chunk,
    Field,
    choose_hands,
    distinct_pairs,
    hand_gain,
    stokes_i,
)

_PRODUCTS = {1: "I", -1: "RR", -2: "LL", -5: "XX", -6: "YY"}
_HEADER_ERRORS = (LookupError, TypeError, ValueError, AttributeError, AssertionError, OverflowError)
_LOWER_SIDEBAND = (
    "Channels of a lower sideband were taken to descend from the top of the band. "
    "Programs differ on this, so check a known line."
)
_JD_OF_ORDINAL_ZERO = 1721424.5


@contextmanager
def open_fits_file(path: Path) -> Iterator["FitsFile"]:
    with warnings.catch_warnings():
        # Both formats bend the FITS standard, and a truncated file is reported when it is mapped.
        warnings.simplefilter("ignore", fits.verify.AstropyUserWarning)
        try:
            with path.open("rb") as file, fits.open(file, memmap=False) as hdus:
                yield FitsFile(path, hdus)
        except InputError:
            raise
        except (*_HEADER_ERRORS, fits.VerifyError, OSError) as error:
            # astropy's own have no number. The others are the disk's.
            if getattr(error, "errno", None) not in (None, errno.EINVAL):
                raise
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"a keyword or table is missing or damaged ({cause}). Export it again."
            ) from None


class FitsFile:
    def __init__(self, path: Path, hdus: fits.HDUList) -> None:
        self._hdus = hdus
        holders = [hdu for hdu in hdus if hdu.name == "UV_DATA"]
        if not holders and hdus[0].header.get("GROUPS") and hdus[0].header.get("GCOUNT"):
            holders = [hdus[0]]
        if not holders:
            raise InputError("it holds no visibilities. For an image, use `radiosift find`.")
        self._tables = [VisibilityRows(path, hdu) for hdu in holders]
        self._first, self._header = self._tables[0], self._tables[0].header
        self._pairs: set[tuple[int, int]] = set()
        for table in self._tables:
            for start in range(0, table.count, CHUNK_SAMPLES):
                ids = _source_and_setup(table, slice(start, start + CHUNK_SAMPLES))
                self._pairs |= distinct_pairs(*ids)
        self.fields = {number: self._name(number) for number, _ in sorted(self._pairs)}
        self.telescope = str(self._header.get("TELESCOP", ""))
        antennas = self._extension("AIPS AN", "ARRAY_GEOMETRY")
        has_dishes = antennas is not None and "DIAMETER" in antennas.columns.names
        self.dish_m = float(np.median(antennas.data["DIAMETER"])) if has_dishes else None
        self.notes: list[str] = []
        convention = self._header.get("POLCONV") or hdus[0].header.get("POLCONV")
        self._summed_because = "POLCONV says" if str(convention).lower() == "sum" else None
        self._flags = None
        if (flags := self._extension("AIPS FG", "FLAG")) is not None:
            day = (antennas and antennas.header.get("RDATE")) or hdus[0].header["DATE-OBS"]
            reference_jd = date.fromisoformat(day[:10]).toordinal() + _JD_OF_ORDINAL_ZERO
            self._flags = FlagTable(flags, reference_jd)

    def _extension(self, *names: str) -> Any:
        """The latest version of a table, or None."""
        found = [hdu for hdu in self._hdus if hdu.name in names]
        return max(found, key=lambda hdu: hdu.ver, default=None)

    def _entry(self, tables: tuple[str, ...], keys: tuple[str, ...], number: int) -> dict[str, Any]:
        """The row with some number; empty if the file has no such table."""
        if (hdu := self._extension(*tables)) is None:
            return {}
        names = hdu.columns.names
        key = next((name for name in keys if name in names), keys[0])
        row = hdu.data[hdu.data[key].tolist().index(number)]
        return {name.replace("_", " "): row[name] for name in names}

    def _source(self, number: int) -> dict[str, Any]:
        if not self._first.is_idi and not self._first.has("SOURCE"):
            return {}
        return self._entry(("AIPS SU", "SOURCE"), ("ID. NO.", "SOURCE_ID", "ID_NO."), number)

    def _name(self, number: int) -> str:
        return str(self._source(number).get("SOURCE", self._header.get("OBJECT", ""))).strip()

    def field(self, number: int) -> Field:
        header, source = self._header, self._source(number)
        if source:
            ra, dec = source["RAEPO"], source["DECEPO"]
        else:
            ra, dec = (self._first.keyword("CRVAL", axis) for axis in ("RA", "DEC"))
        years = (each.get(key) for each in (source, header) for key in ("EQUINOX", "EPOCH"))
        year = float(str(next(filter(None, years), 2000)).strip("JB "))
        if year < 1800:
            raise InputError("its phase centre is in apparent coordinates. Rephase it to J2000.")
        is_icrs = str(header.get("RADESYS", "")).upper() == "ICRS"
        rest = np.unique(source.get("RESTFREQ", 0))
        in_header = header.get("RESTFREQ") or header.get("RESTFRQ")
        return Field(
            name=self.fields[number],
            ra_deg=float(ra),
            dec_deg=float(dec),
            system="ICRS" if is_icrs else "FK4" if year < 1984 else "FK5",
            equinox=None if is_icrs else year,
            rest_frequency_hz=float(rest[0]) if len(rest) == 1 and rest[0] else in_header,
        )

    def bands(self, field: int) -> dict[int, Band]:
        count = self._first.length("IF")
        return {
            (setup - 1) * count + index: self._band(field, setup, index)
            for owner, setup in sorted(self._pairs)
            if owner == field
            for index in range(count)
        }

    def _band(self, field: int, setup: int, index: int) -> Band:
        rows = self._first
        entry = self._entry(("AIPS FQ", "FREQUENCY"), ("FRQSEL", "FREQID"), setup)
        if not entry and rows.length("IF") > 1:
            raise InputError("it has several IFs and no table of their frequencies.")

        def of_band(values: Any) -> float:
            return float(np.ravel(values)[index if np.size(values) > 1 else 0])

        step = rows.keyword("CDELT", "FREQ")
        width = of_band(entry.get("CH WIDTH", step))
        is_lower = of_band(entry.get("SIDEBAND", 1)) < 0
        numbers = np.arange(rows.length("FREQ")) + 1
        if rows.is_idi:
            step = width
            if is_lower and width > 0:
                numbers = numbers[::-1]
                if _LOWER_SIDEBAND not in self.notes:
                    self.notes.append(_LOWER_SIDEBAND)
        elif rows.length("IF") > 1 or setup > 1:
            step = -abs(width) if is_lower else width
        reference = (
            rows.keyword("CRVAL", "FREQ")
            + of_band(entry.get("IF FREQ", entry.get("BANDFREQ", 0)))
            + of_band(self._source(field).get("FREQOFF", 0))
        )
        return Band(
            frequency_hz=reference + (numbers - rows.keyword("CRPIX", "FREQ", 1)) * step,
            width_hz=abs(step),
            frame=str(self._header.get("SPECSYS", "")),
        )

    def chunks(self, field: int, band: int, channels: slice) -> Iterator[Chunk]:
        setup, index = band // self._first.length("IF") + 1, band % self._first.length("IF")
        step = max(CHUNK_SAMPLES // (channels.stop - channels.start), 1)
        for table in self._tables:
            offsets = np.arange(table.length("STOKES")) + 1 - table.keyword("CRPIX", "STOKES", 1)
            codes = table.keyword("CRVAL", "STOKES") + offsets * table.keyword("CDELT", "STOKES", 1)
            products = [_PRODUCTS.get(round(code), "") for code in codes]
            hands = choose_hands(products, self.notes)
            gain = hand_gain(products[hands[0]], self._summed_because, self.notes)
            for start in range(0, table.count, step):
                sources, setups = _source_and_setup(table, slice(start, start + step))
                rows = start + np.flatnonzero((sources == field) & (setups == setup))
                if not len(rows):
                    continue
                values, weights = table.samples(rows, index, channels, hands)
                if self._flags:
                    self._flags.apply(weights, table, rows, (field, setup, index), channels, hands)
                seconds = np.column_stack([table.parameter(n, rows) for n in ("UU", "VV", "WW")])
                yield stokes_i(seconds * C_MS, values, weights, gain)


def _source_and_setup(table: VisibilityRows, rows: slice) -> np.ndarray:
    """Both count from one. Some writers put zero where there is only one."""
    ids = [table.parameter(name, rows, 1) for name in ("SOURCE", "FREQSEL")]
    return np.maximum(np.rint(np.nan_to_num(ids)), 1).astype(int)
