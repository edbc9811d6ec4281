"""Sums over each label of a mask, gathered a strip of the image at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.continuum.measure.footprints import Apparent, read_image
from radiosift.continuum.noise.maps import ImageNoise
from radiosift.continuum.records import COMPONENT, EXTENDED_BEAMS, UNKNOWN_ANGLE
from radiosift.core.beam import gaussian_area
from radiosift.core.gaussians import add_gaussians, determinants, shape_axes
from radiosift.core.labels import Labels
from radiosift.core.quality import LIMIT_SIGMA, Quality
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.core.windows import divided
from radiosift.models.continuum_layout import Kind

_STRIP_PIXELS = 2**20
# Gaussians are drawn down to this share of their peaks.
_FLOOR = 1e-3


@dataclass(frozen=True, kw_only=True)
class LabelSums:
    """Arrays have one value for each label. Fluxes are in the unit of `integrated_flux`.

    Attributes
    ----------
    plain, model : ndarray
        The sum of the image's own values, and of the light of some Gaussians.
    light, variance, area : ndarray, shape (6, label)
        Sums of the image less its background, of its noise's variance, and of ones, each times 1,
        dx, dy, dx^2, dx dy and dy^2. Those are counted from the `middle` of the bounding box.
    extremes : ndarray, shape (2, label)
        The greatest value of `light`, and the greatest with its sign changed.
    """

    beam: np.ndarray
    middle: np.ndarray
    plain: np.ndarray
    model: np.ndarray
    light: np.ndarray
    variance: np.ndarray
    area: np.ndarray
    extremes: np.ndarray
    rms: np.ndarray
    flags: np.ndarray

    @classmethod
    def gather(cls, labels: Labels, gaussians: np.ndarray, noise: ImageNoise) -> Self:
        count, (_, rows, columns) = len(labels.ids), labels.shape
        middle, shown = labels.bounds.mean(axis=0)[:, :2], Apparent.of(gaussians, noise.beam)
        reach, x = shown.reach(-np.log(_FLOOR)), slice(0, columns)
        moments, sums = np.zeros((3, 6, count)), np.zeros((3, count))
        extremes = np.full((2, count), np.nan)
        for y in divided(slice(0, rows), min(-(-rows * columns // _STRIP_PIXELS), rows)):
            (strip,) = labels.read((slice(0, 1), y, x))
            down, across = inside = np.nonzero(strip)
            if not len(down):
                continue
            row, image = np.searchsorted(labels.ids, strip[inside]), np.zeros(strip.shape, "f4")
            near = shown.part(shown.meeting(reach, y, x), (0, y.start))
            add_gaussians(image, *near, _FLOOR * np.abs(near.peaks) + 1e-30)
            data = read_image(noise.cube, y, x)[inside].astype(float)
            present = np.isfinite(data)
            light = np.where(present, data - np.nan_to_num(noise.background(y, x)[inside]), np.nan)
            np.fmax.at(extremes[0], row, light)
            np.fmax.at(extremes[1], row, -light)
            sums += [
                np.bincount(row, np.where(present, each, 0), count)
                for each in (data, image[inside], 1)
            ]
            dx, dy = across - middle[row, 0], down + y.start - middle[row, 1]
            variance = present * noise.rms(y, x)[inside].astype(float) ** 2
            weights = np.nan_to_num(light), variance, np.ones(len(row))
            for number, power in enumerate((1, dx, dy, dx * dx, dx * dy, dy * dy)):
                moments[:, number] += [np.bincount(row, each * power, count) for each in weights]
        at_edge = (labels.bounds[0, :, :2] == 0) | (
            labels.bounds[1, :, :2] == [columns - 1, rows - 1]
        )
        flags = at_edge.any(axis=1) * Quality.SKY_EDGE
        flags |= (sums[2] < moments[2, 0]) * Quality.TOUCHES_BLANK
        known = np.where(sums[2] > 0, 1, np.nan)
        return cls(
            beam=noise.beam,
            middle=middle,
            plain=known * sums[0] / gaussian_area(noise.beam),
            model=sums[1] / gaussian_area(noise.beam),
            light=known * moments[0],
            variance=known * moments[1],
            area=moments[2],
            extremes=extremes,
            rms=np.sqrt(moments[1, 0] / (known * sums[2])),
            flags=flags,
        )

    @property
    def flux(self) -> np.ndarray:
        return np.asarray(self.light[0] / gaussian_area(self.beam))

    @property
    def error(self) -> np.ndarray:
        return np.sqrt(self.variance[0] * self._correlated) / gaussian_area(self.beam)

    @property
    def _correlated(self) -> np.ndarray:
        """How many of a label's pixels share their noise, which is correlated as the beam is.

        That is all of a small label, and a beam's area of a large one.
        """
        return np.asarray(1 / (1 / gaussian_area(self.beam) + 1 / self.area[0]))

    def as_components(self) -> np.ndarray:
        """Give a COMPONENT for each label. One lost in the noise is a point at its middle."""
        rows = np.zeros(len(self.flux), COMPONENT)
        with np.errstate(divide="ignore", invalid="ignore"):
            snr = self.flux / self.error
            seen = ~(np.abs(snr) < LIMIT_SIGMA) & (np.abs(self.flux) > 0)
            _, x, y, xx, xy, yy = np.where(
                seen, self.light / self.light[0], self.area / self.area[0]
            )
            v, vx, vy, vxx, _, vyy = self.variance * self._correlated / self.light[0] ** 2
        rows["x"], rows["y"] = np.add(self.middle.T, [x, y])
        rows["x_err"] = np.sqrt(np.abs(vxx - 2 * x * vx + x * x * v))
        rows["y_err"] = np.sqrt(np.abs(vyy - 2 * y * vy + y * y * v))
        spread = np.array([[xx - x * x, xy - x * y], [xy - x * y, yy - y * y]]).transpose(2, 0, 1)
        shapes = seen[:, None, None] * (FWHM_PER_SIGMA**2 * spread - self.beam)
        rows["major"], rows["minor"], rows["angle"] = shape_axes(shapes)
        # A width is about as uncertain as a FWHM's worth of the centroid's error.
        width_err = FWHM_PER_SIGMA * np.hypot(rows["x_err"], rows["y_err"]) / np.sqrt(2)
        rows["major_err"] = rows["minor_err"] = width_err
        gap = np.maximum(rows["major"] - rows["minor"], 1e-9)
        rows["angle_err"] = np.minimum(width_err / gap, UNKNOWN_ANGLE)
        for name in ("x", "y", "major", "minor", "angle"):
            rows[f"{name}_err"][~seen] = np.nan
        negative = seen & (self.flux < 0)
        rows["integrated_flux"], rows["integrated_flux_err"] = self.flux, self.error
        rows["peak"] = np.where(negative, -self.extremes[1], self.extremes[0])
        rows["rms"], rows["snr"] = self.rms, np.where(negative, -snr, snr)
        rows["fitted_flux"] = rows["probability"] = np.nan
        is_long = rows["major"] > EXTENDED_BEAMS * determinants(self.beam) ** 0.25
        rows["kind"] = np.where(is_long, Kind.EXTENDED, Kind.COMPACT)
        flags = self.flags | Quality.FROM_PIXELS | (np.abs(snr) < LIMIT_SIGMA) * Quality.UPPER_LIMIT
        rows["flags"] = flags | ~(rows["major"] > 2 * width_err) * Quality.UNRESOLVED
        rows["source"], rows["patch"] = np.arange(len(rows)), -1
        return rows
