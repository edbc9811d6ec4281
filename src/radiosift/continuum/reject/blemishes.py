"""Pixels that no telescope saw: constant padding, and hot pixels."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from radiosift.continuum.records import CLEAR_SNR
from radiosift.core.cube import Cube
from radiosift.core.gaussians import profile
from radiosift.core.statistics import evenly, median_present, robust_rms
from radiosift.core.windows import Window, whole, widened, within

_PROBED_ROWS = 32
# So many pixels in a row that agree to rounding are not noise.
_FLAT_RUN, _ROUNDING = 8, 1e-5
# Through a narrower beam, a point is as sharp as a hot pixel.
_LEAST_BEAM_PIX = 1.3
_SQUARE = np.stack(np.meshgrid(*[np.arange(-2, 3)] * 2), axis=-1).reshape(-1, 2)
_RING, _BESIDE = np.flatnonzero(_SQUARE.any(axis=1)), np.abs(_SQUARE).sum(axis=1) == 1


@dataclass(frozen=True)
class MendedStore:
    """An image whose `padding` value is blank, and whose `hot` (x, y) are filled in."""

    cube: Cube
    padding: float = 0.0
    hot: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), int))

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.cube.shape

    def read(self, window: Window) -> np.ndarray:
        wider = widened(window, (0, 1, 1), whole(self.shape))
        pixels = self.cube.read(wider)
        if self.padding:
            pixels[_agree(pixels, self.padding)] = np.nan
        places = self.hot - [wider[2].start, wider[1].start]
        places = places[np.all((places >= 0) & (places < pixels.shape[:0:-1]), axis=1)]
        pixels[0, *places.T[::-1]] = np.median(_around(pixels[0], places, _SQUARE[_BESIDE]), axis=1)
        return np.ascontiguousarray(pixels[within(window, wider)])


def without_padding(cube: Cube) -> Cube:
    """Blank the constant that fills part of an image, if some of its rows show one."""
    _, rows, columns = cube.shape
    probed = np.unique(np.linspace(0, rows - 1, _PROBED_ROWS).astype(int)).tolist()
    lines = np.vstack(
        [cube.read((slice(0, 1), slice(y, y + 1), slice(0, columns)))[0] for y in probed]
    )
    lines[~np.isfinite(lines)] = 0
    same = _agree(lines[:, 1:], lines[:, :-1])
    flat = ndimage.binary_opening(same, np.ones((1, _FLAT_RUN)))
    # Padding reaches the image's side, unlike the flat top of a very bright source.
    outer: np.ndarray = flat | (lines[:, 1:] == 0) | (lines[:, :-1] == 0)
    flat &= (
        np.logical_and.accumulate(outer, 1) | np.logical_and.accumulate(outer[:, ::-1], 1)[:, ::-1]
    )
    flat &= lines[:, 1:] != 0
    if not flat.any():
        return cube
    padding = float(np.quantile(lines[:, 1:][flat], 0.5, method="lower"))
    # In a coarsely quantised image, the noise itself often takes that value.
    if flat[_agree(lines[:, 1:], padding)].mean() < 0.5:
        return cube
    return replace(cube, store=MendedStore(cube, padding))


def without_hot_pixels(cube: Cube, xy: np.ndarray) -> Cube:
    """Give the whole pixels `xy`, shape (n, 2), the median of their neighbours."""
    return replace(cube, store=MendedStore(cube, hot=xy)) if len(xy) else cube


def find_hot_pixels(pixels: np.ndarray, beam: np.ndarray) -> np.ndarray:
    """Find the pixels that are twice as sharp as `beam` allows, as rows of x, y and excess."""
    if np.linalg.eigvalsh(beam)[0] < _LEAST_BEAM_PIX**2:
        return np.zeros((0, 3))
    with np.errstate(invalid="ignore"):
        bend = np.diff(pixels, 2, prepend=pixels[:, 1:2], append=pixels[:, -2:-1])
        sample = np.nan_to_num(bend[evenly(len(bend), _PROBED_ROWS)].ravel(), posinf=0, neginf=0)
        found = np.flatnonzero(np.abs(bend) > CLEAR_SNR * robust_rms(sample))
    xy = np.column_stack(np.divmod(found, pixels.shape[1])[::-1])
    squares = _around(pixels, xy, _SQUARE)
    usable = np.flatnonzero(np.isfinite(squares).all(axis=1))
    excess, spread = _sharpness(squares[usable])
    allowed = np.divide(*_sharpness(profile(_SQUARE, beam)[None]))
    hot = np.abs(excess) > spread * np.hypot(2 * allowed, 1.5)
    return np.column_stack([xy[usable], excess])[hot]


def _around(pixels: np.ndarray, xy: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The pixels at `steps` from each place, mirrored at the edges. Blanks get their median."""
    last = np.array(pixels.shape[::-1]) - 1
    x, y = np.abs(last - np.abs(last - np.abs(xy[:, None] + steps))).T
    values = pixels[y, x].T
    blank = ~np.isfinite(values) | (values == 0)
    if blank.any():
        return np.where(blank, median_present(np.where(blank, np.nan, values))[:, None], values)
    return values


def _sharpness(squares: np.ndarray) -> np.ndarray:
    """Each middle pixel's excess over its neighbours, and the range of all but two around it."""
    ring = np.sort(squares[:, _RING], axis=1)
    excess = squares[:, len(_SQUARE) // 2] - np.median(squares[:, _BESIDE], axis=1)
    return np.array([excess, ring[:, -2] - ring[:, 1]], float)


def _agree(a: np.ndarray, b: np.ndarray | float) -> np.ndarray:
    return np.abs(a - b) <= _ROUNDING * np.abs(b)
