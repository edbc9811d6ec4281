"""The spectral axis, from the many ways that headers spell it."""

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

from radiosift.core.spectral_axis import C_KMS, HI_HZ, SpectralAxis
from radiosift.errors import InputError
from radiosift.io.notes import Caution
from radiosift.io.wcs.axes import axis_type, axis_unit, number, number_or_nan, quiet_wcs

_AIPS_FRAMES = {"LSR": "LSRK", "HEL": "BARYCENT", "OBS": "TOPOCENT"}
_VELREF_FRAMES = {1: "LSRK", 2: "BARYCENT", 3: "TOPOCENT"}
_REST_KEYS = ("RESTFRQ", "RESTFREQ", "FREQ0")
_LOWEST_HZ, _HIGHEST_HZ = 1e6, 1e16
_FINEST_USUAL_MS = 30


def read_spectral_axis(
    header: fits.Header, axis: int, channels: int, notes: list[str]
) -> SpectralAxis:
    """`axis` is 0 for an image that has none. An image needs no usable one."""
    rest = _rest_frequency(header, notes)
    if not axis:
        return _image_frequency(header, rest, notes)
    try:
        return _read_axis(header, axis, channels, rest, notes)
    except InputError as error:
        if channels > 1:
            raise
        notes.append(f"axis {axis}: ignored, because the file {str(error).partition('. ')[0]}")
        return SpectralAxis.unknown(1)


def _read_axis(
    header: fits.Header, axis: int, channels: int, rest: float | None, notes: list[str]
) -> SpectralAxis:
    kind, frame = _standard_type(header, axis, notes)
    step = number(header, f"CD{axis}_{axis}", 0)
    if not step:
        factor = number(header, f"PC{axis}_{axis}", number(header, f"PC{axis:02}_{axis:02}", 1))
        step = number(header, f"CDELT{axis}", 0) * factor
        if step and "CD1_1" in header:
            notes.append(f"CD{axis}_{axis}: absent, so took CDELT{axis}")
    if not step:
        raise InputError(f"gives no channel width. Add CDELT{axis} to its header.")
    if f"CRVAL{axis}" not in header:
        raise InputError(f"does not say where its channels lie. Add CRVAL{axis} to its header.")
    value = number(header, f"CRVAL{axis}", 0)
    unit = axis_unit(header, axis, notes) or _missing_unit(axis, kind, value, step, rest, notes)
    cards: dict[str, object] = {
        "CTYPE1": kind,
        "CUNIT1": unit,
        "CRVAL1": value,
        "CRPIX1": number(header, f"CRPIX{axis}", 0),
        "CDELT1": step,
        "SPECSYS": frame,
    }
    if rest or "-" in kind:
        # wcslib wants a rest frequency for a non-linear axis, though velocities do not use it.
        cards["RESTFRQ"] = rest or HI_HZ
    return _tabulate(quiet_wcs(cards), channels, rest, frame)


def _missing_unit(
    axis: int, kind: str, value: float, step: float, rest: float | None, notes: list[str]
) -> str:
    """The standard's unit, unless the rest frequency shows another."""
    note = f"CUNIT{axis}: absent, so read as"
    if kind.startswith("FREQ"):
        for unit, hertz in (("kHz", 1e3), ("MHz", 1e6), ("GHz", 1e9)):
            if rest and 0.1 < value * hertz / rest < 1.1:
                notes.append(f"{note} {unit}, to match the rest frequency")
                return unit
        unit, small = "Hz", value < _LOWEST_HZ
    elif kind.startswith("V"):
        unit, small = "m/s", abs(step) < _FINEST_USUAL_MS
    else:
        return ""
    doubt = Caution(f"{note} {unit}, though its values are small; add the unit if that is wrong")
    notes.append(doubt if small else f"{note} {unit}")
    return unit


def _image_frequency(header: fits.Header, rest: float | None, notes: list[str]) -> SpectralAxis:
    """Survey images such as LoTSS keep the observed frequency in the rest frequency's card."""
    given = number_or_nan(header, "FREQ")
    key, hertz = ("FREQ", given) if _is_frequency(given) else ("the rest frequency", rest)
    if hertz is None:
        return SpectralAxis.unknown(1)
    notes.append(f"frequency: there is no spectral axis, so took {key}")
    wcs = quiet_wcs({"CTYPE1": "FREQ", "CUNIT1": "Hz", "CRVAL1": hertz, "CRPIX1": 1, "CDELT1": 1})
    return SpectralAxis(np.array([hertz]), None, None, "", wcs)


def _is_frequency(hertz: float) -> bool:
    return _LOWEST_HZ <= hertz < _HIGHEST_HZ


def with_rest_frequency(axis: SpectralAxis, hertz: float) -> SpectralAxis:
    wcs = axis.wcs.deepcopy()
    wcs.wcs.restfrq, wcs.wcs.restwav = hertz, 0.0
    return _tabulate(wcs, len(axis.width_kms), hertz, axis.frame)


def _standard_type(header: fits.Header, axis: int, notes: list[str]) -> tuple[str, str]:
    """CTYPE and SPECSYS, with the AIPS spellings translated."""
    written = axis_type(header, axis)
    kind, _, suffix = written.partition("-")
    velref = int(header.get("VELREF") or 0)
    frame = str(
        header.get("SPECSYS")
        or header.get(f"SPECSYS{axis}")
        or _AIPS_FRAMES.get(suffix)
        or _VELREF_FRAMES.get(velref % 256, "")
    )
    meant = written
    if kind == "FELO":
        meant = "VOPT-F2W"
    elif kind == "VELOCITY" or (kind == "VELO" and (suffix in _AIPS_FRAMES or velref)):
        # Without VELREF, follow MIRIAD and GIPSY, which write this for a radio velocity.
        meant = "VOPT" if 0 < velref < 256 else "VRAD"
    elif suffix in _AIPS_FRAMES or kind == "FREQUENCY":
        meant = kind[:4]
    if meant != written:
        notes.append(f"CTYPE{axis}: read {written!r} as {meant!r}")
    return meant, frame


def _rest_frequency(header: fits.Header, notes: list[str]) -> float | None:
    given = {key: hz for key in _REST_KEYS if _is_frequency(hz := number_or_nan(header, key))}
    for key in _REST_KEYS:
        if header.get(key) and key not in given:
            notes.append(f"{key}: ignored {header[key]!r}, which is no frequency in Hz")
    if not given:
        wavelength_m = number(header, "RESTWAV", 0)
        hertz = C_KMS * 1e3 / wavelength_m if wavelength_m else 0.0
        return hertz if _is_frequency(hertz) else None
    key, rest = next(iter(given.items()))
    if key == "FREQ0":
        notes.append("rest frequency: taken from FREQ0")
    elif abs(given.get("RESTFREQ", rest) / rest - 1) > 1e-7:
        taken = f"took RESTFRQ, {rest:.10g} Hz, not {given['RESTFREQ']:.10g} Hz"
        notes.append(Caution(f"RESTFRQ and RESTFREQ conflict: {taken}; --rest-frequency chooses"))
    return rest


def _tabulate(wcs: WCS, channels: int, rest: float | None, frame: str) -> SpectralAxis:
    # A lone channel has no neighbour to give its width, so its edges are found too.
    places = np.arange(channels, dtype=float) if channels > 1 else np.array([0, -0.5, 0.5])
    (world,) = wcs.wcs_pix2world(places, 0)
    kind = wcs.wcs.ctype[0][:4]
    beta = world / (C_KMS * 1e3)
    with np.errstate(all="ignore"):
        # A frequency in Hz for the first two kinds; for the rest, a fraction of the rest frequency.
        value = {
            "FREQ": world,
            "WAVE": 1 / beta,
            "VRAD": 1 - beta,
            "VOPT": 1 / (1 + beta),
            "ZOPT": 1 / (1 + world),
            "VELO": np.sqrt((1 - beta) / (1 + beta)),
        }[kind]
    ratio = value / rest if rest and kind in ("FREQ", "WAVE") else value
    if not np.all((ratio > 1e-12) & (ratio < _HIGHEST_HZ)) or np.any(np.diff(np.log(value)) == 0):
        raise InputError("has an impossible spectral axis. Check its CRVAL, CDELT and CUNIT.")
    lone = C_KMS * abs(np.log(value[2] / value[1])) if channels == 1 else np.nan
    value = value[:channels]
    if kind in ("FREQ", "WAVE"):
        frequency, redshift = value, rest / value - 1 if rest else None
    else:
        frequency, redshift = rest * value if rest else None, 1 / value - 1
    return SpectralAxis(frequency, redshift, rest, frame, wcs, lone_width_kms=lone)
