"""Line sources that are not rotating discs, as clouds of gas particles."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.simulate.galaxies import Cloud, centred

# Multiples of these fill the unit square more evenly than random numbers do.
_EVEN_STEPS = np.array([0.7548776662466927, 0.5698402909980532])

_Particles = tuple[np.ndarray, np.ndarray, float]
"""Places on the sky as complex numbers, and velocities and their dispersion in line widths."""


def _even(particles: int) -> np.ndarray:
    """Shape (3, particles): points that fill the unit cube evenly."""
    steps = np.arange(particles) + 0.5
    return np.vstack([steps / particles, np.outer(_EVEN_STEPS, steps) % 1])


def _ellipse(rng: np.random.Generator, particles: int) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian on the sky, and a unit normal for each particle that may rise along it."""
    enclosed, turn, free = _even(particles)
    sky = np.sqrt(-2 * np.log1p(-enclosed)) * np.exp(2j * np.pi * turn)
    ordered = rng.uniform(0, 0.9) * (rng.random() < 0.4)
    normal = ordered * sky.real + np.sqrt(1 - ordered**2) * special.ndtri(free)
    return sky.real + 1j * sky.imag * min(rng.uniform(0.3, 1.4), 1), normal


def _gaussian(rng: np.random.Generator, particles: int) -> _Particles:
    sky, normal = _ellipse(rng, particles)
    share = 0.9
    return sky, share * normal / FWHM_PER_SIGMA, np.sqrt(1 - share**2) / FWHM_PER_SIGMA


def _box(rng: np.random.Generator, particles: int) -> _Particles:
    sky, normal = _ellipse(rng, particles)
    return sky, special.ndtr(normal) - 0.5, rng.uniform(0.02, 0.15)


def _double(rng: np.random.Generator, particles: int) -> _Particles:
    """Two peaks of unequal height."""
    sky, normal = _ellipse(rng, particles)
    dispersion = rng.uniform(0.1, 0.2)
    return sky, (normal > rng.uniform(-0.5, 0.5)) * (1 - FWHM_PER_SIGMA * dispersion), dispersion


def _shell(rng: np.random.Generator, particles: int) -> _Particles:
    """An expanding sphere, or the ring that is left of one without its caps."""
    height, turn, depth = _even(particles)
    towards = (2 * height - 1) * min(rng.uniform(0.3, 1.5), 1)
    radius = np.sqrt(1 - towards**2) * (1 - rng.uniform(0.05, 0.4) * depth)
    return radius * np.exp(2j * np.pi * turn), towards / np.ptp(towards), rng.uniform(0.04, 0.2)


def _tail(rng: np.random.Generator, particles: int) -> _Particles:
    """A curved filament that may fade along its length."""
    along, *across = _even(particles)
    along **= rng.uniform(1, 2.5)
    spread = special.ndtri(across)
    sky = along + 1j * rng.normal(0, 0.4) * along**2
    sky += rng.uniform(0.03, 0.12) * (spread[0] + 1j * spread[1])
    dispersion = rng.uniform(0.1, 0.4)
    return sky, along * (1 - FWHM_PER_SIGMA * dispersion), dispersion


def _clumps(rng: np.random.Generator, particles: int) -> _Particles:
    """A few overlapping clouds."""
    count = rng.integers(2, 7)
    which, *across = _even(particles)
    clump = np.searchsorted(np.cumsum(rng.dirichlet(np.full(count, 3))), which)
    x, y = rng.uniform(-1, 1, (2, count))[:, clump] + rng.uniform(0.3, 0.6) * special.ndtri(across)
    return x + 1j * y, rng.uniform(-0.4, 0.4, count)[clump], rng.uniform(0.15, 0.3)


SHAPES: dict[str, Callable[[np.random.Generator, int], _Particles]] = {
    "gaussian": _gaussian,
    "box": _box,
    "double": _double,
    "shell": _shell,
    "tail": _tail,
    "clumps": _clumps,
}
"""The first three are Gaussian on the sky, and are named for their line profiles."""


def shaped(shape: str, rng: np.random.Generator, particles: int, width_kms: float) -> Cloud:
    """A source of one of SHAPES, whose line has a FWHM of about `width_kms`."""
    sky, velocity, dispersion = SHAPES[shape](rng, particles)
    xy = np.stack([sky.real, sky.imag])
    return replace(centred(xy, velocity * width_kms, dispersion * width_kms, np.nan), shape=shape)
