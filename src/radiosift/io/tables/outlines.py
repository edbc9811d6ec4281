"""The mask of another run, as any image of the same sky sees it."""

from dataclasses import dataclass, replace

import numpy as np
from astropy.wcs import WCS
from astropy.wcs.utils import pixel_to_pixel

from radiosift.core.beam import Beam
from radiosift.core.cube import Cube
from radiosift.core.gaussians import shape_axes
from radiosift.core.labels import Labels


@dataclass(frozen=True)
class Outlines:
    """The `labels` of an image's sources, of which those in `summed` were measured from pixels.

    Without a `sky`, the image is taken to have the same pixels as any other.
    """

    labels: Labels
    summed: np.ndarray
    sky: WCS | None
    beam: Beam | None

    def rim(self, label: int, cube: Cube) -> np.ndarray:
        """Give the ends of a label's runs as (x, y) in the pixels of `cube`."""
        runs = self.labels.runs_in(int(np.searchsorted(self.labels.ids, label)))
        x, y = np.append(runs["x"], runs["x"] + runs["length"] - 1), np.tile(runs["y"], 2)
        if self.sky is not None and cube.has_sky:
            x, y = pixel_to_pixel(self.sky, cube.sky, x, y)
        return np.column_stack([x, y])

    def labels_at(self, xy: np.ndarray, cube: Cube) -> np.ndarray:
        """Give the label at each of some (x, y) in the pixels of `cube`, or 0."""
        if self.sky is not None and cube.has_sky:
            xy = np.column_stack(pixel_to_pixel(cube.sky, self.sky, *xy.T))
        inside = np.all((xy > -0.5) & (xy < np.array(self.labels.shape[:0:-1]) - 0.5), axis=1)
        rows = self.labels.rows_at(np.column_stack([xy, np.zeros(len(xy))]))
        return np.append(self.labels.ids, 0)[np.where(inside, rows, -1)]

    def blur_pix(self, cube: Cube, xy: np.ndarray) -> np.ndarray:
        """Give the FWHM of what turns the mask's beam into that of `cube` at some places."""
        own = replace(cube, beam=self.beam).beam_pix if self.beam and cube.beam else None
        if own is None:
            return np.zeros(len(xy))
        return np.asarray(shape_axes(cube.beam_pix_at(*xy.T) - own)[0])
