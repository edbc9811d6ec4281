"""Mock surveys: one sky as overlapping fields, and an optical catalogue of it."""

from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable
from astropy.wcs import WCS

# Counts of galaxies rise by this many dex in a magnitude, down to the limit.
_COUNT_SLOPE, _LIMIT_MAG = 0.35, 24.0
_HOST_MAG, _HOST_SCATTER_MAG = 21.0, 1.7


def overlapping_fields(
    hdu: fits.PrimaryHDU, counts: tuple[int, ...], overlap: int
) -> Iterator[fits.PrimaryHDU]:
    """Cut the last axes into `counts` parts each. Neighbours share `overlap` pixels or channels."""
    counts = (1,) * (hdu.data.ndim - len(counts)) + counts
    spans = [
        [
            slice(max(start - overlap // 2, 0), stop + overlap // 2)
            for start, stop in pairwise(np.linspace(0, size, count + 1).astype(int).tolist())
        ]
        for size, count in zip(hdu.data.shape, counts, strict=True)
    ]
    for window in product(*spans):
        header = hdu.header.copy()
        for axis, part in enumerate(window[::-1], 1):
            header[f"CRPIX{axis}"] = header.get(f"CRPIX{axis}", 1) - part.start
        yield fits.PrimaryHDU(hdu.data[window], header)


def optical_table(
    header: fits.Header,
    host_xy: np.ndarray,
    per_deg2: float,
    rng: np.random.Generator,
    error_arcsec: float = 0.1,
    host_mag: float | None = _HOST_MAG,
) -> QTable:
    """List unrelated galaxies at random places, and the hosts that are brighter than the limit.

    `host` is the index into `host_xy`, shape (n, 2), or -1. With no `host_mag`, hosts are as bright
    as other galaxies, and all are listed.
    """
    sky, size = WCS(header).celestial, np.array([header["NAXIS1"], header["NAXIS2"]])
    pixel_deg = abs(header["CDELT2"])
    # The table reaches beyond the field, as a survey's does.
    others = rng.uniform(
        -0.1 * size, 1.1 * size, (rng.poisson(per_deg2 * np.prod(1.2 * size * pixel_deg)), 2)
    )
    xy = np.vstack([host_xy, others])
    xy += rng.normal(0, error_arcsec / 3600 / pixel_deg, xy.shape)
    magnitudes = _LIMIT_MAG + np.log10(rng.random(len(xy))) / _COUNT_SLOPE
    if host_mag is not None:
        magnitudes[: len(host_xy)] = rng.normal(host_mag, _HOST_SCATTER_MAG, len(host_xy))
    ra, dec = sky.wcs_pix2world(xy, 0).T * u.deg
    host = np.r_[np.arange(len(host_xy)), np.full(len(others), -1)]
    table = QTable({"ra": ra, "dec": dec, "mag": magnitudes, "host": host})
    return table[rng.permutation(np.flatnonzero(magnitudes < _LIMIT_MAG))]


def schechter_galaxies(
    rng: np.random.Generator,
    count: int,
    redshifts: tuple[float, float],
    slope: float,
    log_knee: float,
    least_log_mass: float,
) -> QTable:
    """Draw HI discs evenly in volume. Sizes and rotation speeds follow from their masses."""
    from astropy.cosmology import Planck18

    def drawn(grid: np.ndarray, density: np.ndarray) -> np.ndarray:
        enclosed = np.r_[0, np.cumsum(density[1:] + density[:-1])]
        return np.interp(rng.random(count), enclosed / enclosed[-1], grid)

    steps = np.linspace(least_log_mass, log_knee + 1.3, 1000)
    ratio = 10 ** (steps - log_knee)
    log_mass = drawn(steps, ratio ** (slope + 1) * np.exp(-ratio))
    steps = np.linspace(*redshifts, 1000)
    redshift = drawn(steps, Planck18.differential_comoving_volume(steps).value)
    mpc = np.interp(redshift, steps, Planck18.luminosity_distance(steps).value)
    diameter_mpc = 10 ** (0.5 * log_mass - 6.25 + rng.normal(0, 0.06, count))
    return QTable(
        {
            "mass_hi": 10**log_mass * u.solMass,
            "redshift": redshift,
            "flux_hz": 10**log_mass / (49.7 * mpc**2) * u.Jy * u.Hz,
            "diameter": (diameter_mpc * (1 + redshift) ** 2 / mpc * u.rad).to(u.arcsec),
            "rotation": 10 ** (0.28 * (log_mass - 9) + rng.normal(1.95, 0.08, count)) * u.km / u.s,
            "inclination": np.degrees(np.arccos(rng.random(count))) * u.deg,
        }
    )
