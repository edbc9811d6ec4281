"""Toy radio galaxies, as FIRST would show them, from which a classifier learns before real ones.

Each arm is a string of Gaussian clumps along a curve. Places are complex numbers, in pixels.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.morphology.pictures import BEAM_PIX, SIDE

SHARES = {"FRI": 0.33, "FRII": 0.3, "compact": 0.07, "bent": 0.3}
CLASSES = list(SHARES)

# The mean and spread of logarithms.
_LENGTHS = {"FRI": (2.8, 0.55), "FRII": (2.2, 0.8), "bent": (3.0, 0.45)}
_SNRS = {"FRI": (4.1, 0.9), "FRII": (5.3, 1.7), "compact": (6.5, 1.7), "bent": (4.1, 0.9)}
_CLUMPS = 24
_NOISE_SIDE = 1000


class Clumps(NamedTuple):
    places: np.ndarray
    fluxes: np.ndarray
    widths: np.ndarray


def _scatter(rng, *count):
    return rng.normal(size=count) + 1j * rng.normal(size=count)


def _arm(rng, hot_spot, heading, turn, length, width):
    along = (np.arange(_CLUMPS) + rng.random(_CLUMPS)) / _CLUMPS
    wander = np.cumsum(rng.normal(0, 0.03 if hot_spot else 0.07, _CLUMPS))
    headings = heading + turn * along ** rng.uniform(0.4, 1.5) + wander
    if hot_spot:
        fluxes = np.exp((along - 1) / rng.uniform(0.1, 0.6)) + rng.uniform(0, 0.05)
        widths = width * (1.15 - along) ** 0.7 * rng.uniform(0.5, 1.5)
        fluxes[-1] += 1.5 * fluxes.sum() * rng.random() ** 2
        widths[-1] *= rng.uniform(0.2, 1.5)
    else:
        beyond = along - rng.uniform(0, 0.55)
        fading = np.where(beyond < 0, rng.uniform(0.05, 0.5), rng.uniform(0.2, 2))
        fluxes = np.exp(-np.abs(beyond) / fading)
        widths = width * (0.1 + along ** rng.uniform(0.7, 1.6)) * rng.uniform(0.5, 1.8)
    fluxes *= np.exp(ndimage.gaussian_filter1d(rng.normal(0, rng.uniform(0.5, 1.8), _CLUMPS), 1))
    places = np.cumsum(np.exp(1j * headings)) * length / _CLUMPS
    return Clumps(places + 0.7 * widths * _scatter(rng, _CLUMPS), fluxes / fluxes.sum(), widths)


def _extended(kind, rng):
    length = np.clip(rng.lognormal(*_LENGTHS[kind]), 1.5, 60)
    hot_spots = kind == "FRII" or (kind == "bent" and rng.random() < 0.2)
    slight = abs(rng.normal(0, 0.15 if kind == "FRI" else 0.1))
    bend = rng.uniform(0.25, 1.5) if kind == "bent" else slight
    # Part of the bend is a kink at the host, and the rest a curve. A twist makes an S.
    kink, twist, axis = rng.random() ** 1.5, rng.normal(0, 0.3), rng.uniform(0, 2 * np.pi)
    width, lopsided = (
        length * rng.lognormal(-2.1, 0.4),
        rng.lognormal(0, 0.7 if kind == "FRI" else 0.45),
    )
    parts = []
    for side in (1, -1):
        heading, turn = (
            axis + side * (np.pi / 2 - bend * kink),
            twist - 2 * side * bend * (1 - kink),
        )
        arm = _arm(rng, hot_spots, heading, turn, length * rng.lognormal(0, 0.22), width)
        parts.append(arm._replace(fluxes=arm.fluxes * lopsided**side))
    core = rng.lognormal(-1.1 if kind == "FRI" else -1.9, 1.2)
    parts.append(Clumps([0], [core * (not hot_spots or rng.random() < 0.45)], [0]))
    places, fluxes, widths = map(np.concatenate, zip(*parts, strict=True))
    # Catalogues centre some sources on their light, and a few on their peak.
    if (choice := rng.random()) < (0.6 if kind == "bent" else 0.25):
        places -= np.average(places, weights=fluxes) * rng.uniform(0.5, 1)
    elif choice > 0.93:
        places -= places[np.argmax(fluxes / (widths**2 + 2))]
    return Clumps(places, fluxes, widths)


def _compact(rng):
    offset = rng.uniform(0, 2) * np.exp(2j * np.pi * rng.random())
    return Clumps(np.array([0, offset]), np.array([1, rng.random() ** 3]), rng.uniform(0, 0.4, 2))


@cache
def _noise():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(_NOISE_SIDE,) * 2), 1)
    return noise / noise.std()


def galaxy(kind, rng):
    """In 8 bits, and floored at three times the noise, as the published sets are."""
    places, fluxes, widths = _compact(rng) if kind == "compact" else _extended(kind, rng)
    others = rng.poisson(0.3)
    places = np.append(places + 0.4 * _scatter(rng), rng.uniform(-70, 70, (others, 2)) @ [1, 1j])
    fluxes = np.append(fluxes, fluxes.sum() * rng.lognormal(-3, 1.2, others))
    variances = (0.7 * np.append(widths, np.zeros(others))) ** 2 + (BEAM_PIX / FWHM_PER_SIGMA) ** 2
    axis = np.arange(SIDE)[:, None] - (SIDE - 1) / 2
    down, across = (
        np.exp(-0.5 * np.minimum((axis - part) ** 2 / variances, 40))
        for part in (places.imag, places.real)
    )
    image = down * (fluxes / variances) @ across.T
    y, x = rng.integers(_NOISE_SIDE - SIDE, size=2)
    snr = np.clip(rng.lognormal(*_SNRS[kind]), 14, 1e4)
    image = np.maximum(image / image.max() + (_noise()[y : y + SIDE, x : x + SIDE] - 3) / snr, 0)
    return (255 * image / image.max()).astype(np.uint8)


def write_galaxies(path, count, seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(CLASSES, count, p=list(SHARES.values()))
    np.savez_compressed(path, images=[galaxy(kind, rng) for kind in labels], labels=labels)
