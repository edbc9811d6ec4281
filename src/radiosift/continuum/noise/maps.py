"""The background and noise of an image, at any of its pixels."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from radiosift.core.cube import Cube


@dataclass(frozen=True, kw_only=True)
class ImageNoise:
    """Smooth maps, in the unit of `cube`, whose pixel i is centred on the image's i * `step`.

    Attributes
    ----------
    cube : Cube
        One channel: the image as measured, so divided by any primary beam.
    channels : Cube
        The same before its channels were averaged, for spectral indices.
    step : ndarray
        As (x, y).
    rms_map, background_map : ndarray
        Filled in over blank areas, so that they can be interpolated up to an edge.
    beam : ndarray, shape (2, 2)
        The beam's FWHM ellipse in the image's pixels; an estimate if the cube has none.
    """

    cube: Cube
    channels: Cube
    step: np.ndarray
    rms_map: np.ndarray
    background_map: np.ndarray
    beam: np.ndarray

    def rms(self, y: slice, x: slice) -> np.ndarray:
        return enlarge(self.rms_map, y, x, self.step)

    def background(self, y: slice, x: slice) -> np.ndarray:
        return enlarge(self.background_map, y, x, self.step)

    def at(self, xy: np.ndarray) -> np.ndarray:
        """Give the rms and the background at pixels of shape (n, 2), as shape (2, n)."""
        cells = np.nan_to_num(xy) / self.step
        return np.array([interpolate(each, cells) for each in (self.rms_map, self.background_map)])


def interpolate(image: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Interpolate linearly at pixels of shape (..., 2). The edge's values go on beyond it."""
    if not xy.size:
        return np.zeros(xy.shape[:-1], image.dtype)
    return ndimage.map_coordinates(image, xy.T[::-1], order=1, mode="nearest").T


def enlarge(coarse: np.ndarray, y: slice, x: slice, step: np.ndarray) -> np.ndarray:
    """Interpolate a map, whose pixel i lies at i * `step`, linearly at the pixels `y`, `x`.

    One axis at a time, this is four times as fast as `ndimage.affine_transform`.
    """
    (top, bottom, down), (left, right, across) = (
        _neighbours(part, each, size)
        for part, each, size in zip((y, x), step[::-1], coarse.shape, strict=True)
    )
    first = top[0]
    rows = coarse[first : bottom[-1] + 1]
    rows = rows[:, left] * (1 - across) + rows[:, right] * across
    fine = np.diff(rows, axis=0, append=rows[-1:])[top - first]
    fine *= down[:, None]
    fine += rows[top - first]
    return fine


def _neighbours(part: slice, step: float, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    places = np.clip(np.arange(part.start, part.stop) / step, 0, size - 1)
    before = places.astype(int)
    return before, np.minimum(before + 1, size - 1), (places - before).astype(np.float32)
