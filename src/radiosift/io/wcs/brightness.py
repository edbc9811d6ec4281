"""The brightness unit, which with the beam turns pixel values into fluxes."""

import re

from astropy import units as u
from astropy.io import fits

from radiosift.io.notes import Caution

_BRIGHTNESS = (u.Jy / u.beam, u.Jy / u.pix, u.Jy / u.sr, u.K)
_SPELLINGS = {"jy": "Jy", "pixel": "pix", "pix": "pix", "kelvin": "K", "sr": "sr"}
_SPELLINGS |= {"beam": "beam", "bm": "beam"}
# The scale may follow in brackets, or as T_B, Tmb, T_A*, T_R* or RJ. K_CMB is not Rayleigh-Jeans.
_KELVIN = re.compile(
    r"([mu]?)(?i:K(?:elvins?)?[\s_,-]*"
    r"(?:[(\[](?!.*(?:CMB|M/S|M S))([^()\[\]]*)[)\]]|((?:T_?)?(?:M?B|A|R|RJ)\*?))?)"
)


def read_unit(header: fits.Header, notes: list[str]) -> u.UnitBase | None:
    written = str(header.get("BUNIT") or "").strip()
    meant = re.sub("|".join(_SPELLINGS), lambda m: _SPELLINGS[m[0].lower()], written, flags=re.I)
    if prefixed := re.fullmatch(r"([MU])(JY */ *(BEAM|BM|PIX(EL)?)|K\b.*|K_.*)", written):
        # Writers who have only capitals mean milli: no map is in megajansky per beam or megakelvin.
        meant = prefixed[1].lower() + meant[1:]
    if kelvin := _KELVIN.fullmatch(meant):
        meant = f"{kelvin[1]}K"
        if re.match(r"(?i)(T_?)?A\b|.*antenna", kelvin[2] or kelvin[3] or ""):
            notes.append(Caution(f"BUNIT: took {written!r} for main-beam temperature"))
    unit = u.Unit(meant, parse_strict="silent")
    if not any(unit.is_equivalent(known) for known in _BRIGHTNESS):
        cause = f"{written!r} is not a known brightness unit" if written else "absent"
        notes.append(f"BUNIT: {cause}")
        return None
    if meant != written:
        notes.append(f"BUNIT: read {written!r} as {meant!r}")
    return unit
