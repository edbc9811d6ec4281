"""The pixels around each row of a line catalogue, read from the cube on demand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from astropy.table import QTable

from radiosift.core.cube import Cube
from radiosift.io.formats.cutout_files import Cutout
from radiosift.io.tables.reading import column

BOUNDS = tuple(f"{axis}_{end}" for axis in "zyx" for end in ("min", "max"))
PROFILE_FEATURES = 12

_MOST_PIXELS, _MOST_CHANNELS = 128, 192
_MARGIN_BEAMS, _UNKNOWN_BEAM_PIX, _LEAST_MARGIN_CHANNELS = 4, 4.0, 16
_VOXELS_PER_READ = 2**22
_CONTINUUM_SIGMA = 2.5


@dataclass(frozen=True, kw_only=True)
class Cubelet:
    """A source and its surroundings, binned if they are large.

    Attributes
    ----------
    data : ndarray, shape (channel, y, x)
        Square on the sky, and NaN where the cube has nothing.
    box : (channels, rows, columns) slices
        The source's bounding box in `data`.
    channels : ndarray
        The cube's fractional channel for each one here.
    step : int
        The cube's pixels per pixel here.
    """

    data: np.ndarray
    box: tuple[slice, slice, slice]
    channels: np.ndarray
    step: int

    @cached_property
    def _filled(self) -> np.ndarray:
        return np.where(np.isnan(self.data), 0, self.data)

    @cached_property
    def moment_0(self) -> np.ndarray:
        """The unmasked sum over the source's channels, less any significant continuum."""
        line, rest = self._filled[self.box[0]], np.delete(self._filled, self.box[0], axis=0)
        total = line.sum(axis=0)
        if len(rest) >= _LEAST_MARGIN_CHANNELS:
            # Continuum is on both sides of the line, as a neighbour's line seldom is.
            middle = np.clip(self.box[0].start, len(rest) // 4, 3 * len(rest) // 4)
            before, after = rest[:middle].mean(axis=0), rest[middle:].mean(axis=0)
            weaker = np.minimum(np.abs(before), np.abs(after)) * (before * after > 0)
            scatter = max(1.48 * np.median(np.abs([before, after])), 1e-30)
            share = (weaker / scatter - _CONTINUUM_SIGMA).clip(0, 1)
            total -= len(line) * share * rest.mean(axis=0)
        return np.where(np.isnan(self.data[self.box[0]]).all(axis=0), np.nan, total)

    @cached_property
    def spectrum(self) -> np.ndarray:
        """Summed over the bounding box, in the cube's full-resolution pixels."""
        return self._filled[:, self.box[1], self.box[2]].sum(axis=(1, 2)) * self.step**2

    def profile_features(self) -> np.ndarray:
        """The shapes of the spectrum and of the rotation, whichever way the axes run."""
        inside = self._filled[self.box]
        weight = inside.sum(axis=0).clip(0)
        spectrum = np.tensordot(self._filled[:, self.box[1], self.box[2]], weight, 2)
        line, rest = spectrum[self.box[0]], np.delete(spectrum, self.box[0])
        if not line.sum() > 0:
            return np.full(PROFILE_FEATURES, np.nan)
        edges = np.linspace(0, len(line), 9)
        shares = np.diff(np.interp(edges, np.arange(len(line) + 1), np.r_[0, line.cumsum()]))
        shares /= np.abs(shares).sum()
        halves = [part.sum(axis=0) for part in np.array_split(inside, 2)]
        turning = ((halves[0] - halves[1]) * weight).ravel()
        places = np.indices(weight.shape).reshape(2, -1).T / weight.shape - 0.5
        power = (weight**2).sum() + 1e-30
        return np.r_[
            (shares + shares[::-1])[:4],
            np.abs(shares - shares[::-1])[:4].reshape(2, 2).sum(axis=1),
            np.log(line.max() / line.mean()),
            np.log(np.abs(np.diff(line, prepend=0)).max() / line.max()),
            np.arcsinh(np.array([rest.mean(), rest.std()]) / line.mean()) if len(rest) else [0, 0],
            np.arcsinh(abs(turning.sum()) / power),
            np.arcsinh(10 * np.linalg.norm((turning - turning.mean()) @ places) / power),
        ]


class Cubelets:
    """Any number of threads may read."""

    def __init__(self, cube: Cube, catalogue: QTable) -> None:
        self.cube = cube
        bounds = np.column_stack([column(catalogue, name) for name in BOUNDS])
        # A row of `find --at` that lies outside the cube has no box.
        bounds = np.nan_to_num(bounds).astype(int).reshape(-1, 3, 2)
        self._bounds = bounds.clip(0, np.array(cube.shape)[:, None] - 1)
        self._signs = np.where(column(catalogue, "peak") < 0, -1, 1).astype(np.float32)
        beam = _UNKNOWN_BEAM_PIX if cube.beam_pix is None else np.linalg.det(cube.beam_pix) ** 0.25
        self.flux_scales = cube.flux_scale(*self._bounds.mean(axis=2).T[:0:-1])
        """For each row; see `Cube.flux_scale`."""
        self._margin = round(_MARGIN_BEAMS * beam)

    def read(self, row: int) -> Cubelet:
        (z0, z1), *sky = self._bounds[row].tolist()
        half = max(high - low for low, high in sky) // 2 + self._margin + 1
        level = (2 * half // _MOST_PIXELS).bit_length()
        half = (half >> level) + 1
        starts = [((low + high) // 2 >> level) - half for low, high in sky]
        margin = max(z1 - z0 + 1, _LEAST_MARGIN_CHANNELS)
        first, last = max(z0 - margin, 0), min(z1 + margin + 1, self.cube.shape[0])
        binning = -(-(last - first) // _MOST_CHANNELS)
        bins = np.arange(first, last, binning)
        data = np.full((len(bins), 2 * half + 1, 2 * half + 1), np.nan, np.float32)
        y, x = (
            slice(max(start, 0), min(start + 2 * half + 1, size))
            for start, size in zip(starts, self.cube.level_shape(level)[1:], strict=True)
        )
        here = data[:, y.start - starts[0] : y.stop - starts[0]]
        here = here[:, :, x.start - starts[1] : x.stop - starts[1]]
        at_once = max(_VOXELS_PER_READ // (binning * data[0].size * 4**level), 1)
        for at in range(0, len(bins), at_once):
            z = slice(bins[at], min(bins[at] + at_once * binning, last))
            part = self.cube.read((z, y, x), level)
            part[np.isinf(part)] = np.nan
            here[at : at + at_once] = _binned(part, binning)
        rows, columns = (
            slice((low >> level) - start, (high >> level) - start + 1)
            for (low, high), start in zip(sky, starts, strict=True)
        )
        return Cubelet(
            data=data,
            box=(slice((z0 - first) // binning, (z1 - first) // binning + 1), rows, columns),
            channels=(bins + np.minimum(bins + binning, last) - 1) / 2,
            step=2**level,
        )

    def as_emission(self, row: int) -> Cubelet:
        """With the sign of absorption turned, so that its shape can be described."""
        cubelet = self.read(row)
        cubelet.data[:] *= self._signs[row]
        return cubelet

    def cutout(self, cubelet: Cubelet) -> Cutout:
        return Cutout(
            pixels=cubelet.moment_0,
            pixel_matrix=self.cube.pixel_matrix * cubelet.step if self.cube.has_sky else None,
            beam=self.cube.beam,
            box=cubelet.box[1:],
        )


def _binned(data: np.ndarray, binning: int) -> np.ndarray:
    """The mean of each group of channels, over those that have data."""
    if binning == 1:
        return data
    total, count = np.zeros((2, -(-len(data) // binning), *data.shape[1:]), np.float32)
    for start in range(binning):
        part = data[start::binning]
        present = ~np.isnan(part)
        total[: len(part)] += np.where(present, part, 0)
        count[: len(part)] += present
    with np.errstate(invalid="ignore"):
        return total / count
