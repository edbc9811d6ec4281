"""How the noise varies over a block, so that the coding error can follow it."""

import struct
import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

BEAMS_IN_A_CELL = 4

_SAMPLES_ALONG, _FEWEST_SAMPLES = 8, 24
# Of a normal distribution, these lie 1 and 0.3 sigma from the middle.
_QUANTILES = np.array([0.159, 0.382, 0.618, 0.841])
# In noise, each side of the sky's level has at least this share of the spread.
_LEAST_SIDE = 0.3
# Chance seldom makes these ratios: of a neighbourhood's noise to the spread of a cell or of its
# middle values, between neighbourhoods, and over a whole block.
_QUIET_CELL, _QUIET_PART, _QUIET_NEIGHBOUR, _EVEN = 2.5, 4.0, 1.4, 1.65
# A place that is quieter still holds padding with rounding errors, and no noise.
_WIDEST_RANGE = 2000
_STEPS_IN_AN_OCTAVE = 8
_SHAPE = struct.Struct("<HH")


@dataclass(frozen=True)
class Gain:
    """A smooth factor of 1 or more over a block, by which its samples are coarser.

    Attributes
    ----------
    codes : ndarray of uint8, shape (row, column)
        Eight times the factor's binary logarithm, at the middles of equal cells.
    """

    codes: np.ndarray

    @classmethod
    def of(cls, ratios: np.ndarray) -> Self:
        steps = np.rint(_STEPS_IN_AN_OCTAVE * np.log2(np.fmax(ratios, 1)))
        return cls(np.minimum(steps, 255).astype(np.uint8))

    def pack(self) -> bytes:
        return zlib.compress(_SHAPE.pack(*self.codes.shape) + self.codes.tobytes())

    @classmethod
    def unpack(cls, packed: bytes, most_cells: int) -> Self:
        """Raises ValueError or zlib.error if `packed` is not from `pack`."""
        raw = zlib.decompressobj().decompress(packed, _SHAPE.size + most_cells)
        codes = np.frombuffer(raw, np.uint8, offset=_SHAPE.size)
        return cls(codes.reshape(_SHAPE.unpack_from(raw)))

    def at(self, shape: tuple[int, ...], level: int = 0) -> np.ndarray:
        """Give the factor at the pixels of a wavelet level, for a block of this full shape."""
        values = self.codes / np.float32(_STEPS_IN_AN_OCTAVE)
        for axis in (1, 0):
            cells, pixels = self.codes.shape[axis], np.arange(0, shape[axis], 2**level)
            places = np.clip((pixels + 0.5) * cells / shape[axis] - 0.5, 0, cells - 1)
            before, share = places.astype(int), (places % 1).astype(np.float32)
            rises = np.diff(values, axis=axis, append=values.take([-1], axis)).take(before, axis)
            rises *= np.expand_dims(share, 1 - axis)
            values = np.add(rises, values.take(before, axis), out=rises)
        return np.exp2(values, out=values)


def cell_noise(plane: np.ndarray, typical: float, side: int) -> np.ndarray:
    """Measure the noise in cells about `side` pixels wide; NaN where there are no data.

    Emission must not pass for noise, or it would be stored coarsely. So a cell whose values are not
    on both sides of the sky's level gets at most the noise of the block's quietest place.
    """
    rows, columns = (max(length // side, 1) for length in plane.shape)
    y, x = (
        (np.arange(0.5, count * _SAMPLES_ALONG) * length / (count * _SAMPLES_ALONG)).astype(int)
        for count, length in zip((rows, columns), plane.shape, strict=True)
    )
    cells = plane.take(y, 0).take(x, 1).reshape(rows, _SAMPLES_ALONG, columns, _SAMPLES_ALONG)
    cells = cells.swapaxes(1, 2).reshape(rows, columns, -1)
    low, lower, higher, high = _quantiles(cells, _QUANTILES, _FEWEST_SAMPLES).astype(float)
    # Rounded data may have no spread, which says nothing of their noise.
    spread, middle = (np.where(each > 0, each, np.nan) for each in (high - low, higher - lower))
    spread, middle = spread / 2, middle / 0.6
    # Emission may cover most of a block, so the quiet cells say where the sky's level is.
    quiet = spread <= _quantiles(spread.ravel(), np.array([0.25]), 1)
    level = np.median((lower + higher)[quiet]) / 2 if quiet.any() else np.nan
    is_noise = np.minimum(level - low, high - level) > _LEAST_SIDE * spread
    noise = _nearby_median(spread if is_noise.all() else np.where(is_noise, spread, np.nan))
    least = np.nan_to_num(_quantiles(spread.ravel(), np.array([0.75]), 1)[0]) / _WIDEST_RANGE
    if np.isnan(noise).any():
        quietest = noise[noise > least].min(initial=max(typical, least))
        noise = np.where(np.isnan(noise), np.minimum(_nearby_median(spread), quietest), noise)
    # The median misses a quiet patch that fills one cell, or only part of it.
    noise = np.where(middle * _QUIET_PART < noise, middle, noise)
    return np.maximum(np.where(spread * _QUIET_CELL < noise, spread, noise), least)


def is_even(noise: np.ndarray, typical: float) -> bool:
    """Say whether one scale suits all the cells."""
    return not np.any((noise * _EVEN < typical) | (noise > _EVEN**1.5 * typical))


def guarded(noise: np.ndarray) -> np.ndarray:
    """Lower the cells beside a quieter one, since the step between them may be anywhere."""
    least = np.fmin.reduce(_neighbourhoods(noise), -1)
    return np.where(noise < least * _QUIET_NEIGHBOUR, noise, least)


def _neighbourhoods(cells: np.ndarray) -> np.ndarray:
    padded = np.full(np.add(cells.shape, 2), np.nan, np.float32)
    padded[1:-1, 1:-1] = cells
    return sliding_window_view(padded, (3, 3)).reshape(*cells.shape, 9)


def _nearby_median(cells: np.ndarray) -> np.ndarray:
    return _quantiles(_neighbourhoods(cells), np.array([0.5]), 1)[0]


def _quantiles(values: np.ndarray, shares: np.ndarray, fewest: int) -> np.ndarray:
    """Take quantiles along the last axis, without NaN. They become the first axis."""
    values = np.sort(values)
    counts = values.shape[-1] - np.isnan(values).sum(-1, keepdims=True)
    ranks = np.rint(shares * np.maximum(counts - 1, 0)).astype(int)
    found = np.where(counts >= fewest, np.take_along_axis(values, ranks, -1), np.nan)
    return np.moveaxis(found, -1, 0)
