"""Where a classifier looked, found by dimming one part of a source at a time."""

import numpy as np
from scipy import ndimage

from radiosift.morphology.classifier import Classifier
from radiosift.morphology.pictures import BEAM_PIX

_MOST_PARTS = 8
_SOURCE_LEVEL = 0.03
_LEFT = 0.15


def attention(classifier: Classifier, picture: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each pixel of a picture (band, y, x): the loss of its class when dimmed."""
    lit = np.argwhere(picture[0] > _SOURCE_LEVEL)
    if not len(lit):
        return np.zeros(picture.shape[1:])
    parts = _parts(lit, picture[0][tuple(lit.T)])
    masks = np.zeros((parts.max() + 1, *picture.shape[1:]), np.float32)
    masks[parts, *lit.T] = 1
    masks = np.minimum(ndimage.gaussian_filter(masks, BEAM_PIX / 3, axes=(1, 2)) * 1.5, 1)
    dimmed = picture * (1 - (1 - _LEFT) * masks[:, None])
    # A picture's peak is always one, so a fainter copy would be unlike any that the model knows.
    peaks = np.maximum(dimmed.max(axis=(2, 3), keepdims=True), 1e-6)
    dimmed *= picture.max(axis=(1, 2), keepdims=True) / peaks
    trials = np.concatenate([picture[None], dimmed])
    chances = classifier(trials, np.repeat(numbers[None], len(trials), axis=0))
    chosen = np.log(chances[:, chances[0].argmax()] + 1e-9)
    losses = np.maximum(chosen[0] - chosen[1:], 0) if len(masks) > 1 else np.ones(1)
    heat = np.tensordot(losses, masks, 1) / np.maximum(masks.sum(axis=0), 1)
    return heat / max(heat.max(), 1e-9)


def _parts(places: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each pixel's part. Parts gather round bright pixels that are far from each other."""
    distances = [np.hypot(*(places - places[values.argmax()]).T)]
    while len(distances) < _MOST_PARTS:
        nearest = np.min(distances, axis=0)
        gains = np.where(nearest > 1.5 * BEAM_PIX, nearest * values, 0)
        if not gains.any():
            break
        distances.append(np.hypot(*(places - places[gains.argmax()]).T))
    return np.argmin(distances, axis=0)
