"""The beam, from the many places where headers keep it."""

import re

import numpy as np
from astropy import units as u
from astropy.io import fits

from radiosift.core.beam import Beam
from radiosift.io.notes import Caution
from radiosift.io.wcs.axes import number, number_or_nan

WIDEST_BEAM_PIX = 1000
"""A wider one was written in arcseconds, and read in degrees."""

NUMBERED_BEAM = re.compile(r"(BMAJ|BMIN|BPA)(\d+)")

_NUMBER = r"\s*=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]?\d+)?)"
_AIPS_BEAM = re.compile(rf"(.*)BMAJ{_NUMBER}\s*BMIN{_NUMBER}\s*BPA{_NUMBER}")
_BEAM_COLUMNS = (("BMAJ", "arcsec"), ("BMIN", "arcsec"), ("BPA", "deg"))
# The second set is Obit's.
_BEAM_CARDS = (("BMAJ", "BMIN", "BPA"), ("CLEANBMJ", "CLEANBMN", "CLEANBPA"))
_ANGLE_UNITS = {"deg": u.deg, "arcm": u.arcmin, "arcs": u.arcsec, "asec": u.arcsec, "rad": u.rad}


def beam_table(major: np.ndarray, minor: np.ndarray, angle: np.ndarray) -> fits.BinTableHDU:
    """CASA's BEAMS table, from widths in arcsec and angles in degrees, one for each channel."""
    columns = [
        fits.Column(name, "E", unit, array=values)
        for (name, unit), values in zip(_BEAM_COLUMNS, (major, minor, angle), strict=True)
    ]
    columns.append(fits.Column("CHAN", "J", array=np.arange(len(major))))
    columns.append(fits.Column("POL", "J", array=np.zeros(len(major), int)))
    header = fits.Header({"NCHAN": len(major), "NPOL": 1})
    return fits.BinTableHDU.from_columns(columns, header, name="BEAMS")


def beams_of_plane(table: fits.BinTableHDU, plane: int) -> fits.BinTableHDU:
    """The rows of one polarisation, in the order of their channels."""
    rows, names = table.data, table.columns.names
    if "POL" in names and np.any(rows["POL"] == plane):
        rows = rows[rows["POL"] == plane]
        rows["POL"] = 0
    if "CHAN" in names:
        rows = rows[np.argsort(rows["CHAN"], kind="stable")]
    return fits.BinTableHDU(rows, table.header, name="BEAMS")


def numbered_beams(header: fits.Header, channels: int, notes: list[str]) -> fits.BinTableHDU | None:
    """Make a BEAMS table of the cards BMAJ1 to BMAJn, which stacks of WSClean's planes have."""
    values = {
        (found[1], int(found[2])): number_or_nan(header, key)
        for key in header["B*"]
        if (found := NUMBERED_BEAM.fullmatch(key))
    }
    if not (numbers := [place for name, place in values if name == "BMAJ"]):
        return None
    first = min(*numbers, 1)
    if (count := max(numbers) + 1 - first) != channels:
        notes.append(Caution(f"BMAJn: ignored {count} numbered beams for {channels} channels"))
        return None
    major, minor, angle = (
        np.array([values.get((name, first + z), np.nan) for z in range(channels)])
        for name, _ in _BEAM_COLUMNS
    )
    notes.append(f"BEAMS: made from the cards BMAJ{first} to BMAJ{max(numbers)}")
    minor = np.where(np.isnan(minor), major, minor)
    return beam_table(3600 * major, 3600 * minor, np.nan_to_num(angle))


def read_beams(
    header: fits.Header,
    table: fits.BinTableHDU | None,
    channels: int,
    pixel_deg: float,
    notes: list[str],
) -> tuple[Beam | None, np.ndarray | None, np.ndarray]:
    """The typical beam, each channel's area in square degrees if given, and flagged channels."""
    unflagged = np.zeros(channels, bool)
    if table is None:
        if header.get("CASAMBM") is True and channels > 1:
            notes.append(Caution("BEAMS: absent, despite CASAMBM; give the whole file, or --beam"))
        return _header_beam(header, pixel_deg, notes), None, unflagged
    major, minor, angle = _table_degrees(table, pixel_deg, notes)
    good = _possible(major) & _possible(minor) & np.isfinite(angle)
    if len(good) not in (1, channels) or not good.any():
        rows = f"{good.sum()} good rows of {len(good)}"
        notes.append(Caution(f"BEAMS: ignored, because it has {rows} for {channels} channels"))
        return _header_beam(header, pixel_deg, notes), None, unflagged
    # CASA gives a flagged channel a beam of almost no size.
    good &= minor > 1e-3 * np.percentile(minor[good], 90)
    usable = np.flatnonzero(good)
    product = np.interp(np.arange(channels), usable, major[usable] * minor[usable])
    middle = usable[np.argsort(product[usable])[len(usable) // 2]]
    beam = Beam(float(major[middle]), float(minor[middle]), float(angle[middle]))
    if len(good) == 1:
        notes.append("beam: taken from the only row of the BEAMS table")
        return beam, None, unflagged
    notes.append("beam: one for each channel, from the BEAMS table")
    if not good.all():
        notes.append(f"BEAMS: blanked the channels that have no beam ({np.sum(~good)})")
    return beam, beam.area_deg2 * product / product[middle], ~good


def _table_degrees(table: fits.BinTableHDU, pixel_deg: float, notes: list[str]) -> list[np.ndarray]:
    columns: list[np.ndarray] = []
    for name, usual in _BEAM_COLUMNS:
        if name == "BPA" and name not in map(str.upper, table.columns.names):
            notes.append(Caution("BEAMS: has no BPA, so took the major axes to point north"))
            return [*columns, np.zeros(len(table.data))]
        written = (table.columns[name].unit or "").strip().lower()
        known = (unit for start, unit in _ANGLE_UNITS.items() if written.startswith(start))
        unit = next(known, None) or u.Unit(written or usual)
        with np.errstate(invalid="ignore"):
            values = np.array(table.data[name], float)
            # The two readings are 3600 times apart, so at most one suits the pixels.
            if name != "BPA" and not written and _suits(np.fmax.reduce([0, *values]), pixel_deg):
                unit = u.deg
                notes.append(
                    f"BEAMS: {name} has no unit, and was read in degrees to suit the pixels"
                )
            columns.append(unit.to(u.deg, values))
    return columns


def _suits(width_deg: float, pixel_deg: float) -> bool:
    return bool(0 < width_deg < WIDEST_BEAM_PIX * pixel_deg)


def _header_beam(header: fits.Header, pixel_deg: float, notes: list[str]) -> Beam | None:
    for major_key, minor_key, angle_key in _BEAM_CARDS:
        major = number_or_nan(header, major_key)
        minor = number_or_nan(header, minor_key) if minor_key in header else major
        if _possible(major) and _possible(minor):
            if major_key != "BMAJ":
                notes.append(f"beam: taken from {major_key}, {minor_key} and {angle_key}")
            if minor_key not in header:
                notes.append(Caution(f"{minor_key}: absent, so took the beam as round; see --beam"))
            elif angle_key not in header and abs(minor / major - 1) > 1e-3:
                notes.append(Caution(f"{angle_key}: absent, so read as 0; --beam can give it"))
            return Beam(major, minor, number(header, angle_key, 0) % 180)
        if major_key in header:
            notes.append(f"{major_key}: ignored the impossible beam {major:g} by {minor:g} deg")
    if entries := _AIPS_BEAM.findall("\n".join(header.get("HISTORY", []))):
        task, *numbers = entries[-1]
        major, minor, angle = map(float, numbers)
        # CLEAN writes degrees, and CONVL and some other tasks arcseconds.
        if "CONVL" in task or ("CLEAN" not in task and not _suits(major, pixel_deg)):
            major, minor = major / 3600, minor / 3600
        if _possible(major) and _possible(minor):
            notes.append("beam: taken from the last HISTORY entry")
            return Beam(major, minor, angle)
    return None


def _possible(width_deg: np.ndarray | float) -> np.ndarray:
    return np.greater(width_deg, 1e-10) & np.less(width_deg, 180)
