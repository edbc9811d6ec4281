"""The beam and the brightness unit: what turns pixel values into fluxes."""

import re

import numpy as np
from astropy import units as u
from astropy.io import fits

from radiosift.beam import Beam

_NUMBER = r"\s*([-+]?\d*\.?\d+(?:[Ee][-+]?\d+)?)"
_AIPS_BEAM = re.compile(rf"BMAJ={_NUMBER}\s*BMIN={_NUMBER}\s*BPA={_NUMBER}")
_BRIGHTNESS = (u.Jy / u.beam, u.Jy / u.pix, u.Jy / u.sr, u.K)
_SPELLINGS = {"jy": "Jy", "beam": "beam", "pixel": "pix", "kelvin": "K", "sr": "sr"}


def read_unit(header: fits.Header, notes: list[str]) -> u.UnitBase | None:
    written = str(header.get("BUNIT") or "").strip()
    meant = re.sub(r"^K\s*[(\[].*", "K", written)
    meant = re.sub("|".join(_SPELLINGS), lambda m: _SPELLINGS[m[0].lower()], meant, flags=re.I)
    if written == "MJY/BEAM":
        # All-capitals writers mean milli here: no map is in megajansky per beam.
        meant = "mJy/beam"
    unit = u.Unit(meant, parse_strict="silent")
    if not any(unit.is_equivalent(known) for known in _BRIGHTNESS):
        notes.append(f"BUNIT: {written!r} is not a known brightness unit")
        return None
    if meant != written:
        notes.append(f"BUNIT: read {written!r} as {meant!r}")
    return unit


def read_beams(
    header: fits.Header, table: fits.BinTableHDU | None, channels: int, notes: list[str]
) -> tuple[Beam | None, np.ndarray | None]:
    """The typical beam, and each channel's beam area in square degrees if they differ."""
    if table is not None:
        rows = table.data[table.data["POL"] == 0] if "POL" in table.columns.names else table.data
        major, minor, angle = (
            u.Quantity(rows[name], table.columns[name].unit or default, float).to_value(u.deg)
            for name, default in (("BMAJ", "arcsec"), ("BMIN", "arcsec"), ("BPA", "deg"))
        )
        usable = np.flatnonzero((major > 0) & (minor > 0))
        if len(rows) == channels and len(usable):
            product = np.interp(np.arange(channels), usable, (major * minor)[usable])
            middle = usable[np.argsort(product[usable])[len(usable) // 2]]
            beam = Beam(float(major[middle]), float(minor[middle]), float(angle[middle]))
            notes.append("beam: one for each channel, from the BEAMS table")
            return beam, beam.area_deg2 * product / product[middle]
    major, minor = header.get("BMAJ"), header.get("BMIN", header.get("BMAJ"))
    if _positive(major) and _positive(minor):
        return Beam(float(major), float(minor), float(header.get("BPA") or 0) % 180), None
    if major is not None:
        notes.append(f"BMAJ: ignored the impossible value {major!r}")
    history = _AIPS_BEAM.findall("\n".join(header.get("HISTORY", [])))
    if history and float(history[-1][0]) > 0 and float(history[-1][1]) > 0:
        notes.append("beam: taken from the last HISTORY entry")
        return Beam(*map(float, history[-1])), None
    return None, None


def _positive(value: object) -> bool:
    return isinstance(value, int | float) and value > 0
