"""A whole image as a grey picture of bounded size."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from radiosift.continuum.measure.footprints import read_image
from radiosift.core.cube import Cube
from radiosift.core.statistics import RMS_PER_MEDIAN
from radiosift.io.data_urls import data_url

_LONGEST_SIDE = 3072
_MOST_LOSSLESS_PIXELS = 2**20
_STRIP_PIXELS = 2**22
_SAMPLES = 2**16
# Black is kept for blank pixels.
_DARKEST = 14
_LOWEST_SIGMA, _LINEAR_SIGMA = -3.0, 3.0


class GreyPicture(NamedTuple):
    """Each of `pixels` is the mean of a square of the image, `stride` pixels wide."""

    pixels: np.ndarray
    stride: int

    @classmethod
    def of(cls, cube: Cube) -> "GreyPicture":
        _, rows, columns = cube.shape
        stride = min(-(-max(rows, columns) // _LONGEST_SIDE), rows, columns)
        pixels = np.empty((rows // stride, columns // stride), np.float32)
        height, x = max(_STRIP_PIXELS // (columns * stride), 1), slice(0, pixels.shape[1] * stride)
        for top in range(0, len(pixels), height):
            part = pixels[top : top + height]
            data = read_image(cube, slice(top * stride, (top + len(part)) * stride), x)
            data = data.reshape(len(part), stride, -1).sum(axis=1) if stride > 1 else data
            part[:] = sum(data[:, start::stride] for start in range(stride)) / stride**2
        return cls(pixels, stride)

    def data_url(self) -> str:
        """Linear in the noise and logarithmic above it, so that both show."""
        step = max(int(np.sqrt(self.pixels.size / _SAMPLES)), 1)
        sample = self.pixels[::step, ::step]
        sample = sample[np.isfinite(sample)] if np.isfinite(sample).any() else np.zeros(1)
        middle = np.median(sample)
        sigma = RMS_PER_MEDIAN * np.median(np.abs(sample - middle)) or sample.std() or 1.0
        highest = np.clip((np.quantile(sample, 0.999) - middle) / sigma, 15, 1000)
        low, high = np.arcsinh(np.array([_LOWEST_SIGMA, highest]) / _LINEAR_SIGMA).tolist()
        codes = (self.pixels - np.float32(middle)) / np.float32(sigma * _LINEAR_SIGMA)
        np.clip(np.arcsinh(codes, out=codes), low, high, out=codes)
        codes -= low
        codes *= (255 - _DARKEST) / (high - low)
        codes += _DARKEST
        grey = Image.fromarray(np.fmax(codes, 0, out=codes).astype(np.uint8))
        return data_url(grey, "png" if codes.size <= _MOST_LOSSLESS_PIXELS else "jpeg")
