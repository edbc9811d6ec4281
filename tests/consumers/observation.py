"""A small simulated MeasurementSet, and WSClean run on it."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

C = 299_792_458.0
SIZE, PIXEL_ARCSEC = 256, 3.0
RA, DEC = np.radians([150.0, -50.0])
FIRST_HZ, CHANNEL_HZ = 1.41e9, 1e5
ANTENNAS, TIMES = 24, 24
RMS_JY = 1e-4
"""The noise of one channel's image, with natural weights."""
SHALLOW = "-niter", 5000, "-auto-threshold", 5

needs_wsclean = pytest.mark.skipif(not shutil.which("wsclean"), reason="WSClean is not on PATH")


@dataclass(frozen=True)
class Gaussian:
    """A round source at zero-based pixels. `flux` is in RMS_JY, for all channels or each."""

    x: float
    y: float
    flux: float | np.ndarray
    fwhm_pix: float = 0.0


_PLACES = np.random.default_rng(1).uniform(20, SIZE - 20, (20, 2))
FIELD = [Gaussian(*xy, flux) for xy, flux in zip(_PLACES, np.geomspace(6, 200, 20), strict=True)]
"""Twenty points, a bright one, and three resolved sources."""
FIELD += [Gaussian(90, 150, 3000), Gaussian(60, 60, 150, 5)]
FIELD += [Gaussian(170, 80, 600, 16), Gaussian(190, 190, 300, 28)]


def write_measurement_set(path, sky, channels, seed, gain_error=0.0):
    """Observe for eight hours. Each antenna's gain is wrong by `gain_error`, as an rms share."""
    from casacore import tables

    rng = np.random.default_rng(seed)
    places = rng.normal(0, 750, (ANTENNAS, 3)) * [0.8, 1, 0.6]
    first, second = (np.tile(each, TIMES) for each in np.triu_indices(ANTENNAS, 1))
    hours = np.linspace(-4, 4, TIMES).repeat(len(first) // TIMES)
    (x, y, z), angle = (places[second] - places[first]).T, hours * np.pi / 12
    across = np.cos(angle) * x - np.sin(angle) * y
    uvw = np.column_stack(
        [
            np.sin(angle) * x + np.cos(angle) * y,
            np.cos(DEC) * z - np.sin(DEC) * across,
            np.cos(DEC) * across + np.sin(DEC) * z,
        ]
    )
    frequency = FIRST_HZ + CHANNEL_HZ * np.arange(channels)
    u, v, w = uvw.T[:, :, None] * frequency / C
    pixel, values = np.radians(PIXEL_ARCSEC / 3600), np.zeros(u.shape, complex)
    for source in sky:
        east, north = (SIZE // 2 - source.x) * pixel, (source.y - SIZE // 2) * pixel
        phase = u * east + v * north + w * (np.sqrt(1 - east**2 - north**2) - 1)
        taper = (np.pi * source.fwhm_pix * pixel) ** 2 * (u**2 + v**2) / (4 * np.log(2))
        values += RMS_JY * source.flux * np.exp(2j * np.pi * phase - taper)
    gains = 1 + gain_error * rng.normal(size=(ANTENNAS, 2)) @ [1, 1j]
    values *= (gains[first] * gains[second].conj())[:, None]
    noise = rng.normal(0, RMS_JY * np.sqrt(2 * len(u)), (*u.shape, 2, 2)) @ [1, 1j]

    data = tables.makearrcoldesc("DATA", 0j, shape=[channels, 2], valuetype="complex")
    with tables.default_ms(str(path), tables.maketabdesc([data])) as main:
        rows = {"UVW": uvw, "ANTENNA1": first, "ANTENNA2": second, "TIME": 5e9 + 3600 * hours}
        rows |= {"DATA": values[..., None] + noise, "FLAG": np.zeros(noise.shape, bool)}
        _fill(main, rows | dict.fromkeys(("WEIGHT", "SIGMA"), np.ones((len(u), 2))))
    centre = np.array([[[RA, DEC]]])
    for name, columns in {
        "FIELD": dict.fromkeys(("PHASE_DIR", "DELAY_DIR", "REFERENCE_DIR"), centre),
        "POLARIZATION": {"CORR_TYPE": np.array([[9, 12]]), "NUM_CORR": [2]},
        "DATA_DESCRIPTION": {"SPECTRAL_WINDOW_ID": [0]},
        "OBSERVATION": {"TELESCOPE_NAME": ["mock"]},
        "ANTENNA": {"POSITION": places + np.array([5.1e6, 2.0e6, -3.2e6])},
        "SPECTRAL_WINDOW": {
            "NUM_CHAN": [channels],
            "CHAN_FREQ": frequency[None],
            "CHAN_WIDTH": np.full((1, channels), CHANNEL_HZ),
            "REF_FREQUENCY": [FIRST_HZ],
        },
    }.items():
        with tables.table(str(path / name), readonly=False, ack=False) as table:
            _fill(table, columns)
    return path


def _fill(table, columns):
    table.addrows(len(next(iter(columns.values()))))
    for name, column in columns.items():
        table.putcol(name, column)


def wsclean(measurement_set, name, *options):
    """Image it, and return the start of the names of the files."""
    prefix = measurement_set.parent / name
    usual = f"-j 1 -quiet -size {SIZE} {SIZE} -scale {PIXEL_ARCSEC}asec -weight briggs 0"
    usual += " -use-wgridder -no-update-model-required -no-mf-weighting -mgain 0.8"
    command = ["wsclean", *usual.split(), "-name", prefix, *options, measurement_set]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return prefix


def stacked(prefix, kind, channels):
    """Join the files of single channels into a cube, as pipelines do, and return its path."""
    paths = [f"{prefix}-{channel:04}-{kind}.fits" for channel in range(channels)]
    planes, cube = [fits.getdata(path) for path in paths], Path(f"{prefix}-{kind}-cube.fits")
    fits.writeto(cube, np.concatenate(planes, axis=1), fits.getheader(paths[0]), overwrite=True)
    return cube
