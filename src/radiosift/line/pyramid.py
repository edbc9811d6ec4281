"""The smoothing scales of the search: a spatial pyramid, and boxcars along the spectrum."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from radiosift.core.sampling import Sampler, gaussian

# Per level, in grid pixels: the Gaussian kernel's FWHM, and the spacing of its samples.
KERNEL_FWHM = np.array([0.0, 2.5, 5.5, 11.0])
SPACING = np.array([1.0, 1.5, 3.0, 6.0])
# Per boxcar, in grid channels: its width, and the spacing of its samples.
WIDTHS = np.array([1, 2, 4, 8, 16, 32, 64, 128])
STRIDES = np.array([1, 1, 2, 2, 4, 8, 16, 32])

Sky = tuple[slice, slice]
"""Rows and columns of the grid."""

_CHUNK_VOXELS = 2**19


@dataclass(frozen=True)
class Level:
    """Sample (i, j) lies at grid pixel (y0 + i, x0 + j) * spacing, wherever the block starts."""

    data: np.ndarray
    y0: int
    x0: int

    def around(self, sky: Sky, margin: float, spacing: float) -> "Level":
        """A view of the samples that cover `sky` and a margin, both in grid pixels."""
        y, x = (
            slice(
                min(max(int((part.start - margin) // spacing) - origin, 0), size - 1),
                max(int((part.stop + margin) // spacing) + 1 - origin, 1),
            )
            for part, origin, size in zip(sky, (self.y0, self.x0), self.data.shape[1:], strict=True)
        )
        return Level(self.data[:, y, x], self.y0 + y.start, self.x0 + x.start)


def levels(block: np.ndarray, y0: int = 0, x0: int = 0) -> Iterator[Level]:
    """The pyramid of a (channel, y, x) block whose corner is grid pixel (y0, x0)."""
    level = Level(block, y0, x0)
    yield level
    for number in range(1, len(SPACING)):
        ratio = SPACING[number] / SPACING[number - 1]
        extra_fwhm = np.sqrt(KERNEL_FWHM[number] ** 2 - KERNEL_FWHM[number - 1] ** 2)
        kernel = gaussian(extra_fwhm / SPACING[number - 1])
        starts, samplers, spans = [], [], []
        for origin, size in zip((level.y0, level.x0), level.data.shape[1:], strict=True):
            first = int(np.ceil(origin / ratio))
            positions = np.arange(first, max(int((origin + size - 1) / ratio), first) + 1) * ratio
            starts.append(first)
            samplers.append(Sampler(positions - origin, kernel, slice(0, size)))
            spans.append(samplers[-1].span)
        rows, columns = samplers
        data = np.empty((len(block), rows.size, columns.size), np.float32)
        chunk = max(_CHUNK_VOXELS // level.data[0].size, 1)
        for z in range(0, len(block), chunk):
            finer = level.data[z : z + chunk, spans[0], spans[1]]
            columns.apply(rows.apply(finer, 1), 2, data[z : z + chunk])
        level = Level(data, *starts)
        yield level


def boxcars(data: np.ndarray) -> Iterator[np.ndarray]:
    """Sums along axis 0 for each of WIDTHS that fits. Sum i starts at channel i * stride."""
    yield data
    for number in range(1, len(WIDTHS)):
        gap, skip = (
            WIDTHS[number - 1] // STRIDES[number - 1],
            STRIDES[number] // STRIDES[number - 1],
        )
        if len(data) <= gap:
            return
        data = data[:-gap:skip] + data[gap::skip]
        yield data
