"""Noise for a mock of any size, pieced together from the empty parts of a real cube."""

import os
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from radiosift.core.grid import BEAM_PIX, Grid
from radiosift.core.statistics import robust_rms
from radiosift.core.windows import whole
from radiosift.errors import InputError
from radiosift.io import open_cube
from radiosift.simulate.telescope import Telescope

# In the cube's own channels, and in pixels of the search grid.
_BLOCK = np.array([10, 20, 20])
_EMISSION_SIGMAS = 4.0
# A block whose rms differs by more than this share between its halves lies on a rim or a seam.
_UNEVENNESS = 0.15
_FEWEST_BLOCKS, _MOST_BLOCKS = 200, 2000
# Neighbouring channels correlate at 0.67 after Hanning smoothing.
_HANNING_CORRELATION = 0.4


@dataclass(frozen=True)
class RealNoise:
    """Blocks of a real cube that hold no emission.

    Attributes
    ----------
    blocks : ndarray, shape (n, channel, y, x)
        Each has unit rms, on the pixels of the search grid.
    beam : ndarray, shape (2, 2)
        The beam's FWHM ellipse in those pixels.
    """

    blocks: np.ndarray
    beam: np.ndarray

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        cube = open_cube(path)
        if cube.beam_pix is None:
            raise InputError(f"{cube.name} has no beam, so its noise is of no use. Leave it out.")
        grid = replace(Grid.standard(cube, cube.beam_pix), binning=1)
        blocks = _empty_blocks(grid.read(whole(grid.shape)))
        if len(blocks) < _FEWEST_BLOCKS:
            raise InputError(f"{cube.name} has too little empty sky for its noise. Leave it out.")
        return cls(blocks, grid.beam)

    def telescope(self, like: Telescope) -> Telescope:
        """A telescope with this cube's beam and spectral smoothing."""
        correlation = np.mean(self.blocks[:, 1:] * self.blocks[:, :-1])
        return replace(like.with_beam(self.beam), hanning=bool(correlation > _HANNING_CORRELATION))

    def pixels(self, shape: tuple[int, int, int], rng: np.random.Generator) -> np.ndarray:
        """Unit noise of (channel, y, x) `shape`, from random blocks that overlap by half.

        The squares of their sine windows sum to one, so the noise is even and has no seams.
        """
        half = _BLOCK // 2
        z, y, x = (np.sin(np.pi * (np.arange(size) + 0.5) / size) for size in _BLOCK)
        tapered = self.blocks * (z[:, None, None] * y[:, None] * x).astype(np.float32)
        counts = -(-(shape + half) // _BLOCK)
        noise = np.zeros(counts * _BLOCK + half, np.float32)
        for corner in product(*((0, step) for step in half)):
            drawn = tapered[rng.integers(len(tapered), size=counts)]
            drawn *= rng.choice(np.array([-1, 1], np.float32), (*counts, 1, 1, 1))
            part = tuple(map(slice, corner, corner + counts * _BLOCK))
            noise[part] += drawn.transpose(0, 3, 1, 4, 2, 5).reshape(counts * _BLOCK)
        return noise[tuple(map(slice, half, half + shape))]


def _empty_blocks(data: np.ndarray) -> np.ndarray:
    """Blocks of unit rms with no blanks, and nothing significant on a small or a large scale."""
    if np.any(data.shape < _BLOCK):
        return np.zeros((0, *_BLOCK), np.float32)
    spoilt = data == 0
    for scale in (BEAM_PIX / 4, BEAM_PIX):
        smooth = ndimage.gaussian_filter(data, scale, mode="constant")
        spoilt |= np.abs(smooth) > _EMISSION_SIGMAS * robust_rms(smooth.ravel())
    inside = tuple(slice(size // 2, 1 - size // 2) for size in _BLOCK)
    corners = np.argwhere(~ndimage.maximum_filter(spoilt, _BLOCK)[inside])
    corners = np.random.default_rng(0).permutation(corners)[:_MOST_BLOCKS]
    blocks = sliding_window_view(data, tuple(_BLOCK))[tuple(corners.T)]
    blocks /= np.sqrt(np.mean(blocks**2, axis=(1, 2, 3), keepdims=True))
    halves = [np.split(blocks, 2, axis)[0] for axis in (1, 2, 3)]
    rms = np.sqrt([np.mean(each**2, axis=(1, 2, 3)) for each in halves])
    return blocks[np.all(np.abs(rms - 1) < _UNEVENNESS / 2, axis=0)]
