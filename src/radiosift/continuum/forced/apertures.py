"""The pixels in which a held source is summed, if the other run summed it too."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from radiosift.continuum.forced.samples import Samples
from radiosift.core.gaussians import shape_axes
from radiosift.io.tables.outlines import Outlines

# A compact source makes a hole in the mask of the emission that it lies on, which is this deep.
_HOLE_BEAMS = 1.5
# A mask that would take more samples is from a far coarser image.
_MOST_SAMPLES = 2**24


@dataclass(frozen=True)
class Apertures:
    """Another run's mask, on the samples of this image.

    Attributes
    ----------
    ids : ndarray
        Each target's label in the `outlines`, or 0 if it is not summed in them.
    growth : ndarray
        For each target, how far this image's wider beam spreads its light, in pixels.
    offset : ndarray
        The (x, y) by which the sources lie from their places, in pixels.
    """

    outlines: Outlines
    ids: np.ndarray
    growth: np.ndarray
    offset: np.ndarray

    def of(self, target: int, samples: Samples) -> tuple[np.ndarray, np.ndarray] | None:
        """Give the first (x, y) of a box, and which of its samples are the target's.

        A sample that is near several summed sources goes to the nearest.
        """
        cube, stride, label = samples.noise.cube, samples.stride, self.ids[target]
        rim = (self.outlines.rim(label, cube) + self.offset) / stride
        rim = np.rint(rim[np.isfinite(rim).all(axis=1)]).astype(int)
        if not len(rim):
            return None
        growth = self.growth[target]
        hole = growth + _HOLE_BEAMS * shape_axes(samples.noise.beam)[0]
        margin = np.ceil(2 * hole / stride).astype(int)
        low, high = rim.min(axis=0) - margin, rim.max(axis=0) + margin + 1
        if np.prod(high - low, dtype=float) > _MOST_SAMPLES:
            return None
        y, x = np.mgrid[low[1] : high[1], low[0] : high[0]]
        places = np.stack([x, y], axis=-1) * stride - self.offset
        labels = self.outlines.labels_at(places.reshape(-1, 2), cube).reshape(x.shape)
        summed = np.isin(labels, self.outlines.summed)
        # Coarse samples may all fall beside a thin source.
        across, down = (rim - low).T
        if growth > stride.max() or not np.any(labels == label):
            labels[down, across] = np.where(summed[down, across], labels[down, across], label)
            summed[down, across] = True
        distance, nearest = ndimage.distance_transform_edt(
            ~summed, stride[::-1], return_indices=True
        )
        return low, (labels[*nearest] == label) & (distance <= np.where(labels > 0, hole, growth))
