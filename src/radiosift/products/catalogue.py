"""The catalogue: sources in sky coordinates and physical units."""

import numpy as np
from astropy import units as u
from astropy.table import QTable
from astropy.utils.masked import Masked

from radiosift.beam import ellipse_axes, ellipse_matrix
from radiosift.cube import Cube
from radiosift.grid import Grid
from radiosift.products.distances import luminosity_distance_mpc
from radiosift.source import Source
from radiosift.spectral import C_KMS
from radiosift.version import __version__

FORMAT_VERSION = 1

KMS = u.km / u.s
_LEAST_HUBBLE_KMS = 1000.0
_SOLAR_MASS_PER_JY_HZ_MPC2 = 49.7
# Galaxies move this fast against the Hubble flow, which limits a distance from a redshift.
_PECULIAR_KMS = 250.0

DESCRIPTIONS = {
    "id": "Label in the mask",
    "name": "IAU-style name",
    "flags": "Sum of quality bits",
    "x": "Centroid, zero-based pixel",
    "y": "Centroid, zero-based pixel",
    "z": "Centroid, zero-based channel",
    "ra": "Right ascension",
    "dec": "Declination",
    "l": "Longitude",
    "b": "Latitude",
    "probability": "Chance that the row is real, in this cube",
    "snr": "Integrated signal-to-noise",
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
    "distance": "Planck18 luminosity distance",
    "mass_hi": "HI mass",
    "major": "Deconvolved FWHM of the major axis",
    "minor": "Deconvolved FWHM of the minor axis",
    "pa": "Angle of the major axis, north through east",
    "pa_kin": "Angle of the receding side, north through east",
    "inclination": "Inclination of the disc; 0 is face-on",
}


def build_catalogue(sources: list[Source], probability: np.ndarray, grid: Grid) -> QTable:
    """One row per source, in the order given. What the cube cannot say is masked."""
    cube = grid.cube

    def pairs(name: str) -> np.ndarray:
        """Shape (2, source): values and errors."""
        return np.array([getattr(each.line, name) for each in sources], float).reshape(-1, 2).T

    x, y, z = pairs("x"), pairs("y"), pairs("z")
    jacobian = cube.north_east_per_pixel(x[0], y[0])
    lon, lat = cube.sky.wcs_pix2world(x[0], y[0], 0)
    lon %= 360
    if not cube.has_sky:
        lon, lat, jacobian = lon * np.nan, lat * np.nan, jacobian * np.nan
    north_error, east_error = np.hypot(jacobian[:, :, 0].T * x[1], jacobian[:, :, 1].T * y[1])
    equatorial = cube.sky.wcs.lngtyp == "RA" or not cube.has_sky
    channel = np.rint(z[0]).astype(int)
    jy_per_beam = cube.jy_per_beam[channel] * u.Jy / u.beam

    columns: dict[str, object] = {
        "id": np.arange(1, len(sources) + 1),
        "name": np.array(
            _names(lon, lat, cube) if cube.has_sky else _pixel_names(x[0], y[0], z[0]), str
        ),
        "flags": np.array([each.flags for each in sources], int),
        "x": x,
        "y": y,
        "z": z,
        "ra" if equatorial else "l": [lon, east_error] * u.deg,
        "dec" if equatorial else "b": [lat, north_error] * u.deg,
        "probability": np.asarray(probability, float),
        "snr": np.array([each.snr for each in sources], float),
        "peak": [each.peak for each in sources] * jy_per_beam,
        "rms": [each.rms for each in sources] * jy_per_beam,
    }
    if np.isnan(cube.jy_per_pixel).all() or not cube.spectral.known:
        columns["sum"] = pairs("total")
    for axis, name in zip((2, 1, 0), "xyz", strict=True):
        columns[f"{name}_min"] = np.array([each.window[axis].start for each in sources], int)
        columns[f"{name}_max"] = np.array([each.window[axis].stop - 1 for each in sources], int)
    columns |= _spectral_columns(
        cube, z, pairs("w20"), pairs("w50"), pairs("total") * cube.jy_per_pixel[channel]
    )
    shape = [pairs(name) for name in ("major", "minor", "angle", "kinematic_angle", "inclination")]
    columns |= _shape_columns(cube, jacobian * grid.step, *shape)
    return _table(columns, cube)


def _spectral_columns(
    cube: Cube, z: np.ndarray, w20: np.ndarray, w50: np.ndarray, jy_channels: np.ndarray
) -> dict[str, u.Quantity]:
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
    flux = jy_channels * channel_kms
    flux_hz = flux * frequency / C_KMS
    distance = np.full(len(redshift), np.nan)
    far = (redshift * C_KMS >= _LEAST_HUBBLE_KMS) & axis.is_hi
    distance[far] = luminosity_distance_mpc(redshift[far])
    distance_error = np.hypot(redshifts[1], _PECULIAR_KMS / C_KMS) / np.where(far, redshift, np.nan)
    # Absorption measures a column, not a mass.
    mass = _SOLAR_MASS_PER_JY_HZ_MPC2 * distance**2 * np.where(flux_hz[0] > 0, flux_hz[0], np.nan)
    return {
        "frequency": [frequency, frequency * relative_error] * u.Hz,
        "redshift": redshifts,
        "velocity": redshifts * C_KMS * KMS,
        "w20": w20 * channel_kms * KMS,
        "w50": w50 * channel_kms * KMS,
        "flux_hz": flux_hz * u.Jy * u.Hz,
        "flux": flux * u.Jy * KMS,
        "distance": [distance, distance * distance_error] * u.Mpc,
        "mass_hi": [mass, mass * np.hypot(flux[1] / flux[0], 2 * distance_error)] * u.solMass,
    }


def _shape_columns(
    cube: Cube,
    north_east: np.ndarray,
    major: np.ndarray,
    minor: np.ndarray,
    angle: np.ndarray,
    kinematic: np.ndarray,
    inclination: np.ndarray,
) -> dict[str, u.Quantity]:
    """`north_east` turns steps on the search grid into degrees, at each source."""
    on_sky = (
        np.array(
            [
                ellipse_axes(matrix @ ellipse_matrix(*ellipse) @ matrix.T)
                for matrix, *ellipse in zip(north_east, major[0], minor[0], angle[0], strict=True)
            ]
        )
        .reshape(-1, 3)
        .T
    )
    # Without a beam there is nothing to deconvolve by.
    known = 1.0 if cube.beam is not None else np.nan
    pixel_deg = np.sqrt(
        np.abs(
            north_east[:, 0, 0] * north_east[:, 1, 1] - north_east[:, 0, 1] * north_east[:, 1, 0]
        )
    )
    receding = kinematic[0] + (0 if cube.spectral.recedes else np.pi)
    north, east = np.einsum(
        "nij,jn->in", north_east, np.array([np.cos(receding), np.sin(receding)])
    )
    return {
        "major": known * 3600 * np.array([on_sky[0], major[1] * pixel_deg]) * u.arcsec,
        "minor": known * 3600 * np.array([on_sky[1], minor[1] * pixel_deg]) * u.arcsec,
        "pa": known * np.degrees([on_sky[2], angle[1]]) * u.deg,
        "pa_kin": (1 if cube.spectral.known else np.nan)
        * np.degrees([np.arctan2(east, north) % (2 * np.pi), kinematic[1]])
        * u.deg,
        "inclination": known * np.degrees(inclination) * u.deg,
    }


def _table(columns: dict, cube: Cube) -> QTable:
    """Split (value, error) pairs into two columns, and mask the quantities that are NaN."""
    flat, described = {}, {}
    for name, values in columns.items():
        flat[name] = values[0] if values.ndim == 2 else values
        described[name] = DESCRIPTIONS.get(name, "Edge of the mask's bounding box, inclusive")
        if values.ndim == 2:
            flat[f"{name}_err"], described[f"{name}_err"] = values[1], f"One-sigma error of {name}"
    flat = {name: masked_if_unknown(values) for name, values in flat.items()}
    wcs = cube.sky.wcs
    meta = {
        "format_version": FORMAT_VERSION,
        "radiosift_version": __version__,
        "input": cube.name,
        "frame": wcs.radesys if wcs.lngtyp == "RA" else wcs.lngtyp,
        "equinox": None if np.isnan(wcs.equinox) else float(wcs.equinox),
        "specsys": cube.spectral.frame,
        "masked": explain_masking(cube),
    }
    return QTable(flat, descriptions=described, meta=meta)


def masked_if_unknown(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f" or not np.isnan(values).any():
        return values
    masked = Masked if isinstance(values, u.Quantity) else np.ma.MaskedArray
    return masked(values, mask=np.isnan(values))


def explain_masking(cube: Cube) -> list[str]:
    """Why columns are masked for the whole cube, and what would fill them."""
    if not cube.has_sky:
        return [
            "The file has no header, so only pixel positions and sums, in its own unit, are given."
        ]
    reasons = []
    if cube.unit is None:
        reasons.append(
            "The pixel unit is unknown, so fluxes are masked; `sum` is in the file's own unit."
        )
    if cube.beam is None:
        lost = "fluxes and sizes" if np.isnan(cube.jy_per_pixel).all() else "sizes, peak and rms"
        reasons.append(f"There is no beam, so {lost} are masked. Supply one with --beam.")
    if not cube.spectral.known:
        reasons.append("The spectral axis is unknown, so velocities, widths and fluxes are masked.")
    elif cube.spectral.rest_frequency_hz is None:
        lost = "velocities" if cube.spectral.redshift is None else "frequencies, flux_hz"
        reasons.append(
            f"There is no rest frequency, so {lost} and masses are masked. "
            "Supply one with --rest-frequency."
        )
    return reasons


def _pixel_names(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> list[str]:
    return ["RS x{:.0f} y{:.0f} z{:.0f}".format(*place) for place in zip(x, y, z, strict=True)]


def _names(lon: np.ndarray, lat: np.ndarray, cube: Cube) -> list[str]:
    """Coordinates are truncated, as the IAU asks. A letter parts sources that share a name."""
    wcs = cube.sky.wcs
    names, seen = [], dict[str, int]()
    for longitude, latitude in zip(lon, lat, strict=True):
        sign = "-" if latitude < 0 else "+"
        if wcs.lngtyp == "RA":
            epoch = "B" if wcs.radesys.startswith("FK4") else "J"
            tenths, arcsec = int(longitude * 2400), int(abs(latitude) * 3600)
            name = (
                f"RS {epoch}{tenths // 36000:02}{tenths // 600 % 60:02}{tenths % 600 / 10:04.1f}"
                f"{sign}{arcsec // 3600:02}{arcsec // 60 % 60:02}{arcsec % 60:02}"
            )
        else:
            along, across = (int(abs(angle) * 1e3) / 1e3 for angle in (longitude, latitude))
            name = f"RS {wcs.lngtyp[0]}{along:07.3f}{sign}{across:06.3f}"
        seen[name] = seen.get(name, 0) + 1
        names.append(name if seen[name] == 1 else name + np.base_repr(seen[name] + 9, 36).lower())
    return names
