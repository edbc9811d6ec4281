"""Where a source's counterpart may lie: at its centre, along its axis, or at its core."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.core.gaussians import determinants, squared_distance
from radiosift.core.neighbours import ranges
from radiosift.core.quality import Quality
from radiosift.core.spectral_axis import C_KMS
from radiosift.survey.fields import numbers, position_errors_arcsec
from radiosift.survey.frames import KMS, lon_lat
from radiosift.survey.sphere import ellipses, offsets_arcsec, unit_vectors

POINT, RESOLVED, MULTIPLE = KINDS = range(3)
SITES = ("centre", "axis", "outskirts", "core")
USUAL_SITES = np.array([[0.9, 0.07, 0.03, 0.0], [0.5, 0.4, 0.1, 0.0], [0.1, 0.5, 0.28, 0.12]])
"""For each kind of source, the shares of counterparts at each site, before a table is seen."""

# The sigma of each site along the axis and across it, as shares of the length and the width.
# They are fitted to the hosts of the training split of RadioGalaxyNET's EMU galaxies.
_SPREADS = np.array([[0.02, 0.02], [0.135, 0.06], [0.23, 0.4]])
# Errors are now and then far greater than they are said to be.
_ERROR_FACTORS = np.array([1.0, 1.3, 2.5])
_CORE_SPREAD, _CORE_REACH = 0.12, 0.15
_SEARCHED_SIGMA = 3.5
# A galaxy's optical velocity is this share of its line's width from the middle of the line.
_LINE_SPREAD = 0.08
_WIDE_LINE_SHARE, _WIDE_LINE_FACTOR = 0.1, 3.0


@dataclass(frozen=True, kw_only=True)
class Sources:
    """A catalogue's rows in ICRS. Angles are in arcsec, and pairs are (north, east).

    Attributes
    ----------
    line_kms, line_error_kms : ndarray
        c ln(1 + z), or NaN, and how far from it a counterpart's may be.
    core_source, core_offsets, core_sigma, core_weight : ndarray
        The Gaussians that may be cores, in the order of their sources. Each source's weights have
        a sum of up to one.
    """

    places: np.ndarray
    errors: np.ndarray
    major: np.ndarray
    minor: np.ndarray
    angle_rad: np.ndarray
    beam: np.ndarray
    kind: np.ndarray
    probability: np.ndarray
    line_kms: np.ndarray
    line_error_kms: np.ndarray
    core_source: np.ndarray
    core_offsets: np.ndarray
    core_sigma: np.ndarray
    core_weight: np.ndarray

    @classmethod
    def of(cls, table: QTable, components: QTable | None, beam: np.ndarray) -> Self:
        places, errors = unit_vectors(*lon_lat(table)), position_errors_arcsec(table)
        # With no beam, a source is at least some times wider than the error of its position.
        beam = np.where(np.isnan(beam), 10 * np.median(errors) if errors.any() else 1, beam)
        major, minor = (numbers(table, name, u.arcsec, 0) for name in ("major", "minor"))
        angle = numbers(table, "pa", u.rad, 0)
        kind = np.where(np.asarray(table["flags"]) & Quality.UNRESOLVED, POINT, RESOLVED)
        kind[numbers(table, "components", blank=1) > 1] = MULTIPLE
        source, sizes, offsets = np.zeros(0, int), np.zeros(0), np.zeros((0, 2))
        core_errors = np.zeros(0)
        if components is not None:
            ids = np.asarray(table["id"])
            parts = components[np.isin(components["source"], ids[kind == MULTIPLE])]
            by_id = np.argsort(ids)
            source = by_id[np.searchsorted(ids[by_id], parts["source"])]
            parts, source = parts[np.argsort(source, kind="stable")], np.sort(source)
            offsets = offsets_arcsec(places[source], unit_vectors(*lon_lat(parts)))
            sizes = numbers(parts, "major", u.arcsec, 0)
            core_errors = np.hypot(*position_errors_arcsec(parts).T) / np.sqrt(2)
        # A core is compact, and lies nearer to the middle than the lobes do.
        distance = np.hypot(*offsets.T) / np.hypot(_CORE_REACH * major[source], beam[source] / 4)
        weight = 1 / (1 + distance**2 / 2) ** 2 / (1 + (sizes / beam[source]) ** 2)
        weight /= np.maximum(np.bincount(source, weight), 1)[source]
        stretch = 1 + numbers(table, "redshift")
        width = _LINE_SPREAD * numbers(table, "w20", KMS, 0)
        return cls(
            places=places,
            errors=errors,
            major=major,
            minor=minor,
            angle_rad=angle,
            beam=beam,
            kind=kind,
            probability=numbers(table, "probability", blank=1),
            line_kms=C_KMS * np.log(stretch),
            line_error_kms=np.hypot(
                C_KMS * numbers(table, "redshift_err", blank=0) / stretch, width
            ),
            core_source=source,
            core_offsets=offsets,
            core_sigma=np.hypot(core_errors, _CORE_SPREAD * np.hypot(sizes, beam[source] / 2)),
            core_weight=weight,
        )

    @cached_property
    def _sizes(self) -> np.ndarray:
        """Each source's length and width. A narrow one may still be bent."""
        return np.column_stack([self.major, np.hypot(self.minor, self.major / 4)])

    def reach(self, other_error: float) -> np.ndarray:
        """Give how far to look around each source, if counterparts have this error of their own."""
        error = _ERROR_FACTORS[-1] * np.hypot(self.errors.max(axis=1), other_error)
        reach = _SEARCHED_SIGMA * np.hypot(error, np.max(_SPREADS[-1] * self._sizes, axis=1))
        ends = np.hypot(*self.core_offsets.T) + _SEARCHED_SIGMA * self.core_sigma
        np.maximum.at(reach, self.core_source, ends)
        return reach

    def site_densities(
        self, source: np.ndarray, offsets: np.ndarray, other_variances: np.ndarray
    ) -> np.ndarray:
        """Give each site's chance in a square arcsec at these offsets, shape (pair, site)."""
        errors = (self.errors[source] ** 2 + other_variances)[:, None] * np.eye(2)
        (length, width), angle = self._sizes[source].T, self.angle_rad[source]
        densities = np.zeros((len(source), len(SITES)))
        for site, ((along, across), factor) in enumerate(
            zip(_SPREADS, _ERROR_FACTORS, strict=True)
        ):
            covariance = factor**2 * errors + ellipses(along * length, across * width, angle)
            densities[:, site] = _gaussian(offsets, covariance)
        pair, core = ranges(*np.searchsorted(self.core_source, [source, source + 1]))
        covariance = (self.core_sigma[core, None] ** 2 + other_variances[pair])[:, None] * np.eye(2)
        at_cores = _gaussian(offsets[pair] - self.core_offsets[core], covariance)
        weight = self.core_weight[core]
        # What no Gaussian is likely enough to take goes to the axis.
        rest = 1 - np.bincount(pair, weight, len(source))
        densities[:, -1] = (
            np.bincount(pair, weight * at_cores, len(source)) + rest * densities[:, 1]
        )
        return densities

    def line_densities(
        self, source: np.ndarray, lines_kms: np.ndarray, other_variances: np.ndarray
    ) -> np.ndarray:
        """Give the chance in 1 km/s that a counterpart has these velocities."""
        sigma = np.sqrt(self.line_error_kms[source] ** 2 + other_variances)
        apart = lines_kms - self.line_kms[source]
        narrow, wide = (
            np.exp(-((apart / each) ** 2) / 2) / (np.sqrt(2 * np.pi) * each)
            for each in (sigma, _WIDE_LINE_FACTOR * sigma)
        )
        return (1 - _WIDE_LINE_SHARE) * narrow + _WIDE_LINE_SHARE * wide


def _gaussian(offsets: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    peak = 1 / (2 * np.pi * np.sqrt(determinants(covariances)))
    return peak * np.exp(-squared_distance(offsets, covariances) / 2)
