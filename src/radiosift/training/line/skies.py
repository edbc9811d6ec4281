"""Random telescopes, populations and faults, so that the network assumes none in particular."""

import math

import numpy as np
from astropy.table import Table

from radiosift.core.grid import BEAM_PIX, CHANNEL_KMS
from radiosift.core.spectral_axis import C_KMS
from radiosift.simulate import Artefacts, Mock, Population, Telescope
from radiosift.simulate.galaxies import Template

# Above any seed that a person would type, so that no benchmark or test meets a training cube.
FIRST_SEED = 2**32

_GRID_VOXELS = 8e6


def random_mock(number: int, templates: tuple[Template, ...], catalogue: Table | None) -> Mock:
    rng = np.random.default_rng(FIRST_SEED + number)
    telescope = _telescope(rng)
    channel_kms = C_KMS * abs(telescope.channel_hz) / telescope.frequency_hz
    pixels, channels = (
        max(telescope.beam_pix / BEAM_PIX, 1),
        max(round(CHANNEL_KMS / channel_kms), 1),
    )
    cubelet = rng.random() < 0.12
    length = int(rng.integers(20, 60) if cubelet else rng.choice([96, 160, 224]))
    # Oversampled cubes cost more to make, so they are smaller.
    voxels = _GRID_VOXELS / (pixels**2 * channels) ** 0.4
    side = rng.uniform(40, 160) if cubelet else math.sqrt(voxels / length)
    count = math.ceil(length * side**2 / rng.uniform(16e3, 36e3))
    width = 16 * round(side * pixels / 16)
    nearby = rng.random() < 0.14
    population = Population(
        count=math.ceil(count / 3) if nearby else count,
        faintest=6 if nearby else 3.8,
        slope=rng.uniform(0.9, 1.5),
        diameter_beams=rng.uniform(3.5, 6) if nearby else 0.8 * 2.8 ** rng.random(),
        diameter_scatter=rng.uniform(0.5, 0.7),
        largest_beams=14,
        rotation_kms=rng.uniform(15, 60) if rng.random() < 0.08 else rng.uniform(85, 140),
        rotation_scatter=0.5,
        giants=int(rng.integers(1, 3 if cubelet else 6)) * (rng.random() < 0.6),
        pair_fraction=rng.uniform(0, 0.1),
        whole=rng.random() < 0.6,
        templates=templates,
        template_fraction=0.3,
        disturbed_fraction=0.35,
        catalogue=catalogue if rng.random() < 0.15 else None,
    )
    return Mock(
        shape=(length * channels, width, width),
        telescope=telescope,
        population=population,
        artefacts=_artefacts(rng, side**2 / 512**2) if rng.random() < 0.4 else Artefacts(),
        seed=FIRST_SEED + number,
    )


def _one_of(rng: np.random.Generator, *ranges: tuple[float, float, float]) -> float:
    """A uniform draw from one of several (chance, low, high) ranges."""
    _, low, high = ranges[rng.choice(len(ranges), p=[chance for chance, _, _ in ranges])]
    return rng.uniform(low, high)


def _telescope(rng: np.random.Generator) -> Telescope:
    power = _one_of(
        rng, (0.78, 0.9, 1.3), (0.06, 1.3, 2), (0.06, 2, 2), (0.05, 0, 0.9), (0.05, 0, 0)
    )
    channel_kms = _one_of(rng, (0.5, 10.5, 19), (0.32, 6, 10), (0.08, 3.5, 6), (0.1, 19, 45))
    return Telescope(
        beam_pix=_one_of(rng, (0.66, 2.2, 2.9), (0.22, 2.9, 4), (0.06, 4, 5.2), (0.06, 1.4, 2.2)),
        beam_ratio=_one_of(rng, (0.4, 1, 1), (0.45, 1, 1.4), (0.15, 1.4, 2.2)),
        beam_pa_deg=rng.uniform(0, 180),
        channel_hz=channel_kms / C_KMS * Telescope.frequency_hz,
        noise_power=power,
        cutoff=_one_of(rng, (0.45, 1, 1.4), (0.55, 1.4, 2.5)) if power else 9,
        hole=_one_of(rng, (0.6, 0, 0), (0.4, 0.01, 0.06)),
        floor=10 ** _one_of(rng, (0.8, -4, -2.5), (0.2, -2.5, -1.5)),
        ripple=_one_of(rng, (0.6, 0, 0), (0.4, -0.3, 0.3)),
        hanning=rng.random() < 0.35,
    )


def _artefacts(rng: np.random.Generator, area: float) -> Artefacts:
    """`area` is the field's, in units of 512^2 grid pixels."""

    def sometimes(chance: float, most: float) -> float:
        return rng.uniform(0, most) if rng.random() < chance else 0.0

    return Artefacts(
        continuum=round(area * sometimes(0.7, 1000)),
        continuum_amplitude=(0.1, rng.uniform(0.5, 3)),
        bright_continuum=round(area * sometimes(0.3, 150)),
        striped=sometimes(0.6, 0.2),
        stripe_amplitude=0.2 * 12 ** rng.random(),
        flagged=sometimes(0.5, 0.08),
        noisy=sometimes(0.4, 0.06),
        foreground=sometimes(0.3, 3) ** 2,
        uncleaned=rng.random() < 0.4,
        edge_noise=1 + sometimes(0.4, 2),
        round_field=rng.random() < 0.25,
    )
