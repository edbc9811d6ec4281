"""Moment maps in physical units, of one source or of the field."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from astropy import units as u

from radiosift.core.cube import Cube
from radiosift.core.spectral_axis import C_KMS
from radiosift.core.windows import Window
from radiosift.io.wcs.product_headers import Cards, Headers, content_cards
from radiosift.line.measure.moments import LEAST_PIXEL_SNR
from radiosift.products.brightness import JY_PER_BEAM, product_unit
from radiosift.products.canvas import Canvas
from radiosift.products.findings import LineFindings
from radiosift.products.images import Image
from radiosift.products.line.catalogue import KMS
from radiosift.products.line.cutouts import SourceCutout

BLANKS = (0, np.nan, np.nan)
"""What each moment is outside the masks."""


@dataclass(frozen=True)
class Scale:
    """The spectral coordinate of maps.

    Attributes
    ----------
    position, width : ndarray, shape (channel,)
        Moment 1 is in the unit of the first; moments 0 and 2 use the second.
    units, notes : tuple
        For each moment.
    """

    position: np.ndarray
    width: np.ndarray
    units: tuple[u.UnitBase | str | None, ...]
    notes: tuple[list[str], ...] = ([], [], [])

    @classmethod
    def physical(cls, cube: Cube) -> Self:
        """The catalogue's conventions: optical velocities and rest-frame widths."""
        axis, unit = cube.spectral, product_unit(cube)
        if not axis.known:
            channels, note = np.arange(float(cube.shape[0])), ["In channels: the axis is unknown."]
            return cls(channels, np.ones(len(channels)), (unit, None, None), (note,) * 3)
        intensity = ["Sum over the mask, times the rest-frame channel width in km/s."]
        if unit is None:
            intensity.append("The pixel unit is unknown. Set BUNIT in the cube's header.")
        elif unit == JY_PER_BEAM and cube.beam is None:
            intensity.append("There is no beam, so a sum gives no flux. Supply one with --beam.")
        if axis.redshift is not None:
            position, position_unit = C_KMS * axis.redshift, KMS
            mean = f"Mean optical velocity. {axis.frame and f'The frame is {axis.frame}.'}"
        else:
            position, position_unit = axis.frequency_at(np.arange(cube.shape[0])), u.Hz
            mean = (
                "Mean frequency. There is no rest frequency, so there are no velocities. "
                "Supply one with --rest-frequency."
            )
        blank = f"Blank where moment 0 is under {LEAST_PIXEL_SNR:g} sigma."
        return cls(
            position,
            axis.width_kms,
            (None if unit is None else unit * KMS, position_unit, KMS),
            (intensity, [mean.strip(), blank], ["Rest-frame velocity dispersion.", blank]),
        )

    def position_at(self, channel: np.ndarray) -> np.ndarray:
        return np.interp(channel, np.arange(len(self.position)), self.position)

    def maps(self, cutout: SourceCutout) -> np.ndarray:
        """Moments 0 to 2 in the source's box; shape (3, y, x)."""
        found, width = cutout.moments, self.width[cutout.source.window[0]]
        intensity = np.tensordot(width.astype(np.float32), cutout.masked, 1)
        maps = [intensity, self.position_at(found.centre), found.spread * width.mean()]
        return np.array(maps, np.float32)


class FieldMaps:
    """Moments 0 to 2 of all sources.

    Where two lie on one line of sight, their mean velocity is that of neither, so moments 1 and 2
    are those of the one that is brighter there.
    """

    def __init__(
        self, scale: Scale, shape: tuple[int, int, int], folder: Path | None = None
    ) -> None:
        """Large maps are kept on disk, in `folder`, if one is given."""
        self._scale = scale
        *self.maps, self._brightest = (
            Canvas(shape[1:], np.float32, fill, folder) for fill in (*BLANKS, 0)
        )

    def add(self, cutout: SourceCutout) -> None:
        box, (total, *others) = cutout.extent[1:], self._scale.maps(cutout)
        self.maps[0][box] += total
        wins = ~np.isnan(others[0]) & (abs(total) > self._brightest[box])
        for canvas, new in zip(
            [self._brightest, *self.maps[1:]], [abs(total), *others], strict=True
        ):
            canvas[box] = np.where(wins, new, canvas[box])


class MomentImages:
    """Moments 0 to 2 with their headers."""

    def __init__(self, cube: Cube, scale: Scale | None = None) -> None:
        self.scale, self.headers = scale or Scale.physical(cube), Headers(cube)

    def of_field(self, field: FieldMaps) -> list[Image]:
        return list(zip(map(Canvas.whole, field.maps), self.cards(), strict=True))

    def of_source(self, cutout: SourceCutout) -> list[Image]:
        """The pixels are those of the cutout's window, and the cards those of the whole source."""
        maps = map(cutout.padded, self.scale.maps(cutout), BLANKS)
        return list(zip(maps, self.cards(cutout.whole, cutout.name), strict=True))

    def cards(self, window: Window | None = None, name: str | None = None) -> list[Cards]:
        return [
            self.headers.sky(window) | content_cards(unit, name, notes)
            for unit, notes in zip(self.scale.units, self.scale.notes, strict=True)
        ]


class MomentWriter:
    """mom0.fits, mom1.fits and mom2.fits."""

    sky_margin = 0

    def __init__(
        self, findings: LineFindings, folder: Path, scale: Scale | None = None, prefix: str = ""
    ) -> None:
        self._folder, self._prefix = folder, prefix
        self._images = MomentImages(findings.cube, scale)
        self._field = FieldMaps(self._images.scale, findings.cube.shape, folder)

    def add(self, cutout: SourceCutout) -> None:
        self._field.add(cutout)

    def finish(self) -> None:
        for order, cards in enumerate(self._images.cards()):
            self._field.maps[order].write(self._folder / f"{self._prefix}mom{order}.fits", cards)
