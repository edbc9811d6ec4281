"""Results folders whose rows are written by hand."""

import json

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import QTable

from radiosift.core.spectral_axis import C_KMS, HI_HZ
from radiosift.io.tables.writing import write_ecsv

CENTRE = SkyCoord(150 * u.deg, -30 * u.deg)
KMS = u.km / u.s
CHANNEL_KMS = 10


def places(east, north, centre=CENTRE):
    """Offsets are in arcsec."""
    east, north = np.broadcast_arrays(np.atleast_1d(east), north)
    return centre.directional_offset_by(
        np.arctan2(east, north) * u.rad, np.hypot(east, north) * u.arcsec
    )


def write_field(folder, rows, *, rms=1e-3, beam=10, centre=CENTRE, frame="icrs", **meta):
    """Each row gives what is unusual, with offsets in arcsec. A `velocity` makes a cube."""

    def each(name, usual):
        return np.array([row.get(name, usual) for row in rows], float)

    sky = places(each("east", 0), each("north", 0), centre)
    ahead = sky.directional_offset_by(each("pa", 0) * u.deg, 1 * u.arcsec).transform_to(frame)
    sky, count = sky.transform_to(frame), len(rows)
    table = QTable({"id": np.arange(1, count + 1), "name": np.full(count, "RS J1")})
    table["flags"] = np.where(each("major", 0) > 0, 0, 64) + each("flags", 0).astype(int)
    for axis in "xy":
        table[axis], table[f"{axis}_err"] = each(axis, 500), each("error", 0.3) / 2
        table[f"{axis}_min"], table[f"{axis}_max"] = table[axis] - 5, table[axis] + 5
    angles = (sky.spherical.lon.deg, sky.spherical.lat.deg)
    for name, values in zip("lb" if frame == "galactic" else ("ra", "dec"), angles, strict=True):
        table[name], table[f"{name}_err"] = values * u.deg, each("error", 0.3) / 3600 * u.deg
    flux = each("flux", 0.05)
    table["probability"], table["snr"] = each("probability", 1), np.abs(flux) / rms
    table["rms"], table["flux"] = np.full(count, rms) * u.Jy / u.beam, flux * u.Jy
    table["major"], table["minor"] = each("major", 0) * u.arcsec, each("minor", 0) * u.arcsec
    table["pa"] = sky.position_angle(ahead).deg % 180 * u.deg
    if is_cube := any("velocity" in row for row in rows):
        stretch = 1 + each("velocity", 0) / C_KMS
        for name, values, unit in (
            ("redshift", stretch - 1, 1),
            ("frequency", each("rest_hz", HI_HZ) / stretch, u.Hz),
            ("velocity", each("velocity", 0), KMS),
        ):
            table[name] = values * unit
        table["redshift_err"] = stretch * CHANNEL_KMS / C_KMS
        table["frequency_err"] = table["frequency"] * CHANNEL_KMS / C_KMS
        table["w20"], table["z"], table["z_err"] = each("w20", 100) * KMS, each("z", 200), 1.0
        half = each("w20", 100) / 2 / CHANNEL_KMS
        table["z_min"], table["z_max"] = each("z", 200) - half, each("z", 200) + half
        table["flux"] = flux * u.Jy * KMS
    else:
        table["components"] = each("components", 1).astype(int)
    system = {"galactic": "GLON"}.get(frame, frame.upper())
    equinox = {"fk4": 1950.0, "fk5": 2000.0}.get(frame)
    table.meta = {"format_version": 1, "frame": system, "equinox": equinox} | meta
    folder.mkdir(parents=True)
    write_ecsv(table, folder / "catalogue.ecsv")
    searched = {"shape": [400 if is_cube else 1, 1000, 1000], "beam_deg": [beam / 3600] * 2 + [0]}
    record = {"mode": "line" if is_cube else "continuum", "input": searched}
    (folder / "run.json").write_text(json.dumps(record))
    return folder
