"""Galaxies as clouds of gas particles: rotating-disc models and real templates."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from astropy.io import fits

from radiosift.core.sampling import DIAMETER_PER_FWHM, FWHM_PER_SIGMA
from radiosift.errors import InputError

DISC = "disc"


@dataclass(frozen=True)
class Cloud:
    """Equal-flux particles with zero mean position and velocity.

    Attributes
    ----------
    xy : ndarray, shape (2, n)
        In HI diameters; the receding side lies towards +x.
    velocity_kms : ndarray, shape (n,)
    dispersion_kms : float
        The Gaussian spread of each particle.
    inclination_deg : float
        NaN if the source is not a disc.
    """

    xy: np.ndarray
    velocity_kms: np.ndarray
    dispersion_kms: float
    inclination_deg: float
    shape: str = DISC


def centred(xy: np.ndarray, velocity: np.ndarray, dispersion: float, inclination: float) -> Cloud:
    """Move particles to zero mean, and scale their places to a diameter of one."""
    xy = xy - xy.mean(axis=1, keepdims=True)
    fwhm = FWHM_PER_SIGMA * np.sqrt(np.linalg.eigvalsh(xy @ xy.T / xy.shape[1])[-1])
    return Cloud(
        xy / (fwhm * DIAMETER_PER_FWHM), velocity - velocity.mean(), dispersion, inclination
    )


def disc(
    rng: np.random.Generator, particles: int, rotation_kms: float, inclination_deg: float
) -> Cloud:
    """A disc with a random profile, rotation curve, lopsidedness, spiral arms and warp."""
    radii = np.linspace(0, 2, 64)
    if rng.random() < 0.25:
        density = np.exp(-radii / rng.uniform(0.25, 0.4)) * (radii < rng.uniform(1.0, 1.6))
    else:
        density = np.exp(-0.5 * ((radii - rng.uniform(0, 0.5)) / rng.uniform(0.25, 0.42)) ** 2)
    enclosed = np.cumsum(density * radii)
    radius = np.interp((np.arange(particles) + 0.5) / particles, enclosed / enclosed[-1], radii)
    # The golden angle spreads particles evenly, so that few make a smooth disc.
    azimuth = np.arange(particles) * np.pi * (3 - np.sqrt(5))
    azimuth += rng.uniform(0, 0.35) * np.sin(azimuth + rng.uniform(0, 2 * np.pi))
    winding = rng.uniform(3, 10) * radius + rng.uniform(0, 2 * np.pi)
    azimuth += rng.uniform(0, 0.3) * np.sin(2 * azimuth - winding)
    turnover = rng.uniform(0.5, 1.6) * np.clip(0.2 * (110 / rotation_kms) ** 0.7, 0.06, 0.45)
    speed = rotation_kms * np.tanh(radius / turnover) / np.tanh(1 / turnover)
    tilt = np.radians(inclination_deg)
    height = rng.uniform(0.02, 0.08) * rng.standard_normal(particles)
    across = radius * np.sin(azimuth) * np.cos(tilt) + height * np.sin(tilt)
    twist = rng.normal(0, 0.25) * np.maximum(radius - 0.6, 0)
    sky = (radius * np.cos(azimuth) + 1j * across) * np.exp(1j * twist)
    velocity = speed * np.cos(azimuth) * np.sin(tilt)
    return centred(np.stack([sky.real, sky.imag]), velocity, rng.uniform(6, 13), inclination_deg)


def disturbed(cloud: Cloud, rng: np.random.Generator) -> Cloud:
    """Give a disc what real ones have: lagging gas, a turbulent part, and a ragged outer disc."""
    count = len(cloud.velocity_kms)
    xy, velocity = cloud.xy.copy(), cloud.velocity_kms.copy()
    radius = np.hypot(*xy)
    velocity *= 1 + rng.normal(0, 0.3) * (np.minimum(radius, 1) - 0.3)
    lagging = rng.random(count) < rng.uniform(0, 0.25)
    velocity[lagging] *= rng.uniform(0.5, 1, lagging.sum())
    turbulent = rng.random(count) < rng.uniform(0, 0.5)
    velocity[turbulent] += rng.normal(0, rng.uniform(6, 22), turbulent.sum())
    outer = rng.random(count) < rng.uniform(0, 0.25)
    stretch = rng.uniform(1.2, 2.0, outer.sum())
    twist = np.exp(1j * rng.normal(0, 0.6) * (stretch - 1))
    moved = (xy[0, outer] + 1j * xy[1, outer]) * stretch * twist
    xy[:, outer] = moved.real, moved.imag
    return centred(xy, velocity, cloud.dispersion_kms, cloud.inclination_deg)


@dataclass(frozen=True)
class Template:
    """A real galaxy: a blanked cube with a velocity axis in m/s."""

    path: Path
    inclination_deg: float

    @cached_property
    def _voxels(self) -> tuple[np.ndarray, np.ndarray, float]:
        data, header = fits.getdata(self.path, header=True, memmap=False)
        data = np.clip(np.nan_to_num(data), 0, None).astype(float)
        return np.argwhere(data > 0).T, np.cumsum(data[data > 0]), header["CDELT3"] / 1e3

    def cloud(self, rng: np.random.Generator, particles: int) -> Cloud:
        """The galaxy, perhaps mirrored, with its velocities stretched by up to a fifth."""
        places, enclosed, channel_kms = self._voxels
        chosen = np.searchsorted(enclosed, (np.arange(particles) + 0.5) / particles * enclosed[-1])
        z, y, x = places[:, chosen] + rng.uniform(-0.5, 0.5, (3, particles))
        velocity = (z - z.mean()) * channel_kms * rng.uniform(0.8, 1.2)
        sky = x + 1j * y * rng.choice([-1, 1])
        sky *= np.exp(-1j * np.angle(np.sum(sky * velocity)))
        return centred(np.stack([sky.real, sky.imag]), velocity, 3.0, self.inclination_deg)


def read_templates(folder: Path, *, held_out: bool | None = None) -> tuple[Template, ...]:
    """The templates of the SKA Challenge 2 simulator: `metadata.txt` and `G01cr_*.fits` and so on.

    Every third is held out of training. `held_out` selects those, the others or (None) all.
    """
    index = folder / "metadata.txt"
    if not index.is_file():
        raise InputError(f"{folder} has no metadata.txt. Give a folder of galaxy templates.")
    try:
        rows = [line.split("#")[0].split() for line in index.read_text("utf-8").splitlines()]
        inclinations = {row[8]: float(row[4]) for row in rows if row}
    except (IndexError, ValueError):
        raise InputError(
            f"{index} cannot be read. Give the inclination in column 5 and the name in column 9."
        ) from None
    paths = sorted(path for path in folder.glob("*.fits") if path.name[:3] in inclinations)
    if not paths:
        raise InputError(f"{folder} has no FITS file that metadata.txt names. Add the galaxies.")
    return tuple(
        Template(path, inclinations[path.name[:3]])
        for number, path in enumerate(paths)
        if held_out in (None, number % 3 == 1)
    )
