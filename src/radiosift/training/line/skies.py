"""Random telescopes, populations and faults, so that the network assumes none in particular."""

import math
from dataclasses import replace

import numpy as np
from astropy.table import Table

from radiosift.core.grid import BEAM_PIX, CHANNEL_KMS, Grid
from radiosift.core.spectral_axis import C_KMS
from radiosift.line.detect.scan import standard_grid
from radiosift.simulate import Artefacts, Mock, Population, Telescope
from radiosift.simulate.galaxies import Template
from radiosift.simulate.real_noise import RealNoise
from radiosift.simulate.shapes import SHAPES

# Above any seed that a person would type, so that no benchmark or test meets a training cube.
FIRST_SEED = 2**32

_GRID_VOXELS = 8e6
# Channels finer than this are left unbinned, as in a search for narrow lines.
_FINE_KMS = 3.5
_REAL_NOISE_SHARE = 0.15

HI, DISTANT, ANY, NARROW = "HI survey", "distant galaxies", "any shape", "narrow lines"
WORLDS = (HI, DISTANT, HI, ANY, HI, NARROW, *(HI, DISTANT) * 5, HI, ANY, HI, HI)
"""The kinds of sky, which the mocks take in turn."""
# For each, (chance, low, high) ranges of channel width in km/s. Wherever there are discs, they are
# the same share of the sources, so that the network does not tell them by the channels.
_USUAL_KMS = ((0.5, 10.5, 19), (0.27, 6, 10), (0.05, _FINE_KMS, 6), (0.18, 19, 45))
_ANY_KMS = (
    *((0.84 * chance, low, high) for chance, low, high in _USUAL_KMS),
    (0.1, 45, 100),
    (0.06, 100, 200),
)
_CHANNELS_KMS = {HI: _USUAL_KMS, DISTANT: _ANY_KMS, ANY: _ANY_KMS, NARROW: ((1, 2, _FINE_KMS),)}


def world_and_seed(number: int) -> tuple[str, int]:
    """Each kind of sky has its own run of seeds, so that a change of mix keeps the same mocks."""
    rounds, turn = divmod(number, len(WORLDS))
    world = WORLDS[turn]
    earlier = rounds * WORLDS.count(world) + WORLDS[:turn].count(world)
    return world, FIRST_SEED + earlier * len(_CHANNELS_KMS) + list(_CHANNELS_KMS).index(world)


def random_mock(
    number: int,
    templates: tuple[Template, ...],
    catalogue: Table | None,
    noises: tuple[RealNoise, ...],
) -> Mock:
    world, seed = world_and_seed(number)
    rng = np.random.default_rng(seed)
    channel_kms = _one_of(rng, *_CHANNELS_KMS[world])
    telescope, noise = _telescope(rng, channel_kms), None
    if noises and rng.random() < _REAL_NOISE_SHARE:
        noise = noises[rng.integers(len(noises))]
        telescope = noise.telescope(Telescope(channel_hz=telescope.channel_hz, cutoff=1.2))
    pixels = max(min(telescope.beam_pix / BEAM_PIX, telescope.beam_axes_pix[1] / 2), 1)
    channels = 1 if world == NARROW else max(round(CHANNEL_KMS / channel_kms), 1)
    cubelet = rng.random() < 0.12
    length = int(rng.integers(20, 60) if cubelet else rng.choice([96, 160, 256, 320]))
    length = min(length, int(15_000 / channel_kms))
    # Oversampled cubes cost more to make, so they are smaller.
    voxels = _GRID_VOXELS / (pixels**2 * channels) ** 0.4
    side = rng.uniform(40, 160) if cubelet else math.sqrt(voxels / length)
    # A long beam leaves room for fewer sources.
    area = side**2 * min(pixels * BEAM_PIX / telescope.beam_pix, 1) ** 2
    count = math.ceil(length * area / rng.uniform(14e3, 32e3))
    width = 16 * round(side * pixels / 16)
    population = Population(
        count=count,
        faintest=3.8,
        slope=rng.uniform(0.9, 1.5),
        diameter_scatter=rng.uniform(0.5, 0.7),
        largest_beams=14,
        rotation_scatter=0.5,
        pair_fraction=rng.uniform(0, 0.1),
        whole=rng.random() < 0.6,
        disturbed_fraction=0.35,
        # Or a positive neighbour would make a peak seem real, and a negative one false. Negative
        # candidates would then be no fair sample of the false ones.
        absorbing_fraction=0.5,
        giants=int(rng.integers(1, 3 if cubelet else 6)) * (rng.random() < 0.6),
    )
    if world == HI:
        population = _hi_survey(rng, population, templates, catalogue)
    else:
        population = _other_lines(rng, population, world, channel_kms, length * channels)
    return Mock(
        shape=(length * channels, width, width),
        telescope=telescope,
        population=population,
        artefacts=_artefacts(rng, side**2 / 512**2) if rng.random() < 0.4 else Artefacts(),
        noise=noise,
        seed=seed,
    )


def search_grid(mock: Mock) -> Grid:
    """The grid on which a mock's examples are found."""
    grid = standard_grid(mock.cube())
    fine = np.median(grid.cube.spectral.width_kms) < _FINE_KMS
    return replace(grid, binning=1) if fine else grid


def _hi_survey(
    rng: np.random.Generator,
    usual: Population,
    templates: tuple[Template, ...],
    catalogue: Table | None,
) -> Population:
    """Rotating discs, both models and real ones."""
    nearby = rng.random() < 0.12
    return replace(
        usual,
        count=math.ceil(usual.count / 3) if nearby else usual.count,
        faintest=6 if nearby else usual.faintest,
        diameter_beams=rng.uniform(3.5, 6) if nearby else 0.8 * 2.8 ** rng.random(),
        rotation_kms=rng.uniform(15, 60) if rng.random() < 0.08 else rng.uniform(85, 140),
        templates=templates,
        template_fraction=0.3,
        catalogue=catalogue if rng.random() < 0.15 else None,
    )


def _other_lines(
    rng: np.random.Generator, usual: Population, world: str, channel_kms: float, channels: int
) -> Population:
    """Points and small sources with simple profiles, or else sources of any size and shape."""
    narrowest, widest = {
        DISTANT: (80, 1100),
        ANY: (0.6 * channel_kms, 1500),
        NARROW: (0.6 * channel_kms, 30 * channel_kms),
    }[world]
    widest = max(min(widest, channels * channel_kms / 2), narrowest)
    if world == DISTANT or rng.random() < 0.35:
        return replace(
            usual,
            shapes=("gaussian",) * 4 + ("box", "box", "double"),
            width_kms=(narrowest, widest),
            point_fraction=rng.uniform(0.2, 0.6),
            diameter_beams=rng.uniform(0.7, 1.8),
            giants=0,
        )
    return replace(
        usual,
        count=math.ceil(usual.count / 2),
        faintest=4.5,
        shapes=("gaussian", *SHAPES),
        width_kms=(narrowest, min(widest, 60 * channel_kms)),
        diameter_beams=rng.uniform(2, 5),
    )


def _one_of(rng: np.random.Generator, *ranges: tuple[float, float, float]) -> float:
    """A uniform draw from one of several (chance, low, high) ranges."""
    _, low, high = ranges[rng.choice(len(ranges), p=[chance for chance, _, _ in ranges])]
    return rng.uniform(low, high)


def _telescope(rng: np.random.Generator, channel_kms: float) -> Telescope:
    power = _one_of(
        rng, (0.78, 0.9, 1.3), (0.06, 1.3, 2), (0.06, 2, 2), (0.05, 0, 0.9), (0.05, 0, 0)
    )
    ratio = _one_of(rng, (0.38, 1, 1), (0.41, 1, 1.4), (0.13, 1.4, 2.2), (0.08, 2.2, 5.2))
    beam_pix = _one_of(rng, (0.66, 2.2, 2.9), (0.22, 2.9, 4), (0.06, 4, 5.2), (0.06, 1.4, 2.2))
    if ratio > 2.2:
        beam_pix = rng.uniform(1.8, 2.6) * ratio**0.5
    # Noise that is made by filtering has no longest baseline and no white floor.
    endless = rng.random() < 0.15 and power < 1.3
    return Telescope(
        beam_pix=beam_pix,
        beam_ratio=ratio,
        beam_pa_deg=rng.uniform(0, 180),
        channel_hz=channel_kms / C_KMS * Telescope.frequency_hz,
        noise_power=power,
        cutoff=_one_of(rng, (0.45, 1, 1.4), (0.55, 1.4, 2.5)) if power and not endless else 9,
        hole=_one_of(rng, (0.6, 0, 0), (0.4, 0.01, 0.06)),
        floor=10 ** (-7 if endless else _one_of(rng, (0.8, -4, -2.5), (0.2, -2.5, -1.5))),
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
