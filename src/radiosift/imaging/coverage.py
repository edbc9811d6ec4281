"""What the sampling of the uv plane implies: the beam, the pixel and the field."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from radiosift.core.beam import Beam
from radiosift.errors import InputError
from radiosift.imaging.gridding import SkyGrid, Transform
from radiosift.imaging.selection import SelectedVisibilities, Selection
from radiosift.imaging.visibilities import C_MS

LARGEST_SIZE = 4096
SMALLEST_SIZE = 16
BEAM_SIZE = 64

_PIXELS_PER_BEAM = 4
_BEAM_STEPS = 6
_MAIN_LOBE = 0.35
_PRIMARY_BEAMS = 1.5
_SIZE_WITHOUT_DISH = 512
_DEFAULT_SIZES = {"image": 2048, "cube": 512}
_DEFAULT_W_PLANES, _MOST_W_PLANES = 24, 500


@dataclass(frozen=True)
class Coverage:
    """The unflagged samples, in sum.

    Attributes
    ----------
    core : ndarray, shape (2, 2)
        The FWHM ellipse, in (north, east) radians, of a Gaussian as sharp as the beam's peak.
    """

    samples: int
    core: np.ndarray
    largest_w: float

    @classmethod
    def measure(cls, selection: Selection) -> Self:
        count, weight, moments, largest_w = 0, 0.0, np.zeros((2, 2)), 0.0
        for chunk, _, per_m in selection.chunks(range(selection.count)):
            count += int(np.count_nonzero(chunk.weights))
            weight += chunk.weights.sum()
            north_east = chunk.uvw_m[:, 1::-1]
            moments += north_east.T * (chunk.weights @ per_m**2) @ north_east
            highest = np.where(chunk.weights > 0, per_m, 0).max(axis=1)
            largest_w = max(largest_w, np.abs(chunk.uvw_m[:, 2] * highest).max())
        if not count:
            raise InputError(
                "every cross-correlation is flagged, or has no weight or no baseline (u = v = 0). "
                "Check the flags and the baselines, or choose another field, band or channels."
            )
        if not np.linalg.det(moments) > 1e-8 * np.trace(moments) ** 2:
            raise InputError("its baselines lie along one line, which gives no image.")
        core = np.linalg.inv(moments / weight) * 2 * np.log(2) / np.pi**2
        return cls(count, core, largest_w)

    @property
    def finest_rad(self) -> float:
        return float(np.sqrt(np.linalg.eigvalsh(self.core)[0]))

    def grid(
        self, selection: Selection, pixel_rad: float | None, size: int | None, notes: list[str]
    ) -> SkyGrid:
        pixel_rad = pixel_rad or self.finest_rad / _PIXELS_PER_BEAM
        if pixel_rad > self.finest_rad / 2:
            notes.append("The pixels are wider than half the beam, so sources may be missed.")
        if size is not None:
            if SkyGrid(size, pixel_rad).w_planes(self.largest_w) > _MOST_W_PLANES:
                raise InputError("the w term is too large over this field. Give a smaller --size.")
            return SkyGrid(size, pixel_rad)
        wanted, dish_m = _SIZE_WITHOUT_DISH * pixel_rad, selection.observation.dish_m
        if dish_m and dish_m > 0:
            wanted = _PRIMARY_BEAMS * 1.13 * C_MS / selection.first_hz / dish_m
        full = max(16 * int(np.ceil(min(wanted, 2) / pixel_rad / 16)), 64)
        size = min(full, _DEFAULT_SIZES["cube" if selection.count > 1 else "image"])
        while size > 64 and SkyGrid(size, pixel_rad).w_planes(self.largest_w) > _DEFAULT_W_PLANES:
            size -= 16
        if dish_m and size < full:
            notes.append(f"The field was cut to save time; the primary beam needs --size {full}.")
        return SkyGrid(size, pixel_rad)

    @property
    def _beam_steps(self) -> np.ndarray:
        """(north, east) radians per pixel of a grid on which the beam is about round."""
        return np.linalg.cholesky(self.core) / _BEAM_STEPS

    def weighted_beam(self, samples: SelectedVisibilities, threads: int) -> np.ndarray:
        """The middle of the dirty beam, before it is divided by the sum of the weights."""
        first, second = 2 * np.pi * self._beam_steps.T @ samples.uvw[1::-1]
        return Transform(BEAM_SIZE, first, second, threads)(samples.weights)

    def fit_beam(self, dirty_beam: np.ndarray) -> Beam | None:
        """The Gaussian that fits the main lobe; None if there is none."""
        centre = BEAM_SIZE // 2
        if not dirty_beam[centre, centre] > 0:
            return None
        response = dirty_beam / dirty_beam[centre, centre]
        # With few baselines, the main lobe joins its neighbours at a low level.
        for level in (_MAIN_LOBE, 0.5, 0.7, 0.85):
            labels, _ = ndimage.label(response > level)
            lobe = labels == labels[centre, centre]
            if lobe[1:-1, 1:-1].sum() == lobe.sum():
                break
        (j, k), values = np.array(np.nonzero(lobe)) - centre, response[lobe]
        # The weights fall to zero at the lobe's edge, so the fit varies smoothly with frequency.
        weights = np.sqrt(values - level)
        terms = np.column_stack([j * j, 2 * j * k, k * k]) * weights[:, None]
        a, b, c = np.linalg.lstsq(terms, -weights * np.log2(values) / 4)[0]
        if not (a > 0 and a * c - b * b > 1e-6 * (a + c) ** 2):
            return None
        steps = np.degrees(self._beam_steps)
        return Beam.from_matrix(steps @ np.linalg.inv([[a, b], [b, c]]) @ steps.T)
