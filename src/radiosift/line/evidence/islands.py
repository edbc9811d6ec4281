"""An island: one source's share of the significant blocks of a cube."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from radiosift.core.outcomes import Outcome
from radiosift.core.windows import Boxes, Window
from radiosift.line.evidence.blocks import Blocks
from radiosift.line.evidence.sheets import STICKS_OUT, Sheet
from radiosift.line.noise.patches import BaselinePatch

SPOILT_VARIANCE = 4.0
"""Channels with this many times the typical variance show no baseline and no faint source."""

# No part of a source has a line this many times wider than the whole has.
_WIDER = 1.5
# A source that is this many times brighter than a sheet is better measured through it.
_OUTSHINING = 50


@dataclass(frozen=True)
class Sidelobes:
    """The variance in each channel of a window, over what it would be without them."""

    window: Window
    excess: np.ndarray

    def at(self, xyz: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """The mean for lines of these widths, in channels, at places of shape (n, 3)."""
        (z, y, x), summed = self.window, np.r_[0, np.cumsum(self.excess - 1)]
        low, high = (
            np.interp(xyz[:, 2] + 0.5 - z.start + side * widths / 2, np.arange(len(summed)), summed)
            for side in (-1, 1)
        )
        inside = np.all(
            (xyz[:, :2] >= [x.start, y.start]) & (xyz[:, :2] < [x.stop, y.stop]), axis=1
        )
        return np.asarray(1 + inside * (high - low) / widths)


@dataclass(frozen=True, kw_only=True)
class Island:
    """Places are in the cube's pixels, and values in the unit of the cube that is searched.

    Attributes
    ----------
    blocks, mask : Blocks, and ndarray of their shape
        Its bounding box, and which blocks there are its own.
    brightness : float
        Its peak, without the sign, after only as much smoothing as that needs.
    rms, variance : float
        The noise of a block, and what each of its voxels adds to the variance of their sum.
    contrast : float
        Its peak in a map of its channels, over the strongest feature of the other sign there.
    channels : ndarray, shape (2,)
        The range that holds the middle four fifths of its flux.
    sidelobes : Sidelobes or None
        How they raise the noise around it, if they do.
    baseline : BaselinePatch or None
        What was subtracted around it. None if that is nothing, and the search agrees.
    sheet, veil : Sheet or None
        What it is, if it crosses the field; or what it passes through, and leaves out of its mask.
    outcome : Outcome
        LISTED, unless a physical test rejects it.
    """

    blocks: Blocks
    mask: np.ndarray
    sign: int
    snr: float
    peak_xyz: np.ndarray
    centre_xyz: np.ndarray
    brightness: float
    rms: float
    variance: float
    contrast: float
    blended: bool
    channels: np.ndarray
    sidelobes: Sidelobes | None
    baseline: BaselinePatch | None
    sheet: Sheet | None = None
    veil: Sheet | None = None
    outcome: Outcome = Outcome.LISTED

    @property
    def window(self) -> Window:
        return self.blocks.window

    @property
    def block_channels(self) -> np.ndarray:
        """The cube's channel at the middle of each plane of the mask."""
        index = np.zeros((len(self.mask), 3))
        index[:, 0] = np.arange(len(index))
        return self.blocks.centres(index)[:, 2]

    def holds(self, xyz: np.ndarray) -> np.ndarray:
        """For places of shape (n, 3)."""
        index = self.blocks.index(xyz)
        inside = np.all((index >= 0) & (index < self.mask.shape), axis=1)
        inside[inside] = self.mask[*index[inside].T]
        return np.asarray(inside)

    def spans(self, channels: np.ndarray) -> np.ndarray:
        """Whether lines with these first and last channels, shape (2, ...), could be part of it.

        A galaxy that crosses a sheet of foreground emission is in its mask, but is much wider.
        """
        reach = np.ptp(self.channels) + 2 * self.blocks.step[0]
        inside = (channels[0] > self.channels[0] - reach) & (channels[1] < self.channels[1] + reach)
        return inside & (channels[1] - channels[0] < _WIDER * reach)

    def without(self, other: Self) -> Self:
        """Less the blocks whose middles another island holds."""
        ends = self.blocks.index(bounds([other])[:, 0]).clip(0)
        index = np.argwhere(self.mask[tuple(map(slice, ends[0], ends[1] + 1))]) + ends[0]
        mask = self.mask.copy()
        mask[*index[other.holds(self.blocks.centres(index))].T] = False
        return replace(self, mask=mask, blended=True) if mask.any() else self

    def joined(self, xyz: np.ndarray, shape: tuple[int, int, int]) -> Self:
        """With the blocks that hold some more voxels, shape (n, 3), of a cube of this shape."""
        index = self.blocks.index(xyz)
        index = index[
            np.all(index * self.blocks.step + [part.start for part in self.window] >= 0, axis=1)
        ]
        before = -index.min(axis=0, initial=0)
        after = np.maximum(index.max(axis=0, initial=0) + 1 - self.mask.shape, 0)
        mask = np.pad(self.mask, np.column_stack([before, after]))
        mask[*(index + before).T] = True
        z, y, x = (
            slice(start := part.start - int(more) * step, min(start + count * step, size))
            for part, more, step, count, size in zip(
                self.window, before, self.blocks.step, mask.shape, shape, strict=True
            )
        )
        return replace(self, blocks=Blocks((z, y, x), self.blocks.step), mask=mask)


def holders(islands: list[Island], xyz: np.ndarray) -> np.ndarray:
    """The number of the first island that holds each of some places, or -1."""
    found, order = np.full(len(xyz), -1), np.argsort(xyz[:, 2])
    channels = xyz[order, 2]
    for number, island in reversed(list(enumerate(islands))):
        z, y, _ = island.window
        near = order[slice(*channels.searchsorted([z.start - 1, z.stop]))]
        near = near[(xyz[near, 1] > y.start - 1) & (xyz[near, 1] < y.stop)]
        found[near[island.holds(xyz[near])]] = number
    return found


def behind_sheets(islands: list[Island]) -> list[Island]:
    """Share out the blocks in which sources pass through a sheet."""
    islands, boxes = list(islands), Boxes([each.window for each in islands])
    for own, front in enumerate(islands):
        if front.sheet is None or front.outcome != Outcome.LISTED:
            continue
        for number, _ in boxes.meeting(front.window):
            island = islands[number]
            if island.sheet or island.sign != front.sign:
                continue
            hidden = front.sheet.beyond(island.block_channels) <= 0
            if _is_veiled(island, front, front.sheet) and island.mask[~hidden].any():
                mask = island.mask & ~hidden[:, None, None]
                islands[number] = replace(island, mask=mask, veil=front.sheet, blended=True)
            elif island.mask[hidden].any():
                islands[own] = islands[own].without(island)
    return islands


def _is_veiled(island: Island, front: Island, sheet: Sheet) -> bool:
    """Whether a sheet lies around a source that sticks out of it, and is not too faint."""
    (left, bottom, _), (right, top, _) = bounds([island])[:, 0]
    corners = list(product((left, right), (bottom, top), [(sheet.first + sheet.last) / 2]))
    return bool(
        front.holds(np.array(corners)).mean() >= 0.5
        and island.brightness < _OUTSHINING * sheet.brightness
        and sheet.beyond(island.channels).max() > STICKS_OUT
    )


def bounds(islands: list[Island]) -> np.ndarray:
    """Shape (2, n, 3): the first and the last (x, y, z) of each bounding box."""
    ends = [[(part.start, part.stop - 1) for part in each.window[::-1]] for each in islands]
    return np.reshape(ends, (-1, 3, 2)).transpose(2, 0, 1)


def sidelobe_excess(islands: list[Island], xyz: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The most that any island's sidelobes raise the variance of some lines."""
    excess = np.ones(len(xyz))
    for island in islands:
        if island.sidelobes and island.outcome == Outcome.LISTED:
            excess = np.fmax(excess, island.sidelobes.at(xyz, widths))
    return excess
