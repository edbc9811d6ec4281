"""Kinds of source, as particles of equal flux.

Each function returns (3, n) places as (z, y, x), within about 1 of the origin, and the FWHM that
each particle has along z in the same unit.
"""

from collections.abc import Callable

import numpy as np

Particles = tuple[np.ndarray, float]

_COUNT = 60_000


def point(rng: np.random.Generator) -> Particles:
    """An unresolved source, with a Gaussian or a flat-topped line."""
    if rng.random() < 0.7:
        return np.zeros((3, 1)), 1.0
    return np.outer([1, 0, 0], np.linspace(-0.7, 0.7, _COUNT)), rng.uniform(0.1, 0.3)


def cloud(rng: np.random.Generator) -> Particles:
    """An elliptical Gaussian with a velocity gradient."""
    y, x = rng.normal(0, 0.35, (2, _COUNT)) * [[rng.uniform(0.3, 1)], [1]]
    return np.array([x * rng.uniform(0, 0.6), y, x]), 0.7


def disc(rng: np.random.Generator) -> Particles:
    """A rotating disc or ring with a flat rotation curve."""
    radius = np.sqrt(rng.uniform(rng.choice([0, 0.3]), 1, _COUNT)) ** rng.uniform(1, 2)
    azimuth, tilt = rng.uniform(0, 2 * np.pi, _COUNT), rng.uniform(0.3, 1.5)
    speed = 0.8 * np.tanh(radius / 0.2) * np.cos(azimuth)
    across = radius * np.sin(azimuth) * np.cos(tilt)
    return np.array([speed, across, radius * np.cos(azimuth)]), rng.uniform(0.1, 0.3)


def shell(rng: np.random.Generator) -> Particles:
    """A thin, expanding sphere."""
    directions = rng.standard_normal((3, _COUNT))
    unit = directions / np.linalg.norm(directions, axis=0)
    return unit * [[0.8], [1], [1]], rng.uniform(0.1, 0.3)


def tail(rng: np.random.Generator) -> Particles:
    """A compact head with a curved tail, which fades and drifts in velocity."""
    along = rng.random(_COUNT) ** rng.uniform(1, 2)
    path = np.array([(2 * along - 1) * 0.7, rng.uniform(0, 3) * along * (1 - along), 2 * along - 1])
    return path + rng.normal(0, 0.03, path.shape), 0.3


KINDS: dict[str, Callable[[np.random.Generator], Particles]] = {
    kind.__name__: kind for kind in (point, cloud, disc, shell, tail)
}
