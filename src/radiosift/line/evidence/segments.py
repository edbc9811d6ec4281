"""From significant blocks to sources: which blocks belong together, and which to no source."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from radiosift.core.neighbours import split_by
from radiosift.core.outcomes import OBVIOUS_SNR
from radiosift.line.evidence.association import associate, moments
from radiosift.line.evidence.blocks import dilated
from radiosift.line.evidence.deblending import VALLEY, Partition, deblend
from radiosift.line.evidence.sheets import protrusions
from radiosift.line.evidence.smoothing import BRIGHTNESS, CHI2, THRESHOLD

# The height of the rim that is added to each mask, relative to the faintest block.
_RIM = 1e-3
# A filter is too large for a source if it is this many times quieter than the one that suits it.
_QUIETER = 1.5
# In standard deviations of the square of its brightness, which is four of a Gaussian's own.
_FAR = 5.5


@dataclass(frozen=True)
class Segment:
    """Some blocks, at (3, n) indices, with their smoothed heights."""

    sign: int
    snr: float
    places: np.ndarray
    heights: np.ndarray
    blended: bool

    @cached_property
    def top(self) -> float:
        return float(self.heights.max())


def segment(
    found: np.ndarray,
    live: np.ndarray,
    sign: int,
    least_snr: float,
    beam_area: float,
    deblended: bool,
) -> list[Segment]:
    """The sources of one sign in the result of adaptive smoothing.

    `live` maps where the field has data, and `beam_area` is in blocks.
    """
    mask, empty = sign * found[BRIGHTNESS] > 0, found[BRIGHTNESS] == 0
    for last in (False, True):
        if not mask.any():
            return []
        # One more block all round takes in the faint skirt that any threshold leaves.
        flat = np.flatnonzero(mask | (dilated(mask, 0, 1, 2) & empty))
        places = np.array(np.unravel_index(flat, mask.shape))
        height, error, chi2 = found[: CHI2 + 1].reshape(CHI2 + 1, -1)[:, flat] * mask.ravel()[flat]
        height = np.maximum(sign * height, _RIM * np.abs(height[height != 0]).min())
        error[error == 0] = np.inf
        parts = deblend(places, height, error, chi2, VALLEY if deblended else np.nan)
        if deblended:
            # Haze would make neighbours seem to overlap, so bridges count only once it is gone.
            clear = height if last else height * ~_haze(parts, places, height, error, chi2)
            parts = associate(parts if last else parts.detached(), places, clear, beam_area)
        if not last:
            dropped = (parts.snr < least_snr)[parts.owner] | _haze(
                parts, places, height, error, chi2
            )
            empty.ravel()[flat[dropped]], mask.ravel()[flat[dropped]] = True, False
    segments = []
    for number, own in enumerate(split_by(np.arange(len(flat)), parts.owner)):
        if (snr := float(parts.snr[number])) < least_snr:
            continue
        pieces = [own[each] for each in protrusions(places[:, own], live)] if deblended else []
        own = np.setdiff1d(own, np.concatenate(pieces), True) if pieces else own
        segments.append(Segment(sign, snr, places[:, own], height[own], number in parts.touching))
        for each in pieces:
            if (snr := float(np.sqrt(chi2[each].sum()))) >= max(least_snr, OBVIOUS_SNR):
                segments.append(Segment(sign, snr, places[:, each], height[each], True))
    return segments


def _haze(
    parts: Partition, places: np.ndarray, height: np.ndarray, error: np.ndarray, chi2: np.ndarray
) -> np.ndarray:
    """Blocks that are far from their source or that a far larger filter found, unless obvious.

    A swell of large-scale noise can hold more flux than a compact source that happens to lie in it.
    """
    owner, count = parts.owner, len(parts.snr)
    brightness = np.bincount(owner, chi2 * height, count) / np.maximum(parts.snr, 1) ** 2
    coarse = _QUIETER * error < (brightness / np.maximum(parts.snr, 1))[owner]
    _, centre, spread = moments(owner, places, chi2)
    reach = _FAR * np.sqrt(spread.diagonal(axis1=1, axis2=2)) + 1
    far = np.any(np.abs(places.T - centre[owner]) > reach[owner], axis=1)
    beyond_chance, haze = chi2 * (1 - np.minimum(THRESHOLD * error / height, 1) ** 2), far & False
    for kind in (far, coarse):
        haze |= kind & (np.bincount(owner, beyond_chance * kind, count) < OBVIOUS_SNR**2)[owner]
    return np.asarray(haze)
