"""Numbers that describe the shape of a source, however it is turned or mirrored."""

from functools import cache

import numpy as np
from scipy import fft, ndimage

_LEVELS = (0.05, 0.2, 0.4, 0.6, 0.85)
_AT_EACH_LEVEL = ("area", "outline", "islands", "holes", "main_share", "main_raggedness")
_RING_EDGES = (0.5, 1.5, 2.5, 4, 6, 9, 13, 18, 24, 32)
_ANNULUS_EDGES = (0, 0.15, 0.3, 0.5, 0.75, 1, 1.5)
_OF_THE_LIGHT = (
    "offset",
    "radius",
    "elongation",
    "skewness",
    "triangularity",
    "kurtosis",
    "asymmetry",
    "gini",
    "mean",
    "spread",
    "slope",
    "curvature",
    "peaks",
)
NAMES = (
    *(f"{name}_{level}" for level in _LEVELS for name in _AT_EACH_LEVEL),
    *(f"power_{edge}" for edge in _RING_EDGES[1:]),
    *(f"light_{edge}" for edge in _ANNULUS_EDGES[1:]),
    *_OF_THE_LIGHT,
)

# Joins neighbours within an image, and never two images of a stack.
_IN_PLANE = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))
_TINY = 1e-6


def shape_features(images: np.ndarray) -> np.ndarray:
    """Square images (n, side, side), scaled from 0 to 1, to float32 features (n, len(NAMES)).

    Quantities that span decades are given as logarithms.
    """
    images = np.asarray(images, np.float32)
    columns = [column for level in _LEVELS for column in _outlines(images > level)]
    columns += [*_ring_power(images).T, *_annuli(images).T, *_moments(images), *_texture(images)]
    return np.column_stack(columns).astype(np.float32)


def _outlines(masks: np.ndarray) -> list[np.ndarray]:
    side = masks.shape[1]
    labels, total = ndimage.label(masks, _IN_PLANE)
    # Labels rise from each image to the next, so each image owns a run of them.
    last = np.maximum.accumulate(labels.max(axis=(1, 2)))
    islands = np.diff(last, prepend=0)
    sizes = np.bincount(labels[masks], minlength=total + 1)
    main = np.array(
        [
            end - n + 1 + sizes[end - n + 1 : end + 1].argmax() if n else -1
            for end, n in zip(last, islands, strict=True)
        ],
        labels.dtype,
    )
    largest = labels == main[:, None, None]
    area, main_area = _count(masks), _count(largest)
    return [
        np.log(area / side**2 + 1e-3),
        np.log(_outline(masks) / side + 0.1),
        np.log1p(islands),
        np.log1p(islands - _euler_number(masks)),
        (main_area + 1) / (area + 1),
        np.log((_outline(largest) + 4) / np.sqrt(main_area + 1)),
    ]


def _count(masks: np.ndarray) -> np.ndarray:
    return np.array([np.count_nonzero(mask) for mask in masks])


def _outline(masks: np.ndarray) -> np.ndarray:
    return _count(masks[:, 1:] != masks[:, :-1]) + _count(masks[:, :, 1:] != masks[:, :, :-1])


def _euler_number(masks: np.ndarray) -> np.ndarray:
    """Islands less holes: the corners, less the edges, plus the faces of the pixels."""
    padded = np.pad(masks, ((0, 0), (1, 1), (1, 1)))
    rows, columns = padded[:, 1:] | padded[:, :-1], padded[:, :, 1:] | padded[:, :, :-1]
    corners = rows[:, :, 1:] | rows[:, :, :-1]
    return _count(corners) - _count(rows) - _count(columns) + _count(masks)


@cache
def _rings(side: int) -> np.ndarray:
    """Weights that give the mean power in each ring, and then the total."""
    radius = np.hypot(*np.meshgrid(fft.rfftfreq(side, 1 / side), fft.fftfreq(side, 1 / side)))
    # Half of the plane is stored, so all but its outer columns stand for two frequencies.
    twice = np.where(2 * np.arange(side // 2 + 1) % side, 2, 1) * np.ones((side, 1))
    total = twice.reshape(-1, 1).astype(np.float32)
    return np.hstack([_averaging(radius, _RING_EDGES, twice), total])


@cache
def _annulus_weights(side: int) -> np.ndarray:
    axis = np.linspace(-1, 1, side)
    return _averaging(np.hypot(axis, axis[:, None]), _ANNULUS_EDGES, np.ones((side, side)))


def _averaging(radius: np.ndarray, edges: tuple[float, ...], weight: np.ndarray) -> np.ndarray:
    inside = np.digitize(radius.ravel(), edges)[:, None] == np.arange(1, len(edges))
    weights = inside * weight.reshape(-1, 1)
    return (weights / np.maximum(weights.sum(axis=0), 1)).astype(np.float32)


def _ring_power(images: np.ndarray) -> np.ndarray:
    """The share of the variance at each angular scale."""
    side = images.shape[1]
    # A cut through bright emission at the edge would otherwise pass for fine structure.
    taper = np.minimum(np.sin(np.pi * (np.arange(side) + 0.5) / side) * 2, 1) ** 2
    level = images.mean(axis=(1, 2), keepdims=True)
    transform = fft.rfft2((images - level) * np.outer(taper, taper).astype(np.float32))
    power = (transform.real**2 + transform.imag**2).reshape(len(images), -1)
    rings, total = np.hsplit(power @ _rings(side), [-1])
    return np.log(rings / (total + _TINY) + 1e-9)


def _annuli(images: np.ndarray) -> np.ndarray:
    return np.sqrt(images.reshape(len(images), -1) @ _annulus_weights(images.shape[1]))


def _moments(images: np.ndarray) -> list[np.ndarray]:
    """Of the squared image, in which the source outweighs the background."""
    axis = np.linspace(-1, 1, images.shape[1])
    weight = images.astype(float) ** 2 + _TINY**2
    weight /= weight.sum(axis=(1, 2), keepdims=True)
    x0, y0 = weight.sum(axis=1) @ axis, weight.sum(axis=2) @ axis
    xs, ys = ((axis - centre[:, None])[..., None] ** np.arange(5) for centre in (x0, y0))
    m = (xs.mT @ weight.mT @ ys).transpose(1, 2, 0)
    variance = m[2, 0] + m[0, 2] + _TINY
    return [
        np.sqrt(np.hypot(x0, y0)),
        np.log(variance) / 2,
        np.hypot(m[2, 0] - m[0, 2], 2 * m[1, 1]) / variance,
        np.sqrt(np.hypot(m[3, 0] + m[1, 2], m[2, 1] + m[0, 3]) / variance**1.5),
        np.sqrt(np.hypot(m[3, 0] - 3 * m[1, 2], 3 * m[2, 1] - m[0, 3]) / variance**1.5),
        np.log((m[4, 0] + 2 * m[2, 2] + m[0, 4]) / variance**2 + _TINY),
    ]


def _texture(images: np.ndarray) -> list[np.ndarray]:
    def mean(values: np.ndarray) -> np.ndarray:
        return values.mean(axis=(1, 2))

    level = mean(images) + _TINY
    ordered = np.sort(images.reshape(len(images), -1), axis=1)
    ranks = np.linspace(-1, 1, ordered.shape[1], dtype=np.float32)
    inner = images[:, 1:-1, 1:-1]
    up, down, left, right = (
        images[:, 2:, 1:-1],
        images[:, :-2, 1:-1],
        images[:, 1:-1, :-2],
        images[:, 1:-1, 2:],
    )
    highest = np.maximum(np.maximum(up, down), np.maximum(left, right))
    return [
        mean(np.abs(images - images[:, ::-1, ::-1])) / level,
        ordered @ ranks / (level * len(ranks)),
        np.log(level),
        ordered.std(axis=1),
        np.log(mean(np.sqrt((up - down) ** 2 + (left - right) ** 2)) / level + 1e-3),
        np.log(mean(np.abs(up + down + left + right - 4 * inner)) / level + 1e-3),
        np.log1p(_count((inner > highest) & (inner > _LEVELS[0]))),
    ]
