"""Cut the network's views out of a normalised block."""

from dataclasses import dataclass

import numpy as np

from radiosift.core.grid import BEAM_PIX, CHANNEL_KMS, Grid
from radiosift.line.noise.chunk import NoiseChunk
from radiosift.line.pyramid import WIDTHS
from radiosift.models import line_layout as layout
from radiosift.models.line_layout import CELL, CHANNELS, COARSE, FEATURES, FINE, LIMIT, SIDE

# Brighter candidates are scaled down to this, so that their shapes survive the clipping.
_BRIGHTEST_SNR = 8.0
_CELL_MEANS = np.repeat(np.eye(COARSE, dtype=np.float32), CELL, axis=0) / CELL**2


def view_centres(peaks: np.ndarray) -> np.ndarray:
    """The (x, y, z) grid position of the middle of each peak's view."""
    return np.floor(peaks["xyz"] + np.array([0.5, 0.5, 0])) + np.array([0, 0, 0.5])


def view_scales(peaks: np.ndarray) -> np.ndarray:
    """What each peak's view is divided by."""
    return np.maximum(peaks["snr"] / _BRIGHTEST_SNR, 1)


def view_binning(peaks: np.ndarray, version: int) -> np.ndarray:
    """How many grid channels make one channel of each peak's view, in a layout's version."""
    return np.maximum(WIDTHS[peaks["boxcar"]] // layout.WIDEST_BOXCAR[version], 1)


@dataclass(frozen=True)
class NormalisedBlock:
    """A normalised block that covers a band's span, from grid pixel (y0, x0)."""

    data: np.ndarray
    y0: int
    x0: int
    grid: Grid
    chunk: NoiseChunk

    @property
    def corner(self) -> tuple[int, int, int]:
        return self.chunk.span.start, self.y0, self.x0

    def units(self, peaks: np.ndarray, noise: np.ndarray, version: int) -> np.ndarray:
        """What 1 in one channel of each peak's view is, in the cube's unit times grid channels.

        `noise` is the block's relative noise map.
        """
        x, y, z = (view_centres(peaks).astype(int) - self.corner[::-1]).T
        channels = self.chunk.channels
        usual = channels.usual[np.minimum(z * self.grid.binning, len(channels.usual) - 1)]
        height, width = noise.shape
        local = noise[np.minimum(y, height - 1), np.minimum(x, width - 1)]
        scale = view_scales(peaks) * np.sqrt(view_binning(peaks, version))
        return scale * self.chunk.unit * usual * local

    def views(self, peaks: np.ndarray, version: int) -> np.ndarray:
        """Shape (n, CHANNELS, FEATURES). A negative peak is shown with its sign flipped.

        Binned channels are scaled to keep unit noise.
        """
        views = np.zeros((len(peaks), CHANNELS, FEATURES), np.float32)
        binning = view_binning(peaks, version)
        sizes = np.column_stack(np.broadcast_arrays(CHANNELS * binning, SIDE, SIDE))
        starts = (view_centres(peaks)[:, ::-1] - (sizes - 1) / 2).astype(int) - self.corner
        lows, highs = np.maximum(starts, 0), np.minimum(starts + sizes, self.data.shape)
        factors = (peaks["sign"] / view_scales(peaks) / np.sqrt(binning)).astype(np.float32)
        box = np.empty((CHANNELS, SIDE, SIDE), np.float32)
        middle = slice((SIDE - FINE) // 2, (SIDE + FINE) // 2)
        # Adding rows as one long run is quicker than adding only every third.
        rows, sums = box.reshape(-1, SIDE), np.empty((CHANNELS * SIDE - 2, SIDE), np.float32)
        fine = views[:, :, : FINE**2].reshape(-1, CHANNELS, FINE, FINE)
        bounds = np.stack([starts, lows, highs], 1).tolist()
        for number, (by, (start, low, high)) in enumerate(
            zip(binning.tolist(), bounds, strict=True)
        ):
            inside = tuple(slice(a - s, b - s) for a, b, s in zip(low, high, start, strict=True))
            _bin_into(box, self.data[tuple(map(slice, low, high))], inside, by)
            np.add(rows[:-2], rows[1:-1], out=sums)
            sums += rows[2:]
            fine[number] = box[:, middle, middle]
            views[number, :, FINE**2 : -1] = (sums[::CELL] @ _CELL_MEANS).reshape(CHANNELS, -1)
        views *= factors[:, None, None]
        # Channels beyond the ends of the band have no gain.
        gathered = np.append(0, np.cumsum(self.chunk.gain, dtype=float))
        edges = starts[:, :1] + binning[:, None] * np.arange(CHANNELS + 1)
        views[:, :, -1] = np.diff(gathered.take(edges, mode="clip")) / binning[:, None]
        return np.clip(views, -LIMIT, LIMIT, out=views)

    def context(self, peaks: np.ndarray, version: int) -> np.ndarray:
        """Shape (n, len(CONTEXT)), with each column scaled to vary by about 1."""
        (xx, xy), (_, yy) = self.grid.beam
        rms, scale = self.chunk.filter_rms, view_scales(peaks)
        channel_kms, boxcar = self.grid.channel_kms(peaks["xyz"][:, 2]), peaks["boxcar"]
        if version == 1:
            # Such a model was never shown a binned view, so this one passes for a coarser cube.
            binning = view_binning(peaks, version)
            channel_kms = layout.first_channel_kms(channel_kms * binning)
            boxcar = boxcar - np.log2(binning)
        columns = [
            3 * (xx - yy) / (xx + yy),
            6 * xy / (xx + yy),
            2 * np.log((xx * yy - xy**2) / BEAM_PIX**4),
            3 * np.log(channel_kms / CHANNEL_KMS),
            np.log(scale),
            peaks["snr"] / scale - 5,
            np.minimum(peaks["margin"], 3) - 1,
            peaks["level"] - 1.0,
            boxcar / 2 - 1.5,
            *(3 * np.log(rms[1:, 0] / rms[0, 0] / [0.62, 0.33, 0.17])),
            *(5 * np.log(rms[0] / np.sqrt(WIDTHS))[[0, 1, 5]]),
        ]
        context = np.stack([np.broadcast_to(column, len(peaks)) for column in columns], axis=1)
        return np.clip(context, -5, 5).astype(np.float32)


def _bin_into(box: np.ndarray, part: np.ndarray, inside: tuple[slice, ...], by: int) -> None:
    """Fill `box` with sums of `by` channels. `part` is the data `inside` the unbinned box."""
    if part.shape == box.shape and by == 1:
        box[:] = part
        return
    channels, *sky = inside
    box.fill(0)
    for offset in range(min(by, len(part))):
        first, planes = (channels.start + offset) // by, part[offset::by]
        box[first : first + len(planes), *sky] += planes
