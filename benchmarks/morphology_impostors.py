"""Simulated things that are no radio galaxy, which a classifier learns to call unfamiliar.

Each kind is a function of places, which are complex numbers in units of the thing's radius.
"""

import numpy as np
from scipy import fft, ndimage

from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.morphology.pictures import BEAM_PIX

SIDE = 150

# Under four beams across, a disc or a shell cannot be told from a small radio galaxy.
_RADIUS_PIX = (6, 45)
_SNR = (8, 1000)
_WAVENUMBERS = np.hypot(fft.fftfreq(SIDE)[:, None], fft.rfftfreq(SIDE))


def log_uniform(rng, low, high):
    return low * (high / low) ** rng.random()


def beam_noise(rng, shape, beam_pix=BEAM_PIX):
    """Make noise of rms 1 that is correlated over about a beam."""
    sigma = beam_pix / FWHM_PER_SIGMA * rng.uniform(0.65, 1)
    noise = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), sigma, mode="wrap")
    return noise / noise.std()


def _turbulence(rng, radius_pix):
    """Make a field of rms 1 with structure on all scales below `radius_pix`."""
    amplitude = np.hypot(_WAVENUMBERS, 0.3 / radius_pix) ** -rng.uniform(1.4, 2.2)
    field = fft.irfft2(fft.rfft2(rng.normal(size=(SIDE, SIDE))) * amplitude)
    return (field - field.mean()) / field.std()


def _disc(rng, places):
    radius = np.abs(places)
    arms = np.cos(2 * np.angle(places) + rng.uniform(3, 8) * np.log(radius + 0.1))
    light = np.exp(-((1.5 * radius) ** rng.uniform(1, 4))) * (1 + rng.uniform(0, 0.7) * arms)
    return light + rng.choice([0, 2 * rng.random()]) * np.exp(-((radius / 0.1) ** 2))


def _shell(rng, places):
    squared = np.abs(places) ** 2
    outer, inner = (np.sqrt(np.maximum(edge**2 - squared, 0)) for edge in (1, rng.uniform(0.6, 1)))
    sides = np.cos(rng.integers(1, 3) * np.angle(places) + rng.uniform(0, 2 * np.pi))
    return (outer - 0.97 * inner) * np.exp(rng.uniform(0, 0.8) * sides * squared.clip(max=1))


def _halo(rng, places):
    return np.exp(-rng.uniform(1.5, 3) * np.hypot(np.abs(places), 0.15))


def _nebula(rng, places):
    """Draw an HII region: a few overlapping clouds, some with a dense knot."""
    light = np.exp(-(np.abs(places) ** rng.uniform(2, 5)))
    for _ in range(rng.integers(4)):
        distance = np.abs(places - rng.normal(0, 0.45, 2) @ [1, 1j])
        light += rng.lognormal(0, 0.9) * np.exp(-((distance / log_uniform(rng, 0.1, 0.6)) ** 2))
    return light


def _stripes(rng, places):
    ripple = np.cos(places.real * rng.uniform(5, 15) + rng.normal(0, 0.5))
    return ripple * np.exp(-0.5 * np.abs(places) ** 2)


def _sidelobes(rng, places):
    """Draw the rings or the spokes of a source that was poorly cleaned."""
    radius = np.abs(places)
    rings = np.cos(radius * rng.uniform(8, 20))
    spokes = np.cos(rng.integers(3, 7) * np.angle(places)) ** 8
    return (rings if rng.random() < 0.5 else spokes) * np.exp(-radius) / (radius + 0.3)


# Each kind's share, and the greatest rms of the logarithm of its clumps.
_KINDS = {
    _disc: (0.2, 0.4),
    _shell: (0.2, 0.5),
    _halo: (0.2, 0.4),
    _nebula: (0.28, 0.8),
    _stripes: (0.06, 0.3),
    _sidelobes: (0.06, 0.3),
}


def impostor(rng):
    """Draw one through FIRST's beam and without noise, in units of the noise that it should get."""
    kind = rng.choice(list(_KINDS), p=[share for share, _ in _KINDS.values()])
    radius = log_uniform(rng, *_RADIUS_PIX)
    y, x = np.indices((SIDE, SIDE)) - (SIDE - 1) / 2 - rng.normal(0, 0.1 * radius, (2, 1, 1))
    turned = (x + 1j * y) * np.exp(2j * np.pi * rng.random()) / radius
    places = turned.real + 1j * turned.imag / rng.uniform(0.55, 1)
    clumps = np.exp(rng.uniform(0, _KINDS[kind][1]) * _turbulence(rng, radius))
    # What is too large for a picture is shrunk, and its beam with it.
    beam = BEAM_PIX * (rng.uniform(0.4, 1) if radius > 25 else 1)
    light = ndimage.gaussian_filter(kind(rng, places) * clumps, beam / FWHM_PER_SIGMA)
    snr = log_uniform(rng, _SNR[0], 60 if kind is _halo else _SNR[1])
    return (light * snr / light.max()).astype(np.float32)
