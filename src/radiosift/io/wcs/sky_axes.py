"""The celestial coordinates, from the many ways that headers spell them."""

import re

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

from radiosift.errors import InputError
from radiosift.io.notes import Caution
from radiosift.io.wcs.axes import Axes, axis_type, axis_unit, number, quiet_wcs

# From a microarcsecond to a hemisphere.
_PIXEL_RANGE_DEG = (1e-6 / 3600, 180)
_NEGLIGIBLE_PIX = 0.05


def sky_wcs(header: fits.Header, axes: Axes, notes: list[str]) -> WCS:
    """The two sky axes alone, longitude first, so that no other axis can spoil them."""
    renumbered = {axes.longitude: 1, axes.latitude: 2}
    cards = _frame_cards(header, notes)
    names = {key: key for key in ("LONPOLE", "LATPOLE")} | {"PROJP1": "PV2_1", "PROJP2": "PV2_2"}
    for old, new in renumbered.items():
        cards[f"CTYPE{new}"] = axis_type(header, old)
        cards[f"CUNIT{new}"] = axis_unit(header, old, notes) or "deg"
        names |= {f"{key}{old}": f"{key}{new}" for key in ("CRVAL", "CRPIX", "CDELT", "CROTA")}
        terms = (re.fullmatch(rf"PV0?{old}_(\d+)", key) for key in header["PV*"])
        names |= {term[0]: f"PV{new}_{int(term[1])}" for term in terms if term}
        for old2, new2 in renumbered.items():
            names[f"PC{old:02}_{old2:02}"] = names[f"PC{old:03}{old2:03}"] = f"PC{new}_{new2}"
            names |= {f"{key}{old}_{old2}": f"{key}{new}_{new2}" for key in ("PC", "CD")}
        for key in (f"CRVAL{old}", f"CRPIX{old}"):
            if key not in header:
                notes.append(Caution(f"{key}: absent, so read as 0; positions may be wrong"))
    cards |= {name: number(header, key, 0) for key, name in names.items() if key in header}
    _check_distortion(header, axes, notes)
    _choose_matrix(cards, notes)
    wcs = quiet_wcs(cards)
    sizes = np.linalg.svd(wcs.pixel_scale_matrix, compute_uv=False)
    least, most = _PIXEL_RANGE_DEG
    if not (wcs.has_celestial and least < sizes[1] <= sizes[0] < min(most, 100 * sizes[1])):
        raise InputError("has impossible sky pixels. Check its CTYPE, CDELT, CD and CUNIT.")
    _, rows, columns = axes.shape
    y, x = np.meshgrid(np.linspace(0, rows - 1, 9), np.linspace(0, columns - 1, 9))
    if not np.isfinite(wcs.wcs_pix2world(x, y, 0)).any():
        raise InputError("lies wholly off the sky. Check its CRPIX and CDELT.")
    return wcs


def _check_distortion(header: fits.Header, axes: Axes, notes: list[str]) -> None:
    """Products could not carry a distortion, so one that moves a position is refused."""
    cure = "Reproject it onto a plain grid."
    if tables := [key for key in header if re.fullmatch(r"(C[PQ]DIS|D2IMDIS)[12]", key)]:
        raise InputError(f"has a distortion ({tables[0]}), which radiosift cannot follow. {cure}")
    if "A_ORDER" not in header:
        return
    u, v = np.meshgrid(
        *(np.linspace(1, axes.lengths[n - 1], 9) - number(header, f"CRPIX{n}", 0) for n in (1, 2))
    )
    shifts = {"A": 0 * u, "B": 0 * u}
    for key in header:
        if term := re.fullmatch(r"([AB])_(\d)_(\d)", key):
            shifts[term[1]] += number(header, key, 0) * u ** int(term[2]) * v ** int(term[3])
    most = np.hypot(*shifts.values()).max()
    # By the SIP convention, the terms apply only if CTYPE says so.
    if axis_type(header, axes.longitude).endswith("-SIP") and most > _NEGLIGIBLE_PIX:
        raise InputError(f"has a SIP distortion of up to {most:.2g} pixels. {cure}")
    notes.append(Caution("A_ORDER: ignored the distortion, which is tiny or not named in CTYPE"))


def _frame_cards(header: fits.Header, notes: list[str]) -> dict[str, object]:
    cards: dict[str, object] = {}
    if system := header.get("RADESYS") or header.get("RADECSYS"):
        cards["RADESYS"] = str(system).strip().upper()
    key = "EQUINOX" if header.get("EQUINOX") else "EPOCH"
    if written := header.get(key):
        # wcslib ignores 'B1950', and the field would be taken for ICRS.
        if year := re.fullmatch(r"[BJ]?(\d{4}\.?\d*)", str(written).strip().upper()):
            cards["EQUINOX"] = float(year[1])
        if isinstance(written, str) or not year:
            notes.append(f"{key}: read {written!r} as {cards.get('EQUINOX', 'absent')}")
    return cards


def _choose_matrix(cards: dict[str, object], notes: list[str]) -> None:
    """Leave one whole description of the pixel, because wcslib fills any gap with one degree."""
    cd, pc = ([key for key in cards if re.match(rf"{name}\d", key)] for name in ("CD", "PC"))
    if cd and pc:
        dropped = cd if {"CDELT1", "CDELT2"} <= cards.keys() else pc
        notes.append(f"CD and PC: both are given; ignored {dropped[0][:2]}")
        for key in dropped:
            del cards[key]
    for axis in (1, 2):
        row = [f"CD{axis}_1", f"CD{axis}_2"]
        if f"CDELT{axis}" in cards:
            if cd and cd[0] in cards and not any(cards.get(key) for key in row):
                cards[f"CD{axis}_{axis}"] = cards[f"CDELT{axis}"]
        elif not any(cards.get(key) for key in (*row, f"PC{axis}_1", f"PC{axis}_2")):
            raise InputError("gives no pixel size. Add CDELT or CD keywords to its header.")
    if cd and cd[0] in cards:
        for key in ("CDELT1", "CDELT2", "CROTA1", "CROTA2"):
            cards.pop(key, None)
