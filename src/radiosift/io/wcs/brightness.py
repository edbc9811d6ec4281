"""The beam and the brightness unit: what turns pixel values into fluxes."""

import re

import numpy as np
from astropy import units as u
from astropy.io import fits

from radiosift.core.beam import Beam
from radiosift.io.notes import Caution
from radiosift.io.wcs.axes import number, number_or_nan

_NUMBER = r"\s*([-+]?\d*\.?\d+(?:[Ee][-+]?\d+)?)"
_AIPS_BEAM = re.compile(rf"BMAJ={_NUMBER}\s*BMIN={_NUMBER}\s*BPA={_NUMBER}")
_BEAM_COLUMNS = (("BMAJ", "arcsec"), ("BMIN", "arcsec"), ("BPA", "deg"))
_BRIGHTNESS = (u.Jy / u.beam, u.Jy / u.pix, u.Jy / u.sr, u.K)
_SPELLINGS = {"jy": "Jy", "beam": "beam", "pixel": "pix", "pix": "pix", "kelvin": "K", "sr": "sr"}


def read_unit(header: fits.Header, notes: list[str]) -> u.UnitBase | None:
    written = str(header.get("BUNIT") or "").strip()
    meant = re.sub(r"^K\s*[(\[].*", "K", written)
    meant = re.sub("|".join(_SPELLINGS), lambda m: _SPELLINGS[m[0].lower()], meant, flags=re.I)
    if prefixed := re.fullmatch(r"([MU])JY */ *(BEAM|PIX(EL)?)", written):
        # Writers who have only capitals mean milli: no map is in megajansky per beam or pixel.
        meant = prefixed[1].lower() + meant[1:]
    unit = u.Unit(meant, parse_strict="silent")
    if not any(unit.is_equivalent(known) for known in _BRIGHTNESS):
        cause = f"{written!r} is not a known brightness unit" if written else "absent"
        notes.append(f"BUNIT: {cause}")
        return None
    if meant != written:
        notes.append(f"BUNIT: read {written!r} as {meant!r}")
    return unit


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


def read_beams(
    header: fits.Header, table: fits.BinTableHDU | None, channels: int, notes: list[str]
) -> tuple[Beam | None, np.ndarray | None, np.ndarray]:
    """The typical beam, each channel's area in square degrees if given, and flagged channels."""
    unflagged = np.zeros(channels, bool)
    if table is None:
        if header.get("CASAMBM") is True and channels > 1:
            notes.append(Caution("BEAMS: absent, despite CASAMBM; give the whole file, or --beam"))
        return _header_beam(header, notes), None, unflagged
    with np.errstate(invalid="ignore"):
        major, minor, angle = (
            u.Quantity(
                table.data[name], (table.columns[name].unit or default).lower(), float
            ).to_value(u.deg)
            for name, default in _BEAM_COLUMNS
        )
    good = _possible(major) & _possible(minor) & np.isfinite(angle)
    if len(good) not in (1, channels) or not good.any():
        rows = f"{good.sum()} good rows of {len(good)}"
        notes.append(Caution(f"BEAMS: ignored, because it has {rows} for {channels} channels"))
        return _header_beam(header, notes), None, unflagged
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


def _header_beam(header: fits.Header, notes: list[str]) -> Beam | None:
    major = number_or_nan(header, "BMAJ")
    minor = number_or_nan(header, "BMIN") if "BMIN" in header else major
    if _possible(major) and _possible(minor):
        return Beam(major, minor, number(header, "BPA", 0) % 180)
    if "BMAJ" in header:
        notes.append(f"BMAJ: ignored the impossible beam {major:g} by {minor:g} deg")
    history = _AIPS_BEAM.findall("\n".join(header.get("HISTORY", [])))
    if history and all(_possible(float(width)) for width in history[-1][:2]):
        notes.append("beam: taken from the last HISTORY entry")
        return Beam(*map(float, history[-1]))
    return None


def _possible(width_deg: np.ndarray | float) -> np.ndarray:
    return np.greater(width_deg, 1e-10) & np.less(width_deg, 180)
