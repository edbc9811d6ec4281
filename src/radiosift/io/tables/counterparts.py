"""What a table of possible counterparts says of each row: its place, brightness and velocity."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from astropy import units as u
from astropy.coordinates import ICRS, SkyCoord
from astropy.table import QTable

from radiosift.core.spectral_axis import C_KMS
from radiosift.io.tables.headings import split_heading
from radiosift.io.tables.reading import column, column_unit, find_column
from radiosift.io.tables.sky import declared_frame, sky_headings, world_degrees

KMS = u.km / u.s

_ERROR_PATTERNS = ("{}_err", "e_{}", "err_{}", "{}_error", "sig_{}", "{}_sigma", "{}_unc")
_ROUND_ERRORS = ("pos_err", "e_pos", "position_error", "radec_err", "err_maj")
# No position is known to better than this many arcsec, or to worse than this many degrees.
_SMALLEST_ARCSEC = 0.004
_MAGNITUDE = re.compile(r".*mag.*|w[12](mpro)?|[grik]|ks")
_NO_MAGNITUDE = re.compile(r"^(e|err|d)_|err|sig|unc|flag|image|magnif|ivar", re.IGNORECASE)
_FLUXES = (
    *("flux", "total_flux", "flux_int", "int_flux", "integrated_flux", "flux_density"),
    *("s_int", "f_int", "s_tot", "f_tot", "f_sum", "s1.4"),
)
_VELOCITIES = ("velocity", "cz", "v_opt", "vel", "v_sys", "v_hel", "v_helio", "v_lsr", "hrv")
_REDSHIFTS = ("redshift", "z_spec", "spec_z", "z", "z_best", "z_phot", "photo_z")
# Photometric redshifts with no errors are taken to be this good, as a share of 1 + z.
_PHOTOMETRIC_ERROR = 0.03
_HIGHEST_USUAL_REDSHIFT = 8


@dataclass(frozen=True, kw_only=True)
class CounterpartColumns:
    """Which columns mean what. They are chosen from a table's first rows.

    Attributes
    ----------
    errors : tuple of (str, Unit)
        The position's error to north and to east, or nothing.
    brightness : str or None
        A magnitude or a flux. Only its order matters.
    spectral : tuple of (str, str, str or None)
        The kind of each column of a line's place, its heading and that of its error, best first.
    """

    sky: tuple[str, str, Any] | str
    errors: tuple[tuple[str, u.UnitBase], ...]
    brightness: str | None
    flux: str | None
    spectral: tuple[tuple[str, str, str | None], ...]

    @classmethod
    def choose(cls, head: QTable, flux_unit: u.UnitBase, with_lines: bool) -> Self:
        """Raises ValueError, with the cause and the cure, if the table has no sky positions."""
        whole = [name for name, each in head.columns.items() if isinstance(each, SkyCoord)]
        if not (sky := whole[0] if whole else sky_headings(head)):
            raise ValueError(
                f"it needs columns ra and dec, or l and b, and has {', '.join(head.colnames[:12])}."
            )
        flux = _flux_column(head, flux_unit)
        return cls(
            sky=sky,
            errors=_error_columns(head, () if isinstance(sky, str) else sky[:2]),
            brightness=flux or _magnitude_column(head),
            flux=flux,
            spectral=tuple(_spectral_columns(head)) if with_lines else (),
        )

    @property
    def names(self) -> list[str]:
        sky = [self.sky] if isinstance(self.sky, str) else self.sky[:2]
        spectral = [name for _, *names in self.spectral for name in names]
        names = [*sky, *(name for name, _ in self.errors), self.brightness, *spectral]
        return [name for name in dict.fromkeys(names) if name]

    def icrs_degrees(self, table: QTable, rows_before: int) -> np.ndarray:
        """Give shape (2, row), with NaN for a row that has no position."""
        if isinstance(self.sky, str):
            places = table[self.sky]
        else:
            world = world_degrees(table, *self.sky, rows_before)
            frame = declared_frame(table) if self.sky[2] is None else self.sky[2]
            if frame is None or isinstance(frame, ICRS):
                return world
            places = SkyCoord(*world, unit=u.deg, frame=frame)
        there = places.transform_to(ICRS(), merge_attributes=False).spherical
        return np.array([there.lon.deg, there.lat.deg])

    def errors_arcsec(self, table: QTable, dec_deg: np.ndarray) -> np.ndarray:
        """Give the errors to north and east, shape (row, 2); zero where they are unknown."""
        errors = np.zeros((len(table), 2), np.float32)
        for axis, (name, unit) in enumerate(self.errors):
            values = column(table, name)
            # Seconds of time are an error in right ascension, and not an arc.
            scale = 15 * np.cos(np.radians(dec_deg)) if unit == u.s else unit.to(u.arcsec)
            errors[:, axis] = np.where(np.isfinite(values) & (values > 0), values * scale, 0)
        return errors

    def lines_kms(self, table: QTable, rest_hz: float) -> np.ndarray:
        """Give c ln(1 + z) and its error, shape (2, row), from the first column with a value."""
        lines = np.full((2, len(table)), np.nan, np.float32)
        for kind, name, error_name in self.spectral:
            unit = {"frequency": u.Hz, "redshift": None}.get(kind, KMS)
            values = column(table, name, unit)
            errors = np.zeros(len(table))
            if error_name:
                # An error with no unit of its own has that of its value.
                own = column_unit(table, error_name) or column_unit(table, name) or unit
                errors = column(table, error_name) * (own.to(unit) if own and unit else 1)
            elif "phot" in name.lower():
                errors = _PHOTOMETRIC_ERROR * (1 + values)
            with np.errstate(divide="ignore", invalid="ignore"):
                place, beside = (
                    C_KMS * np.log(_stretch(kind, each, rest_hz))
                    for each in (values, values + np.fmax(errors, 0))
                )
            new = np.isnan(lines[0]) & np.isfinite(place)
            lines[:, new] = place[new], np.nan_to_num(np.abs(beside - place))[new]
        return lines


def _stretch(kind: str, values: np.ndarray, rest_hz: float) -> np.ndarray:
    """Give 1 + z. A redshift of -1 or -99, which stands for none, has no logarithm."""
    if kind == "frequency":
        return rest_hz / values
    if kind == "radio":
        return 1 / (1 - values / C_KMS)
    return 1 + (values if kind == "redshift" else values / C_KMS)


def _numeric(head: QTable, names: Iterable[str]) -> str | None:
    """Give the first of these columns that holds one number in each row."""
    for name in filter(None, (find_column(head, each) for each in names)):
        if getattr(head[name], "dtype", np.dtype("O")).kind in "iuf" and head[name].ndim == 1:
            return name
    return None


def _error_of(head: QTable, *names: str) -> str | None:
    stems = [split_heading(name)[0] for name in names]
    return _numeric(head, (pattern.format(stem) for stem in stems for pattern in _ERROR_PATTERNS))


def _error_columns(head: QTable, sky: tuple[str, ...]) -> tuple[tuple[str, u.UnitBase], ...]:
    round_error = _numeric(head, _ROUND_ERRORS)
    north = _error_of(head, *sky[1:], "dec", "de", "dej2000") or round_error
    east = _error_of(head, *sky[:1], "ra", "raj2000") or round_error
    if not (north and east):
        return ()
    return (north, _angle_unit(head, north)), (east, _angle_unit(head, east))


def _angle_unit(head: QTable, name: str) -> u.UnitBase:
    """Radio finders write errors in degrees with no unit, and optical surveys in arcsec."""
    if (unit := column_unit(head, name)) is None:
        values = column(head, name)
        known = values[values > 0]
        return u.deg if len(known) and np.median(known) < _SMALLEST_ARCSEC else u.arcsec
    if unit != u.s and not unit.is_equivalent(u.deg):
        raise ValueError(f"column {name!r} is in '{unit}', which is no angle. Correct its unit.")
    return unit


def _magnitude_column(head: QTable) -> str | None:
    """Choose the first among the magnitudes that most rows have."""
    names = [
        name
        for name in head.colnames
        if (_MAGNITUDE.fullmatch(split_heading(name)[0]) or column_unit(head, name) == u.mag)
        and not _NO_MAGNITUDE.search(name)
        and _numeric(head, [name])
    ]
    counts = [np.count_nonzero(np.abs(column(head, name)) < 90) for name in names]
    return next(
        (name for name, n in zip(names, counts, strict=True) if n >= 0.9 * max(counts)), None
    )


def _flux_column(head: QTable, wanted: u.UnitBase) -> str | None:
    for name in filter(None, (_numeric(head, [each]) for each in _FLUXES)):
        if (unit := column_unit(head, name)) is None or unit.is_equivalent(wanted):
            return name
    return None


def _spectral_columns(head: QTable) -> Iterable[tuple[str, str, str | None]]:
    for kind, names in (
        ("frequency", ("frequency", "freq", "central_freq")),
        ("optical", _VELOCITIES),
        ("radio", ("v_radio",)),
        ("redshift", _REDSHIFTS),
    ):
        for name in filter(None, (_numeric(head, [each]) for each in names)):
            if split_heading(name)[0] != "z" or _is_redshift(head, name):
                yield kind, name, _error_of(head, name)


def _is_redshift(head: QTable, name: str) -> bool:
    """A bare z is a channel beside x, and it is also the name of an optical band."""
    values = column(head, name)
    is_small = np.count_nonzero(values < _HIGHEST_USUAL_REDSHIFT) >= np.count_nonzero(
        values >= _HIGHEST_USUAL_REDSHIFT
    )
    return bool(is_small) and column_unit(head, name) is None and not find_column(head, "x")
