"""casacore's description of an image as a FITS header. CASA and LOFAR HDF5 images share it."""

from typing import Any

import numpy as np
from astropy import units as u
from astropy.io import fits

from radiosift.core.spectral_axis import C_KMS
from radiosift.errors import InputError
from radiosift.io.wcs.beams import beam_table
from radiosift.io.wcs.from_header import set_shape

Record = dict[str, Any]

_SKY_SYSTEMS: dict[str, tuple[str, str, Record]] = {
    "ICRS": ("RA--", "DEC-", {"RADESYS": "ICRS"}),
    "J2000": ("RA--", "DEC-", {"RADESYS": "FK5", "EQUINOX": 2000.0}),
    "B1950": ("RA--", "DEC-", {"RADESYS": "FK4", "EQUINOX": 1950.0}),
    "B1950_VLA": ("RA--", "DEC-", {"RADESYS": "FK4", "EQUINOX": 1979.9}),
    "GALACTIC": ("GLON", "GLAT", {}),
    "SUPERGAL": ("SLON", "SLAT", {}),
    "ECLIPTIC": ("ELON", "ELAT", {}),
}
_FRAMES = {
    "LSRK": "LSRK",
    "LSRD": "LSRD",
    "BARY": "BARYCENT",
    "GEO": "GEOCENTR",
    "TOPO": "TOPOCENT",
    "GALACTO": "GALACTOC",
    "LGROUP": "LOCALGRP",
    "CMB": "CMBDIPOL",
    "REST": "SOURCE",
}


def casa_header(
    keywords: Record, shape: tuple[int, ...]
) -> tuple[fits.Header, fits.BinTableHDU | None]:
    """The header, and the beams if each channel has its own. `shape` is in NumPy's order."""
    header, coords, stokes_i = fits.Header(), keywords["coords"], 0
    set_shape(header, shape)
    for key, record in coords.items():
        kind = key.rstrip("0123456789")
        if kind not in ("direction", "spectral", "stokes"):
            continue
        axes = [int(axis) + 1 for axis in coords[f"pixelmap{key[len(kind) :]}"]]
        if not all(axes):
            continue
        if kind == "direction":
            header.update(_direction(record, axes))
        elif kind == "spectral":
            header.update(_spectral(record, axes[0], shape[-axes[0]]))
        else:
            names = list(record["stokes"])
            stokes_i = names.index("I") if "I" in names else 0
            header.update(_axis(axes[0], "STOKES", "", 1 if "I" in names else 2, stokes_i, 1))
    if (date := coords.get("obsdate", {})).get("m0", {}).get("value"):
        header["MJD-OBS"] = date["m0"]["value"] * u.Unit(date["m0"]["unit"]).to(u.day)
        header["TIMESYS"] = date["refer"]
    info = keywords.get("imageinfo", {})
    for key, text in (("BUNIT", keywords.get("units")), ("OBJECT", info.get("objectname"))):
        if text and text.isascii() and text.isprintable():
            header[key] = text
    if "restoringbeam" in info:
        header.update(zip(("BMAJ", "BMIN", "BPA"), _degrees(info["restoringbeam"]), strict=True))
    if not (planes := info.get("perplanebeams")):
        return header, None
    count = planes["nChannels"]
    first = count * min(stokes_i, planes["nStokes"] - 1)
    major, minor, angle = np.transpose([_degrees(planes[f"*{first + z}"]) for z in range(count)])
    return header, beam_table(3600 * major, 3600 * minor, angle)


def _degrees(beam: Record) -> list[float]:
    return [
        beam[key]["value"] * u.Unit(beam[key]["unit"]).to(u.deg)
        for key in ("major", "minor", "positionangle")
    ]


def _axis(axis: int, kind: str, unit: str, value: float, pixel: float, step: float) -> Record:
    """casacore counts pixels from 0."""
    cards = {"CTYPE": kind, "CUNIT": unit, "CRVAL": value, "CRPIX": pixel + 1, "CDELT": step}
    return {f"{key}{axis}": each for key, each in cards.items()}


def _direction(record: Record, axes: list[int]) -> Record:
    if record["system"] not in _SKY_SYSTEMS:
        raise InputError(f"is in {record['system']} coordinates. Regrid it to J2000 (imregrid).")
    *types, cards = _SKY_SYSTEMS[record["system"]]
    cards = cards | {"LONPOLE": record["longpole"], "LATPOLE": record["latpole"]}
    projection = record["projection"]
    for i, axis in enumerate(axes):
        degrees = u.Unit({"'": "arcmin", '"': "arcsec"}.get(unit := record["units"][i], unit))
        value, step = (record[key][i] * degrees.to(u.deg) for key in ("crval", "cdelt"))
        cards |= _axis(axis, f"{types[i]}-{projection}", "deg", value, record["crpix"][i], step)
        cards |= {f"PC{axis}_{other}": record["pc"][i][j] for j, other in enumerate(axes)}
    # Without these an NCP image, which casacore calls SIN, is arcseconds off.
    terms = enumerate(record.get("projection_parameters", ()), int(projection != "ZPN"))
    return cards | {f"PV{axes[1]}_{term}": value for term, value in terms}


def _spectral(record: Record, axis: int, channels: int) -> Record:
    hertz = u.Unit(record.get("unit") or "Hz").to(u.Hz)
    rest = record.get("restfreq", 0) * hertz
    cards = {"RESTFRQ": rest, "SPECSYS": _FRAMES.get(record["system"], "")}
    line = record.get("wcs") or record["tabular"]
    if len(line.get("worldvalues", ())) < 2 or channels < 2:
        value, pixel, step, factor = (
            float(np.ravel(line[key])[0]) for key in ("crval", "crpix", "cdelt", "pc")
        )
        return cards | _axis(axis, "FREQ", "Hz", value * hertz, pixel, step * factor * hertz)
    places, frequency = np.asarray(line["pixelvalues"]), hertz * np.asarray(line["worldvalues"])
    # CASA tabulates an axis that is linear in optical velocity.
    optical = (
        ("VOPT", "m/s", 1e3 * C_KMS * (rest / frequency - 1))
        if rest
        else ("WAVE", "m", 1e3 * C_KMS / frequency)
    )
    for kind, unit, values in (("FREQ", "Hz", frequency), optical):
        step = (values[-1] - values[0]) / (places[-1] - places[0])
        if np.abs(values - values[0] - step * (places - places[0])).max() < 0.01 * abs(step):
            return cards | _axis(axis, kind, unit, values[0], places[0], step)
    raise InputError("has unevenly spaced channels. Regrid it to even ones (imregrid).")
