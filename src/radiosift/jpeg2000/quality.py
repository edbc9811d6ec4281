"""Find the scale that gives a wanted size or error, by trials on a sample of the cube."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from radiosift.core.cube import Cube
from radiosift.core.statistics import correlation_fwhm_pix
from radiosift.jpeg2000.codecs import ERROR_SAMPLES, SMALLEST_SIDE, Encoder, decode
from radiosift.jpeg2000.codestream import Codestream
from radiosift.jpeg2000.local_noise import BEAMS_IN_A_CELL
from radiosift.jpeg2000.samples import to_samples

LEAST_ERROR, MOST_ERROR = 0.001, 2.0

_SAMPLE_VOXELS, _PATCH_SIDE, _MOST_PATCHES = 2**19, 256, 32
_CELL_SIDES = 16, 64
# A block's row in the manifest, and its share of a tile-part's header.
_BOOKKEEPING_BYTES = 16


@dataclass(frozen=True)
class Trial:
    """Bits and the rms error in sigma, over the sampled voxels that hold data."""

    encoder: Encoder
    bits: float
    error: float


class Trials:
    def __init__(self, cube: Cube, high_throughput: bool) -> None:
        # Every layer costs each block a dozen bytes, which a tiny plane cannot spare.
        layers = 1 if high_throughput else 8 if cube.shape[1] * cube.shape[2] >= 96**2 else 3
        self._patches = _sample(cube)
        self._encoder = Encoder(high_throughput, layers, 1.0, _cell_side(cube, self._patches))
        self._done: dict[float, Trial] = {}

    @property
    def is_even(self) -> bool:
        """Whether one scale suits the noise of nearly every patch."""
        blocks = [to_samples(patch, 1, self._encoder.cell_side) for patch in self._patches]
        return sum(not block.is_even for block in blocks) <= len(blocks) // 4

    def for_bits(self, bits: float) -> Trial:
        return self._solve(lambda trial: bits / trial.bits, 0.12)

    def for_error(self, error: float) -> Trial:
        return self._solve(lambda trial: trial.error / error, error)

    def _solve(self, ratio: Callable[[Trial], float], guess: float) -> Trial:
        """`ratio` rises with the error. If it never reaches 1, the nearest trial is taken."""

        def miss(log_error: float) -> float:
            value = float(np.log(ratio(self._try(log_error))))
            return value if abs(value) > 0.004 else 0.0

        near = float(np.log(guess))
        if not self._patches or miss(near) == 0:
            return self._try(near)
        stride = -np.sign(miss(near)) * 0.7
        while True:
            far = float(np.clip(near + stride, np.log(LEAST_ERROR), np.log(MOST_ERROR)))
            if miss(near) * miss(far) <= 0:
                return self._try(brentq(miss, near, far, xtol=0.004))
            if far == near:
                return self._try(far)
            near = far

    def _try(self, log_error: float) -> Trial:
        if log_error not in self._done:
            step = float(np.exp(log_error)) / ERROR_SAMPLES
            encoder = replace(self._encoder, sigma_per_sample=step)
            totals = sum((_measure(encoder, patch) for patch in self._patches), np.zeros(3))
            bits, variance = totals[:2] / max(totals[2], 1)
            self._done[log_error] = Trial(encoder, bits, float(np.sqrt(variance)) or 1e-9)
        return self._done[log_error]


def _cell_side(cube: Cube, patches: list[np.ndarray]) -> int:
    """Choose cells that hold enough beams to show their noise."""
    if cube.beam_pix is not None:
        width = np.linalg.det(cube.beam_pix) ** 0.25
    else:
        planes = np.nan_to_num(patches or np.zeros((1, 2, 2)), posinf=0, neginf=0).astype(float)
        width = np.mean([correlation_fwhm_pix(planes, axis) for axis in (1, 2)])
    return int(np.clip(np.nan_to_num(BEAMS_IN_A_CELL * width), *_CELL_SIDES))


def _measure(encoder: Encoder, patch: np.ndarray) -> np.ndarray:
    """Bits, the summed squared error in sigma, and the voxels with data."""
    block = to_samples(patch, encoder.sigma_per_sample, encoder.cell_side)
    stream = encoder.codestream(block)
    packets, lengths = Codestream(stream).packets(0, range(1))
    listed = len(lengths) + np.count_nonzero(lengths > 127)
    decoded = decode(stream).astype(np.float32) - (0 if encoder.high_throughput else 2**15)
    misses = (decoded - block.samples)[np.isfinite(patch) & (patch != 0)]
    # The samples were themselves rounded.
    squares = (np.mean(misses**2, dtype=float) + 1 / 12) * encoder.sigma_per_sample**2
    size = len(packets) + listed + len(block.extras) + _BOOKKEEPING_BYTES
    return np.array([8 * size, squares * block.present, block.present])


def _sample(cube: Cube) -> list[np.ndarray]:
    """Patches that hold data, from channels all along the band."""
    channels, rows, columns = cube.shape
    height, width = min(rows, _PATCH_SIDE), min(columns, _PATCH_SIDE)
    wanted = min(min(_SAMPLE_VOXELS, channels * rows * columns) // (height * width), _MOST_PATCHES)
    rng, patches = np.random.default_rng(0), []
    for attempt in range(16 * wanted):
        # Steps of the golden ratio cover the band evenly, wherever they stop.
        z = int((attempt + 1) * 0.6180339887 % 1 * channels)
        y, x = rng.integers(rows - height + 1), rng.integers(columns - width + 1)
        patch = cube.read((slice(z, z + 1), slice(y, y + height), slice(x, x + width)))[0]
        if (np.isfinite(patch) & (patch != 0)).any():
            patches.append(widened(patch, (max(height, SMALLEST_SIDE), max(width, SMALLEST_SIDE))))
        if len(patches) == wanted:
            break
    return patches


def widened(plane: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Mirror a plane out to `shape`, as the wavelet does at an edge."""
    if plane.shape == shape:
        return plane
    return np.pad(
        plane, [(0, shape[0] - plane.shape[0]), (0, shape[1] - plane.shape[1])], "reflect"
    )
