"""What the heading of a column says: its name and its unit."""

import re

from astropy import units as u

# Tables come with units in any case, and no radio source is at a frequency of millihertz.
_UNITS = {
    spelling: unit
    for spellings, unit in (
        ("deg degree degrees degs d °", u.deg),
        ("rad radian radians", u.rad),
        ("arcmin", u.arcmin),
        ("arcsec arcsecs arcseconds", u.arcsec),
        ("mas", u.mas),
        ("jy", u.Jy),
        ("mjy", u.mJy),
        ("ujy", u.uJy),
        ("h hr hrs hour hours", u.hourangle),
        ("hz", u.Hz),
        ("khz", u.kHz),
        ("mhz", u.MHz),
        ("ghz", u.GHz),
        ("km/s kms kms-1 km.s-1 km/sec kmps", u.km / u.s),
        ("m/s ms-1 m.s-1 mps", u.m / u.s),
        ("pix px pixel pixels chan channel channels", u.pix),
    )
    for spelling in spellings.split()
}
_NO_UNIT = re.compile(r"-*|(h+|d+):?m+:?s+(\.s+)?|sexagesimal")
_EPOCH = re.compile(r"\b([JB]?(?:2000|1950)|ICRS)(?:\.0)?\b", re.IGNORECASE)
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
# Only these names may end in a bare unit.
_WITH_SUFFIX = re.compile(
    r"((?:ra|dec|pos)_?err|(?:total_?)?flux"
    r"|ra|dec?|g?l|g?b|glon|glat|freq|frequency|v|vel|velocity|cz|v_?(?:opt|rad|sys|hel|lsr)"
    r"|w20|width|x|y)[ _/]+(\S+)",
    re.IGNORECASE,
)
# A radio velocity is no angle, and a flux in Jy Hz is no frequency.
_NO_SUFFIX = ("v_rad", "v rad", "flux_hz")


def parse_unit(text: str) -> u.UnitBase | None:
    """None if the text says that there is no unit; an `UnrecognizedUnit` if it names none."""
    plain = re.sub(r'[\s"^()\[\]]', "", text).lower()
    if _NO_UNIT.fullmatch(plain):
        return None
    return _UNITS.get(plain) or u.Unit(text.strip("()[] "), parse_strict="silent")


def is_common_unit(text: str) -> bool:
    """Whether this is a unit of position, which marks a row as one of units."""
    plain = text.strip('()[]" ').lower()
    return plain in _UNITS.keys() - {"d", "h", "chan", "channel"} or plain in ("h:m:s", "hms")


def split_heading(heading: str) -> tuple[str, str]:
    """The name in lower-case letters and digits, and the unit's text.

    ``"R.A. (J2000) [deg]"`` gives ``("raj2000", "deg")``.
    """
    inside = " ".join(_BRACKETS.findall(heading))
    name, unit = _BRACKETS.sub("", heading).strip(), _EPOCH.sub("", inside).strip(" ,;")
    suffixed = _WITH_SUFFIX.fullmatch(name)
    if suffixed and suffixed[2].lower() in _UNITS and name.lower() not in _NO_SUFFIX:
        name, unit = suffixed[1], unit or suffixed[2]
    return re.sub(r"[\W_]", "", name + "".join(_EPOCH.findall(inside))).lower(), unit
