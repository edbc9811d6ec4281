"""The outlines of bright galaxies, and which other candidates prove to be parts of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from radiosift.core.windows import Window
from radiosift.line.measure.apertures import trimmed
from radiosift.line.measure.deblending import MomentEllipse, deblend, is_outlying_clump
from radiosift.line.measure.islands import EXTENDED_PIX, grow_island
from radiosift.line.noise.model import NoiseModel
from radiosift.line.source import Candidate

# Above this signal-to-noise, the outline of a compact or an extended source shows in the data.
_ISLAND_SNR, _EXTENDED_ISLAND_SNR = 14.0, 7.0


@dataclass(frozen=True)
class GridMask:
    """A galaxy's share of an island, on the grid."""

    window: Window
    mask: np.ndarray
    blended: bool


@dataclass(frozen=True)
class Segments:
    """What some bright candidates made of their surroundings. All are named by number.

    Attributes
    ----------
    parts : list
        Those that are no galaxies of their own.
    met : list
        All that were looked at. Claims that share none have no bearing on each other.
    """

    outlines: dict[int, GridMask]
    parts: list[int]
    met: list[int]


def is_bright(snr: np.ndarray, major_pix: np.ndarray) -> np.ndarray:
    return snr > np.where(major_pix > EXTENDED_PIX, _EXTENDED_ISLAND_SNR, _ISLAND_SNR)


def segment(
    bright: Iterable[int],
    candidate: Callable[[int], Candidate],
    peaks_in: Callable[[Window], list[int]],
    noise: NoiseModel,
) -> Segments:
    """Outline the `bright` candidates in turn. Numbers run from the brightest down."""
    outlines: dict[int, GridMask] = {}
    taken: set[int] = set()
    met: set[int] = set()
    for number in bright:
        if number in taken:
            continue
        owner = candidate(number)
        island = grow_island(owner.line, owner.sign, noise)
        around = peaks_in(island.window)
        met.update(around, [number])
        # A large faint disc can prove to hold a bright knot that was outlined before it.
        near = {
            n: candidate(n) for n in around if n != number and (n not in taken or n in outlines)
        }
        held = (n for n, each in near.items() if island.holds(noise.grid.from_cube(each.peak_xyz)))
        members = {n: near.pop(n, owner) for n in sorted([number, *held])}
        taken.update(members)
        for n in members:
            outlines.pop(n, None)
        parts = deblend(island, list(members.values()), noise.grid)
        numbers = {id(each): n for n, each in members.items()}
        for part in parts:
            outline = GridMask(*trimmed(island.window, part.mask), len(parts) > 1)
            outlines[numbers[id(part.candidate)]] = outline
            face = MomentEllipse(island, part.mask) if near else None
            for n, other in near.items():
                if face and is_outlying_clump(other, face, noise):
                    taken.add(n)
                    outlines.pop(n, None)
    return Segments(outlines, sorted(taken - outlines.keys()), sorted(met))
