"""Patterns that bad calibration leaves around a bright source.

Each takes offsets x + iy in beams and the pattern's reach, and returns an image of any scale.
"""

import numpy as np
from scipy import fft


def _beams(offsets: np.ndarray, places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    x, y = offsets[0].real, offsets[:, 0].imag
    across, down = (
        16.0 ** -np.minimum((axis - part[:, None]) ** 2, 20)
        for axis, part in ((x, places.real), (y, places.imag))
    )
    return (down.T * weights) @ across


def rings(rng: np.random.Generator, offsets: np.ndarray, reach: float) -> np.ndarray:
    """Rings that may be stronger on some sides, or change sign across the source."""
    turned = offsets * np.exp(2j * np.pi * rng.random())
    radius = np.hypot(turned.real, turned.imag * rng.uniform(0.75, 1))
    sides = np.cos(rng.integers(1, 5) * np.angle(turned))
    mix = rng.choice([0, rng.random(), 1])
    waves = np.cos(2 * np.pi * (radius / rng.uniform(1.6, 4.5) + rng.random()))
    return (
        waves * (1 - mix + mix * sides) * np.exp(-3 * radius / reach) * -np.expm1(-(radius**2) / 3)
    )


def spokes(rng: np.random.Generator, offsets: np.ndarray, reach: float) -> np.ndarray:
    """Ridges through the source, with troughs beside them, perhaps broken into beads."""
    radius, count = np.abs(offsets), rng.integers(2, 9)
    regular = np.pi * (np.arange(count) / count + rng.random())
    angles = regular if rng.random() < 0.5 else rng.uniform(0, np.pi, count)
    pattern, beading, odd = (
        np.zeros(offsets.shape),
        rng.choice([0, rng.random()]),
        rng.random() < 0.4,
    )
    for angle in angles:
        turned = offsets * np.exp(1j * angle)
        across = np.clip(turned.imag / rng.uniform(0.5, 0.9), -8, 8)
        ridge = (1.6 * across if odd else 1 - across**2) * np.exp(-(across**2) / 2)
        beads = 1 + beading * np.cos(2 * np.pi * turned.real / rng.uniform(2, 5))
        pattern += rng.uniform(0.4, 1) * ridge * beads
    return pattern * np.exp(-2.5 * radius / reach) * -np.expm1(-(radius**2) / 6)


def _ghosts(rng: np.random.Generator, offsets: np.ndarray, reach: float, sign: int) -> np.ndarray:
    count = rng.integers(2, 12)
    radius = rng.uniform(1.8, max(0.6 * reach, 3), count)
    places = radius * np.exp(2j * np.pi * rng.random(count))
    weights = rng.choice([-1, 1], count) * rng.uniform(0.5, 1, count) / np.sqrt(radius)
    return _beams(offsets, np.append(places, -places), np.append(weights, sign * weights))


def symmetric(rng: np.random.Generator, offsets: np.ndarray, reach: float) -> np.ndarray:
    """Beam-sized sidelobes in equal pairs, as amplitude errors give."""
    return _ghosts(rng, offsets, reach, 1)


def antisymmetric(rng: np.random.Generator, offsets: np.ndarray, reach: float) -> np.ndarray:
    """Beam-sized sidelobes in opposite pairs, as phase errors give."""
    return _ghosts(rng, offsets, reach, -1)


def ripples(rng: np.random.Generator, offsets: np.ndarray, reach: float) -> np.ndarray:
    """Random gain errors on a few patches of the aperture plane."""
    side, step = len(offsets), offsets[0, 1].real - offsets[0, 0].real
    k = fft.fftfreq(side, step) + 1j * fft.fftfreq(side, step)[:, None]
    count = rng.integers(4, 40)
    centres = rng.uniform(0.1, 0.75, count) * np.exp(2j * np.pi * rng.random(count))
    gains = rng.normal(size=count) + 1j * rng.normal(size=count) * rng.choice([0, 1, 5])
    width = rng.uniform(0.7, 2) / reach
    errors = _beams(k / width, centres / width, gains)
    radius = np.abs(offsets)
    return fft.fftshift(fft.ifft2(errors).real) * -np.expm1(-(radius**2) / 3) / np.sqrt(2 + radius)


def bowl(rng: np.random.Generator, offsets: np.ndarray, reach: float) -> np.ndarray:
    """The trough that missing short baselines leave."""
    return -np.exp(-((np.abs(offsets) / (reach * rng.uniform(0.2, 0.5))) ** 2))


STYLES = {each.__name__: each for each in (rings, spokes, symmetric, antisymmetric, ripples, bowl)}
