"""Pictures of sources for people to look at."""

from functools import cache

import numpy as np
from PIL import Image

from radiosift.errors import InputError
from radiosift.io.cutout_files import Cutout
from radiosift.morphology.pictures import background_and_rms
from radiosift.morphology.ranking.collection import Collection
from radiosift.morphology.ranking.framing import around_box, has_noise, resized

_DARKEST_RMS, _SOFTENING_RMS, _DIMMEST_PEAK_RMS = -1.5, 4.0, 5.0


def stretched(pixels: np.ndarray, surroundings: np.ndarray) -> np.ndarray:
    """From 0 to 1: linear near the noise of the `surroundings`, and logarithmic above it."""
    background, rms = background_and_rms(surroundings) if has_noise(surroundings) else (0, 0)
    if rms > 0:
        levels = np.fmax((pixels - background) / rms, _DARKEST_RMS)
        low, high = _DARKEST_RMS, max(levels.max(), _DIMMEST_PEAK_RMS)
        values, low, high = (np.arcsinh(each / _SOFTENING_RMS) for each in (levels, low, high))
    else:
        values, low, high = pixels, np.fmin.reduce(pixels, None), np.fmax.reduce(pixels, None)
    return np.nan_to_num((values - low) / max(high - low, 1e-30)).astype(np.float32)


def painted(values: np.ndarray) -> Image.Image:
    """Values from 0 to 1 in colour, with row 0 at the bottom."""
    image = Image.fromarray(np.rint(255 * values[::-1].clip(0, 1)).astype(np.uint8))
    image.putpalette(_palette())
    return image


def portrait(cutout: Cutout, side: int, zoom: float = 1.0) -> Image.Image:
    return painted(resized(stretched(around_box(cutout, zoom), cutout.pixels), side))


def thumbnail(collection: Collection, row: int, side: int) -> Image.Image:
    """Blank if the source cannot be read."""
    try:
        return portrait(collection.cutouts.read(row), side, 1.2)
    except InputError:
        return painted(np.zeros((side, side)))


@cache
def _palette() -> bytes:
    from matplotlib import colormaps

    return colormaps["inferno"](np.arange(256), bytes=True)[:, :3].tobytes()
