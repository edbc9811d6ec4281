"""The kind of a spectral axis and its standard of rest, as older programs write them.

AIPS, MIRIAD and GIPSY keep the observatory's frequencies on the axis, and name the frame of a
velocity that they keep beside it (FITS WCS Paper III, section 10).
"""

import math
import re

from astropy.io import fits
from astropy.wcs import WCS

from radiosift.core.spectral_axis import C_KMS
from radiosift.io.notes import Caution
from radiosift.io.wcs.axes import axis_type, number_or_nan

_TOPOCENTRIC = "TOPOCENT"
# In the order of VELREF's codes, from 1.
_FRAMES = {
    "LSRK": "LSRK?",
    "BARYCENT": "HEL(IO?)?|BAR(Y.*)?",
    _TOPOCENTRIC: "OBS|TOP(O.*)?",
    "LSRD": "LSR?D",
    "GEOCENTR": "GEO.*",
    "SOURCE": "SOU(RCE)?|REST?",
    "GALACTOC": "GAL(ACTO.*)?",
}
_ALGORITHM = re.compile(r"[FWVA]2[FWVA]|LOG|TAB|GR[IA]")
_GIPSY = re.compile(r"FREQ-([OR])(HEL|LSR)")
# The Earth's orbit and spin, and the Sun's motion through the local standard of rest.
_FASTEST_OBSERVER_KMS = 52


def standard_type(header: fits.Header, axis: int, notes: list[str]) -> str:
    """Translate CTYPE into the standard's spelling."""
    written = axis_type(header, axis)
    kind, suffix = _parts(written)
    velref = _velref(header)
    if _ALGORITHM.fullmatch(suffix) and kind != "FELO":
        meant = written
    elif kind == "FELO":
        meant = "VOPT-F2W"
    elif kind == "VELOCITY" or (kind == "VELO" and (suffix or velref)):
        # Without VELREF, follow MIRIAD and GIPSY, which write this for a radio velocity.
        meant = "VOPT" if 0 < velref < 256 else "VRAD"
    else:
        meant = "FREQ" if kind.startswith("SPECL") else kind[:4]
    if meant != written:
        known = not suffix or _frame(suffix) or _GIPSY.fullmatch(written) or kind == "FELO"
        notes.append((str if known else Caution)(f"CTYPE{axis}: read {written!r} as {meant!r}"))
    return meant


def named_frame(header: fits.Header, axis: int) -> str:
    """Give the frame that SPECSYS, CTYPE or VELREF names, in that order, or else nothing."""
    return _specsys(header, axis) or _frame(_parts(axis_type(header, axis))[1]) or _by_code(header)


def doppler_correction(
    header: fits.Header, axis: int, wcs: WCS, rest_hz: float | None, notes: list[str]
) -> tuple[float, str]:
    """Give the factor that takes the frequencies of `wcs` into a frame, and that frame."""
    written, stated = axis_type(header, axis), _specsys(header, axis)
    frame = _frame(_parts(written)[1])
    if written in ("FREQ-LSR", "FREQ-HEL") and "VOBS" in header:
        beta = number_or_nan(header, "VOBS") / C_KMS
        key, factor = "VOBS", math.sqrt((1 + beta) / (1 - beta)) if abs(beta) < 1 else math.nan
    elif stated:
        return 1.0, stated
    elif gipsy := _GIPSY.fullmatch(written):
        key, frame = f"DRVAL{axis}" if f"DRVAL{axis}" in header else "VELR", _frame(gipsy[2])
        in_kms = key != "VELR" and str(header.get(f"DUNIT{axis}")).upper().startswith("KM")
        kms = number_or_nan(header, key) / (1 if in_kms else 1e3)
        factor = _frequency(kms, gipsy[1] == "R", rest_hz) / wcs.wcs.crval[0]
    elif frame and "ALTRVAL" not in header:
        return 1.0, frame
    else:
        key, frame = "ALTRVAL", frame or _by_code(header)
        if frame in ("", _TOPOCENTRIC):
            return 1.0, frame
        pixel = number_or_nan(header, "ALTRPIX") if "ALTRPIX" in header else wcs.wcs.crpix[0]
        observed = wcs.wcs.crval[0] + (pixel - wcs.wcs.crpix[0]) * wcs.wcs.cdelt[0]
        kms = number_or_nan(header, key) / 1e3
        factor = _frequency(kms, _velref(header) >= 256, rest_hz) / (observed or math.nan)
    shift_kms = C_KMS * (1 - factor)
    if not abs(shift_kms) < _FASTEST_OBSERVER_KMS:
        notes.append(Caution(f"frame: took the axis as topocentric; no usable {key} gives {frame}"))
        return 1.0, _TOPOCENTRIC
    if abs(shift_kms) > 1e-3:
        notes.append(f"frame: {key} takes the topocentric axis to {frame}, by {shift_kms:.3f} km/s")
    return float(factor), frame


def _frequency(kms: float, is_radio: bool, rest_hz: float | None) -> float:
    if rest_hz is None or not abs(kms) < (C_KMS if is_radio or kms < 0 else math.inf):
        return math.nan
    return rest_hz * (1 - kms / C_KMS) if is_radio else rest_hz / (1 + kms / C_KMS)


def _parts(ctype: str) -> tuple[str, str]:
    kind, _, suffix = ctype.replace("_", "-").partition("-")
    return kind.strip(), suffix.strip("- ")


def _frame(text: str) -> str:
    return next((name for name, spelled in _FRAMES.items() if re.fullmatch(spelled, text)), "")


def _specsys(header: fits.Header, axis: int) -> str:
    written = str(header.get("SPECSYS") or header.get(f"SPECSYS{axis}") or "").strip().upper()
    return _frame(written) or written


def _velref(header: fits.Header) -> int:
    return int(code) if math.isfinite(code := number_or_nan(header, "VELREF")) else 0


def _by_code(header: fits.Header) -> str:
    return dict(enumerate(_FRAMES, 1)).get(_velref(header) % 256, "")
