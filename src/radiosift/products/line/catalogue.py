"""The catalogue of a line cube: sources in sky coordinates and physical units."""

from dataclasses import replace
from itertools import chain

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.core.beam import ellipse_matrix
from radiosift.core.cube import Cube
from radiosift.core.grid import Grid
from radiosift.core.spectral_axis import C_KMS
from radiosift.io.wcs.axes import SIGNED_STOKES
from radiosift.line.source import Source
from radiosift.products.columns import Columns, Places, make_table
from radiosift.products.line.distances import luminosity_distance_mpc

KMS = u.km / u.s
_LEAST_HUBBLE_KMS = 1000.0
_SOLAR_MASS_PER_JY_HZ_MPC2 = 49.7
# Galaxies move this fast against the Hubble flow, which limits a distance from a redshift.
_PECULIAR_KMS = 250.0

_DESCRIPTIONS = {
    "z": "Centroid, zero-based channel",
    "probability": "Chance that the row is real, in this cube",
    "peak": "Brightest voxel in the mask",
    "rms": "Noise per voxel at the source",
    "sum": "Sum of the source's voxels, in the file's own unit",
    "frequency": "Flux-weighted frequency",
    "redshift": "Flux-weighted redshift",
    "velocity": "Optical velocity, c times redshift",
    "w20": "Rest-frame width at 20% of the peak, corrected for spectral resolution",
    "w50": "Rest-frame width at 50% of the peak, corrected for spectral resolution",
    "flux_hz": "Line flux",
    "flux": "Line flux over rest-frame velocity",
    "flux_mask": "Plain sum inside the mask",
    "distance": "Planck18 luminosity distance",
    "mass_hi": "HI mass",
    "pa_kin": "Angle of the receding side, north through east",
    "inclination": "Inclination of the disc; 0 is face-on",
}


def build_catalogue(sources: list[Source], probability: np.ndarray, grid: Grid) -> QTable:
    """One row per source, in the order given. What the cube cannot say is masked."""
    cube = grid.cube

    def pairs(name: str) -> np.ndarray:
        """Shape (2, source): values and errors."""
        estimates = (getattr(each.line, name) for each in sources)
        return np.fromiter(chain.from_iterable(estimates), float).reshape(-1, 2).T

    x, y, z = pairs("x"), pairs("y"), pairs("z")
    places, channel = Places.at(cube, x[0], y[0], z[0]), np.rint(z[0]).astype(int)
    jy_per_beam = cube.jy_per_beam[channel] * cube.peak_scale(*places.xy) * u.Jy / u.beam
    flags = np.array([each.flags for each in sources], int)
    columns = places.identities(flags, x=x[0], y=y[0], z=z[0]) | {"x": x, "y": y, "z": z}
    columns |= places.coordinates(x[1], y[1]) | {
        "probability": np.asarray(probability, float),
        "snr": np.array([each.snr for each in sources], float),
        "peak": [each.peak for each in sources] * jy_per_beam,
        "rms": [each.rms for each in sources] * jy_per_beam,
    }
    if np.isnan(cube.jy_per_pixel).all() or not cube.spectral.known:
        columns["sum"] = pairs("integrated_flux")
    for axis, name in zip((2, 1, 0), "xyz", strict=True):
        columns[f"{name}_min"] = np.array([each.window[axis].start for each in sources], int)
        columns[f"{name}_max"] = np.array([each.window[axis].stop - 1 for each in sources], int)
    sums = pairs("integrated_flux"), np.reshape([each.mask_flux for each in sources], (-1, 2)).T
    columns |= _spectral_columns(
        cube,
        z,
        pairs("w20"),
        pairs("w50"),
        np.array(sums) * cube.jy_per_pixel[channel] * places.flux_scale,
    )
    shape = [pairs(name) for name in ("major", "minor", "angle", "kinematic_angle", "inclination")]
    on_grid = replace(places, north_east=places.north_east * grid.step)
    return make_table(columns | _shape_columns(on_grid, *shape), _DESCRIPTIONS, cube)


def _spectral_columns(
    cube: Cube, z: np.ndarray, w20: np.ndarray, w50: np.ndarray, jy_channels: np.ndarray
) -> Columns:
    axis = cube.spectral
    channel_kms, frequency, redshift = (
        axis.width_at(z[0]),
        axis.frequency_at(z[0]),
        axis.redshift_at(z[0]),
    )
    if not axis.known:
        channel_kms = channel_kms * np.nan
    relative_error = z[1] * channel_kms / C_KMS
    redshifts = np.array([redshift, (1 + redshift) * relative_error])
    flux, flux_mask = jy_channels * channel_kms
    flux_hz = flux * frequency / C_KMS
    distance = np.full(len(redshift), np.nan)
    far = (redshift * C_KMS >= _LEAST_HUBBLE_KMS) & axis.is_hi
    distance[far] = luminosity_distance_mpc(redshift[far])
    distance_error = np.hypot(redshifts[1], _PECULIAR_KMS / C_KMS) / np.where(far, redshift, np.nan)
    # Absorption measures a column, not a mass, and so does the polarised part of a line.
    emits = (flux_hz[0] > 0) & (cube.stokes not in SIGNED_STOKES)
    mass = _SOLAR_MASS_PER_JY_HZ_MPC2 * distance**2 * np.where(emits, flux_hz[0], np.nan)
    return {
        "frequency": [frequency, frequency * relative_error] * u.Hz,
        "redshift": redshifts,
        "velocity": redshifts * C_KMS * KMS,
        "w20": w20 * channel_kms * KMS,
        "w50": w50 * channel_kms * KMS,
        "flux_hz": flux_hz * u.Jy * u.Hz,
        "flux": flux * u.Jy * KMS,
        "flux_mask": flux_mask * u.Jy * KMS,
        "distance": [distance, distance * distance_error] * u.Mpc,
        "mass_hi": [mass, mass * np.hypot(flux[1] / flux[0], 2 * distance_error)] * u.solMass,
    }


def _shape_columns(
    places: Places,
    major: np.ndarray,
    minor: np.ndarray,
    angle: np.ndarray,
    kinematic: np.ndarray,
    inclination: np.ndarray,
) -> Columns:
    """The pixels of `places` are those of the search grid."""
    cube = places.cube
    ellipses = np.reshape(list(map(ellipse_matrix, major[0], minor[0], angle[0])), (-1, 2, 2))
    receding = kinematic[0] + (0 if cube.spectral.recedes else np.pi)
    north, east = np.einsum(
        "nij,jn->in", places.north_east, np.array([np.cos(receding), np.sin(receding)])
    )
    return places.shapes(ellipses, [major[1], minor[1], angle[1]]) | {
        "pa_kin": (1 if cube.spectral.known else np.nan)
        * np.degrees([np.arctan2(east, north) % (2 * np.pi), kinematic[1]])
        * u.deg,
        "inclination": (np.nan if cube.beam is None else 1) * np.degrees(inclination) * u.deg,
    }
