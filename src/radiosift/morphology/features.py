"""What a forest or an SVM sees of a picture: lobes, outlines, texture and Zernike moments."""

import numpy as np
from scipy import ndimage

from radiosift.errors import missing_extra
from radiosift.morphology.out_of_distribution import outline
from radiosift.morphology.pictures import SIDE

_LOBE_LEVELS = (0.02, 0.1, 0.3, 0.6)
_ZERNIKE_RADII, _ZERNIKE_DEGREE = (8, 20, 45), 6
_GREY_LEVELS = 16
_MIDDLE = (SIDE - 1) / 2


def describe(pictures: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Pictures (n, band, y, x) and standardised numbers (n, k), to float32 features."""
    rows = [np.concatenate([_features(band) for band in source]) for source in pictures]
    return np.nan_to_num(np.column_stack([rows, numbers])).astype(np.float32)


def _features(picture: np.ndarray) -> np.ndarray:
    try:
        from mahotas.features import haralick, zernike_moments
    except ImportError:
        raise missing_extra("A forest or an SVM", "mahotas", "features") from None

    picture = picture.astype(np.float32)
    root = np.sqrt(np.minimum(picture, 1))
    grey = (root[SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4] * (_GREY_LEVELS - 1)).astype("u1")
    with np.errstate(all="ignore"):
        parts = [
            outline(picture),
            _peaks(picture),
            *(_lobes(picture > level) for level in _LOBE_LEVELS),
            haralick(grey, return_mean=True),
            *(
                zernike_moments(
                    root[SIDE // 2 - radius : SIDE // 2 + radius][
                        :, SIDE // 2 - radius : SIDE // 2 + radius
                    ],
                    radius,
                    _ZERNIKE_DEGREE,
                    cm=(radius - 0.5,) * 2,
                )
                for radius in _ZERNIKE_RADII
            ),
        ]
    return np.concatenate(parts)


def _lobes(mask: np.ndarray) -> np.ndarray:
    """The number of islands, and the areas of the two largest."""
    islands, count = ndimage.label(mask)
    areas = np.sort(np.bincount(islands[mask], minlength=3))
    return np.log1p([count, areas[-1], areas[-2]])


def _peaks(picture: np.ndarray) -> np.ndarray:
    """The peaks' number, the centre's brightness, and how the light lies on the two sides.

    Fanaroff and Riley's ratio is the distance of a side's peak over that of its far end.
    """
    y, x = np.nonzero(picture > _LOBE_LEVELS[0])
    values, places = picture[y, x], x - _MIDDLE + 1j * (y - _MIDDLE)
    count = np.count_nonzero(values == ndimage.maximum_filter(picture, 3)[y, x])
    axis = np.exp(0.5j * np.angle(np.sum(values * (places / np.abs(places)) ** 2)))
    sides, headings = [], []
    for side in ((places / axis).real > 0, (places / axis).real <= 0):
        light, where = np.append(values[side], [1e-3]), np.append(places[side], [1])
        reach = np.quantile(np.abs(where), 0.9)
        headings.append(light @ where)
        ratio = abs(where[light.argmax()]) / reach
        sides.append([np.log(light.sum()), light.max(), np.log(reach), min(ratio, 2)])
    bend = abs(np.angle(-headings[0] * np.conj(headings[1])))
    centre = picture[SIDE // 2 - 1 : SIDE // 2 + 1, SIDE // 2 - 1 : SIDE // 2 + 1].mean()
    return np.array([np.log1p(count), centre, bend, *np.ravel(sorted(sides))])
