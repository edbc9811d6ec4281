"""The spectral axis, from the many ways that headers spell it."""

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

from radiosift.errors import InputError
from radiosift.io.axes import axis_type, axis_unit, quiet_wcs
from radiosift.spectral import C_KMS, HI_HZ, SpectralAxis

_AIPS_FRAMES = {"LSR": "LSRK", "HEL": "BARYCENT", "OBS": "TOPOCENT"}
_VELREF_FRAMES = {1: "LSRK", 2: "BARYCENT", 3: "TOPOCENT"}
_REST_KEYS = ("RESTFRQ", "RESTFREQ", "FREQ0")


def read_spectral_axis(
    header: fits.Header, axis: int, channels: int, notes: list[str]
) -> SpectralAxis:
    kind, frame = _standard_type(header, axis, notes)
    rest = _rest_frequency(header, notes)
    step = header.get(f"CD{axis}_{axis}") or header.get(f"CDELT{axis}", 0) * header.get(
        f"PC{axis}_{axis}", 1
    )
    if not step:
        raise InputError(f"gives no channel width. Add CDELT{axis} to its header.")
    cards: dict[str, object] = {
        "CTYPE1": kind,
        "CUNIT1": axis_unit(header, axis, notes),
        "CRVAL1": header.get(f"CRVAL{axis}", 0.0),
        "CRPIX1": header.get(f"CRPIX{axis}", 0.0),
        "CDELT1": step,
        "SPECSYS": frame,
    }
    if rest or "-" in kind:
        # wcslib wants a rest frequency for a non-linear axis, though velocities do not use it.
        cards["RESTFRQ"] = rest or HI_HZ
    return _tabulate(quiet_wcs(cards), channels, rest, frame)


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
    given = {
        key: float(header[key])
        for key in _REST_KEYS
        if isinstance(header.get(key), int | float) and header[key] > 0
    }
    if not given:
        wavelength_m = header.get("RESTWAV")
        return C_KMS * 1e3 / wavelength_m if wavelength_m else None
    key, rest = next(iter(given.items()))
    if key == "FREQ0":
        notes.append("rest frequency: taken from FREQ0")
    elif abs(given.get("RESTFREQ", rest) / rest - 1) > 1e-7:
        notes.append(f"RESTFRQ and RESTFREQ conflict: took RESTFRQ, {rest:.10g} Hz")
    return rest


def _tabulate(wcs: WCS, channels: int, rest: float | None, frame: str) -> SpectralAxis:
    (world,) = wcs.wcs_pix2world(np.arange(channels, dtype=float), 0)
    kind = wcs.wcs.ctype[0][:4]
    beta = world / (C_KMS * 1e3)
    with np.errstate(divide="ignore", invalid="ignore"):
        # A frequency in Hz for the first two kinds; for the rest, a fraction of the rest frequency.
        value = {
            "FREQ": world,
            "WAVE": 1 / beta,
            "VRAD": 1 - beta,
            "VOPT": 1 / (1 + beta),
            "ZOPT": 1 / (1 + world),
            "VELO": np.sqrt((1 - beta) / (1 + beta)),
        }[kind]
    if not np.all(np.isfinite(value) & (value > 0)) or np.any(np.diff(value) == 0):
        raise InputError("has an impossible spectral axis. Check its CRVAL, CDELT and CUNIT.")
    if kind in ("FREQ", "WAVE"):
        return SpectralAxis(value, rest / value - 1 if rest else None, rest, frame, wcs)
    return SpectralAxis(rest * value if rest else None, 1 / value - 1, rest, frame, wcs)
