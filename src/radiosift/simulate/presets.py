"""Named kinds of mock cube."""

import math
from dataclasses import replace

from radiosift.errors import InputError
from radiosift.simulate.artefacts import Artefacts
from radiosift.simulate.galaxies import Template
from radiosift.simulate.mock import Mock
from radiosift.simulate.population import Population
from radiosift.simulate.telescope import Telescope

_SKA = Telescope(beam_pix=2.5, pixel_arcsec=2.8, channel_hz=30e3, rms_jy=1e-4, noise_power=1.0)
_ASKAP = Telescope(
    beam_pix=5.0, pixel_arcsec=6.0, channel_hz=18518.5, rms_jy=1.6e-3, noise_power=1.15, hole=0.03
)
_WSRT = Telescope(
    beam_pix=3.8,
    beam_ratio=1.25,
    pixel_arcsec=6.0,
    channel_hz=-39062.5,
    rms_jy=5e-4,
    noise_power=1.05,
    cutoff=1.15,
    floor=3e-4,
    hanning=True,
)
_SURVEY = replace(_ASKAP, beam_pix=4.0, beam_ratio=1.4, beam_pa_deg=30, hole=0.06, ripple=0.15)
_ALMA = Telescope(
    beam_pix=4.0,
    beam_ratio=1.3,
    beam_pa_deg=80,
    pixel_arcsec=0.4,
    channel_hz=7.8125e6,
    frequency_hz=1e11,
    rest_frequency_hz=1e11,
    rms_jy=2e-4,
    noise_power=1.05,
    hole=0.03,
)
_DISTANT_GALAXIES = Population(
    count=600,
    shapes=("gaussian", "gaussian", "box", "double"),
    point_fraction=0.5,
    diameter_beams=1.2,
    diameter_scatter=0.4,
    largest_beams=3,
)
_INTERFERENCE = Artefacts(continuum=150, striped=0.05, flagged=0.02)
_EVERYTHING = replace(
    _INTERFERENCE,
    bright_continuum=10,
    noisy=0.02,
    foreground=4.0,
    uncleaned=True,
    edge_noise=2.5,
    round_field=True,
)

# Eight channels and every galaxy are held at once, and the band must stay above zero frequency.
_MOST_CHANNELS, _LONGEST_SIDE, _MOST_GALAXIES = 65_536, 8192, 1_000_000

# Counts are for a cube of 512^3 voxels.
PRESETS = {
    "ska": (_SKA, Population(count=600), Artefacts()),
    "askap": (_ASKAP, Population(count=400), Artefacts()),
    "wsrt": (_WSRT, Population(count=400, template_fraction=1.0), Artefacts()),
    "artefacts": (_SKA, Population(count=600), _INTERFERENCE),
    "survey": (
        _SURVEY,
        Population(count=400, giants=6, pair_fraction=0.1, template_fraction=0.3),
        _EVERYTHING,
    ),
    "alma": (_ALMA, _DISTANT_GALAXIES, Artefacts()),
}


def preset(
    kind: str,
    shape: tuple[int, int, int] = (512, 512, 512),
    *,
    seed: int = 0,
    galaxies: int | None = None,
    templates: tuple[Template, ...] = (),
) -> Mock:
    """A mock of a named kind, with its usual density of galaxies unless a number is given.

    Without `templates`, disc models stand in for real galaxies.
    """
    if min(shape) < 8 or seed < 0 or (galaxies or 0) < 0:
        raise InputError("A mock needs at least 8 pixels a side, and no negative seed or count.")
    telescope, population, artefacts = PRESETS[kind]
    volume, area = math.prod(shape) / 512**3, shape[1] * shape[2] / 512**2
    count = math.ceil(population.count * volume) if galaxies is None else galaxies
    if shape[0] > _MOST_CHANNELS or max(shape[1:]) > _LONGEST_SIDE or count > _MOST_GALAXIES:
        raise InputError(
            f"A mock cube has at most {_LONGEST_SIDE} pixels a side, {_MOST_CHANNELS} channels and "
            f"{_MOST_GALAXIES:,} galaxies. Ask for less."
        )
    return Mock(
        shape=shape,
        telescope=telescope,
        population=replace(
            population,
            count=count,
            giants=round(population.giants * count / population.count),
            templates=templates,
        ),
        artefacts=replace(
            artefacts,
            continuum=round(artefacts.continuum * area),
            bright_continuum=round(artefacts.bright_continuum * area),
        ),
        seed=seed,
    )
