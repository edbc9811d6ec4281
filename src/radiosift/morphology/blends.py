"""Part the light of rows that overlap, by the Gaussians that `find` fitted.

Left in, an unrelated neighbour a beam away would turn a point into a double.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.core.cube import Cube
from radiosift.core.gaussians import add_gaussians, shape_matrices
from radiosift.core.neighbours import near_pairs
from radiosift.io.tables.reading import column

_REACH_BEAMS = 2.5
# In units of the noise. Where the Gaussians are fainter, the light is left to the source.
_FAINT = 0.3


@dataclass(frozen=True)
class Blends:
    """Gaussians in the image's pixels, with peaks over their noise, and those near each row."""

    xy: np.ndarray
    peaks: np.ndarray
    ellipses: np.ndarray
    starts: np.ndarray
    near: np.ndarray
    is_own: np.ndarray

    @classmethod
    def of(cls, cube: Cube, catalogue: QTable, parts: QTable, reach: np.ndarray) -> Self | None:
        """`reach` is how many pixels each row extends from its centre."""
        if cube.beam_pix is None or not len(parts):
            return None
        sky = {"major": "major", "minor": "minor", "angle": "pa"}
        shapes = {key: np.nan_to_num(column(parts, name, u.deg)) for key, name in sky.items()}
        shapes["angle"] = np.radians(shapes["angle"])
        centres, xy = (
            np.column_stack([column(table, axis) for axis in "xy"]) for table in (catalogue, parts)
        )
        to_pixels = np.linalg.inv(cube.north_east_per_pixel(*xy.T))
        ellipses = to_pixels @ shape_matrices(shapes) @ to_pixels.mT + cube.beam_pix
        beam = np.sqrt(np.trace(cube.beam_pix) / 2)
        row, near = near_pairs(centres, np.nan_to_num(reach) + _REACH_BEAMS * beam, xy)
        return cls(
            xy,
            np.nan_to_num(np.abs(column(parts, "peak") / column(parts, "rms"))),
            ellipses,
            np.searchsorted(row, np.arange(len(catalogue) + 1)),
            near,
            column(parts, "source")[near] == column(catalogue, "id")[row],
        )

    def share(self, row: int, corner: tuple[int, int], side: int) -> np.ndarray | None:
        """The row's part of the light in a square from `corner` (x, y); None if it is alone."""
        pairs = slice(self.starts[row], self.starts[row + 1])
        near, is_own = self.near[pairs], self.is_own[pairs]
        if is_own.all():
            return None
        own, others = np.zeros((2, side, side), np.float32)
        for image, some in ((own, near[is_own]), (others, near[~is_own])):
            add_gaussians(image, self.xy[some] - corner, self.peaks[some], self.ellipses[some], 0.1)
        return (own + _FAINT) / (own + others + _FAINT)
