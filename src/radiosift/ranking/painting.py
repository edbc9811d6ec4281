"""Pictures of sources for people to look at."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from radiosift.errors import InputError
from radiosift.io.formats.cutout_files import Cutout
from radiosift.morphology.own_light import background_and_rms
from radiosift.ranking.collection import Collection
from radiosift.ranking.framing import around_box, has_noise, resized

_DARKEST_RMS, _SOFTENING_RMS, _DIMMEST_PEAK_RMS = -1.5, 4.0, 5.0
_SMALLEST_MARKED = 256


def stretched(pixels: np.ndarray, surroundings: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Linear in the noise of the `surroundings`, then logarithmic, to 1 at the `source`'s peak."""
    background, rms = background_and_rms(surroundings) if has_noise(surroundings) else (0, 0)
    if rms > 0:
        levels = np.fmax((pixels - background) / rms, _DARKEST_RMS)
        low, high = (
            _DARKEST_RMS,
            np.fmax.reduce((source - background) / rms, None, initial=_DIMMEST_PEAK_RMS),
        )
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
    """If it is large enough, with the corners of the source's box marked."""
    near = around_box(cutout, zoom)
    source = cutout.pixels[cutout.box or ...]
    image = painted(resized(stretched(near.pixels, cutout.pixels, source), side))
    if near.box is not None and side >= _SMALLEST_MARKED:
        ys, xs = (np.array([a.start, a.stop]) * side / len(near.pixels) for a in near.box)
        pen, arm = ImageDraw.Draw(image), min(np.ptp(ys), np.ptp(xs), side / 8) / 4
        for x, dx in zip(xs, (arm, -arm), strict=True):
            for y, dy in zip(side - ys, (-arm, arm), strict=True):
                pen.line([(x + dx, y), (x, y), (x, y + dy)], 255)
    return image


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
