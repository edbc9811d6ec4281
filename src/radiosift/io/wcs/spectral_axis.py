"""The spectral axis, from the many ways that headers spell it."""

from dataclasses import replace

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

from radiosift.core.cube import Cube
from radiosift.core.spectral_axis import C_KMS, HI_HZ, SpectralAxis
from radiosift.errors import InputError
from radiosift.io.notes import Caution
from radiosift.io.wcs.axes import axis_type, axis_unit, number, number_or_nan, quiet_wcs
from radiosift.io.wcs.spectral_frames import doppler_correction, named_frame, standard_type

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
    if axis_type(header, axis).startswith("CHAN") or not axis_type(header, axis):
        if channels == 1:
            return _image_frequency(header, rest, notes)
        notes.append(f"axis {axis}: counts channels, so frequencies and velocities are unknown")
        return SpectralAxis.unknown(channels)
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
    kind, frame = standard_type(header, axis, notes), named_frame(header, axis)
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
    if kind == "FREQ" and channels > 1:
        factor, frame = doppler_correction(header, axis, quiet_wcs(cards), rest, notes)
        cards |= {"CRVAL1": factor * value, "CDELT1": factor * step, "SPECSYS": frame}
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
    return lone_frequency(hertz)


def lone_frequency(hertz: float) -> SpectralAxis:
    """Make the axis of an image of which only the frequency is known."""
    wcs = quiet_wcs({"CTYPE1": "FREQ", "CUNIT1": "Hz", "CRVAL1": hertz, "CRPIX1": 1, "CDELT1": 1})
    return SpectralAxis(np.array([hertz]), None, None, "", wcs)


def _is_frequency(hertz: float) -> bool:
    return _LOWEST_HZ <= hertz < _HIGHEST_HZ


def with_rest_frequency(cube: Cube, hertz: float) -> Cube:
    """Apply --rest-frequency. The frequencies that the file says were observed do not change.

    An image that has no spectral axis takes it as its frequency.
    """
    axis, channels, notes = cube.spectral, cube.shape[0], []
    observed = axis.frequency_hz
    if channels == 1:
        on_axis = axis.known and not np.isnan(axis.lone_width_kms)
        if not on_axis or (observed is not None and not _is_frequency(observed[0])):
            return replace(cube, spectral=lone_frequency(hertz))
        if observed is not None and abs(observed[0] / hertz - 1) > 1e-6:
            kept = f"kept the spectral axis's {observed[0] / 1e6:.9g} MHz"
            notes.append(Caution(f"frequency: {kept}, which --rest-frequency does not move"))
    elif not axis.known:
        raise InputError(f"{cube.name} has no spectral axis, so --rest-frequency is no help.")
    if observed is not None and axis.wcs.wcs.ctype[0].startswith(("FREQ", "WAVE")):
        wcs = axis.wcs.deepcopy()
        wcs.wcs.restfrq, wcs.wcs.restwav = hertz, 0.0
        axis = replace(axis, redshift=hertz / observed - 1, rest_frequency_hz=hertz, wcs=wcs)
    else:
        # Where the header's rest frequencies conflict, the user says which made the velocities.
        stated = (number_or_nan(cube.header or {}, key) for key in _REST_KEYS)
        other_line = observed is not None and not any(abs(hz / hertz - 1) < 1e-7 for hz in stated)
        wcs = axis.wcs.deepcopy()
        kind = wcs.wcs.ctype[0][:4]
        if other_line:
            wcs.wcs.sptr("FREQ-???")
        wcs.wcs.restfrq, wcs.wcs.restwav = hertz, 0.0
        if other_line:
            wcs.wcs.set()
            wcs.wcs.sptr(f"{kind}-???")
        axis = _tabulate(wcs, channels, hertz, axis.frame)
    return replace(cube, spectral=axis, repairs=(*cube.repairs, *notes))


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
