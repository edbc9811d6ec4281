"""From pixel values to 16-bit samples and back, for one block: one channel of one tile.

Samples are scaled to the block's noise. What they cannot hold goes beside the codestream as
*extras*: which pixels are blank or zero padding, how far bright ones exceed the samples, and the
gain that follows uneven noise.
"""

import zlib
from dataclasses import dataclass

import numpy as np

from radiosift.core.sampling import low_pass_97
from radiosift.core.statistics import RMS_PER_MEDIAN
from radiosift.jpeg2000.local_noise import Gain, cell_noise, guarded, is_even

CEILING = 24576
"""The largest sample. The rest of the range is room for a coarse level to overshoot."""

_CELLS, _CELL_SIDE = 4, 32
_FEWEST_PIXELS = 64


@dataclass(frozen=True)
class Block:
    """A value is `zero + scale * gain * sample`.

    Attributes
    ----------
    present : int
        How many pixels hold data.
    coarsest : float
        The greatest ratio of a sample's step to the local noise, over the ratio that was asked for.
    """

    samples: np.ndarray
    zero: float
    scale: float
    present: int
    extras: bytes
    coarsest: float
    is_even: bool


def level_and_noise(plane: np.ndarray) -> tuple[float, float]:
    """The median, and the noise in the plane's quieter parts; NaN marks missing pixels."""
    rows, columns = (min(max(side // _CELL_SIDE, 1), _CELLS) for side in plane.shape)
    dy, dx = (max(side // (_CELLS * _CELL_SIDE), 1) for side in plane.shape)
    cells = [
        cell[~np.isnan(cell)]
        for strip in np.array_split(plane[::dy, ::dx], rows)
        for cell in np.array_split(strip, columns, axis=1)
    ]
    cells = [cell for cell in cells if len(cell) >= _FEWEST_PIXELS] or [plane[~np.isnan(plane)]]
    middles, spreads = [], []
    for cell in cells:
        middles.append(_quantile(cell, 0.5))
        spreads.append(_quantile(np.abs(cell.astype(float) - middles[-1]), 0.5))
    return _quantile(np.array(middles), 0.5), RMS_PER_MEDIAN * _quantile(np.array(spreads), 0.25)


def _quantile(values: np.ndarray, share: float) -> float:
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank])


def to_samples(plane: np.ndarray, sigma_per_sample: float, cell_side: int) -> Block:
    """The noise is measured in cells about `cell_side` pixels wide."""
    blank, padding = ~np.isfinite(plane), _zero_padding(plane)
    missing = blank | padding
    present = missing.size - int(np.count_nonzero(missing))
    zero, noise, peak, gain, coarsest = 0.0, 1.0, 0.0, None, 1.0
    if present:
        known = np.where(missing, np.nan, plane) if present < missing.size else plane
        zero, noise = level_and_noise(known)
        peak = float(max(np.nanmax(known), -np.nanmin(known)))
        # A model has no noise; and float32 resolves nothing under 1e-7 of the peak.
        least, has_noise = max(1e-7 * peak, 1e-30), noise > 1e-7 * peak
        noise = max(noise or 1e-3 * peak, least)
        if has_noise:
            local = np.maximum(cell_noise(known, noise, cell_side), least)
            steps = np.full(local.shape, noise)
            if not is_even(local, noise):
                steps = guarded(local)
                noise = float(np.nanmin(steps))
                gain = Gain.of(steps / noise)
            coarsest = float(np.fmax.reduce(steps / local, None, initial=1))
    scale = float(np.float32(noise * sigma_per_sample))
    if abs(zero) < 5 * noise:
        # Not quite zero: the search takes that for padding, and one sample in a hundred is zero.
        zero = scale / 1024
    with np.errstate(invalid="ignore"):
        step = np.float32(scale) * (gain.at(plane.shape) if gain else 1)
        scaled = np.rint((plane - np.float32(zero)) / step)
    scaled[missing] = 0
    samples = np.clip(scaled, -CEILING, CEILING)
    bright = np.flatnonzero(samples != scaled)
    extras = b""
    if len(bright) or present < missing.size or gain:
        excess = scaled.ravel()[bright] - samples.ravel()[bright]
        parts = (
            np.packbits([blank, padding]),
            np.diff(bright, prepend=0).astype("<u4"),
            excess.astype("<f4"),
        )
        extras = zlib.compress(b"".join(part.tobytes() for part in parts))
        extras += gain.pack() if gain else b""
    return Block(samples.astype(np.int16), zero, scale, present, extras, coarsest, not gain)


def _zero_padding(plane: np.ndarray) -> np.ndarray:
    """Runs of three or more zeros along a row. A lone zero is a value like any other."""
    zeros, padding = plane == 0, np.zeros(plane.shape, bool)
    if zeros.all():
        return zeros
    middles = zeros[:, :-2] & zeros[:, 1:-1] & zeros[:, 2:]
    for shift in range(3):
        padding[:, shift : shift + middles.shape[1]] |= middles
    return padding


@dataclass(frozen=True)
class Extras:
    """Arrays have the block's full-resolution shape."""

    blank: np.ndarray
    padding: np.ndarray
    excess: np.ndarray | None
    gain: Gain | None

    @classmethod
    def unpack(cls, packed: bytes, shape: tuple[int, int]) -> "Extras":
        """Raises ValueError, IndexError or zlib.error if `packed` is not from `to_samples`."""
        size = shape[0] * shape[1]
        mask_bytes = -(-size // 4)
        stream = zlib.decompressobj()
        raw = stream.decompress(packed, mask_bytes + 8 * size + 1)
        gain = Gain.unpack(stream.unused_data, size) if stream.unused_data else None
        masks = np.unpackbits(np.frombuffer(raw, np.uint8, mask_bytes), count=2 * size)
        blank, padding = masks.view(bool).reshape(2, *shape)
        gaps, amounts = np.frombuffer(raw, "<u4", offset=mask_bytes).reshape(2, -1)
        if not len(gaps):
            return cls(blank, padding, None, gain)
        excess = np.zeros(shape, np.float32)
        excess.ravel()[np.cumsum(gaps)] = amounts.view("<f4")
        return cls(blank, padding, excess, gain)

    def restore(self, samples: np.ndarray, zero: float, scale: float, level: int) -> np.ndarray:
        """The block's values, from its samples at a wavelet level."""
        if (excess := self.excess) is not None:
            for _ in range(level):
                excess = low_pass_97(low_pass_97(np.pad(excess, 4, "reflect"), 0), 1)
            samples = samples + excess
        step = np.float32(scale) * (self.gain.at(self.blank.shape, level) if self.gain else 1)
        values = samples.astype(np.float32) * step + np.float32(zero)
        centres = np.s_[:: 2**level, :: 2**level]
        values[self.padding[centres]] = 0
        values[self.blank[centres]] = np.nan
        return values
