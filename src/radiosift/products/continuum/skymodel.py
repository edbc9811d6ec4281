"""A sky model in the text format of makesourcedb, which DP3 and LSMTool read."""

from pathlib import Path

import numpy as np

from radiosift.core.gaussians import shape_matrices
from radiosift.core.quality import Quality
from radiosift.io.tables.writing import plain_values
from radiosift.products.continuum.catalogue import jy_per_flux
from radiosift.products.continuum.equatorial import j2000_places
from radiosift.products.findings import ImageFindings

_FORMAT = (
    "FORMAT = Name, Type, Patch, Ra, Dec, I, Q, U, V, MajorAxis, MinorAxis, Orientation, "
    "OrientationIsAbsolute='true', ReferenceFrequency='{:.9e}', SpectralIndex='[]'"
)


def write_skymodel(findings: ImageFindings, folder: Path) -> None:
    """A patch for each source. Failed fits and upper limits are left out."""
    cube, rows, parts = findings.cube, findings.sources.rows, findings.sources.gaussians
    places, centres = (j2000_places(cube, each["x"], each["y"]) for each in (parts, rows))
    major, minor, angle = places.on_sky(np.nan_to_num(shape_matrices(parts)))
    flux, owners = parts["integrated_flux"] * jy_per_flux(findings.noise, parts), parts["source"]
    indices = np.full(len(rows), np.nan)
    if "spectral_index" in findings.catalogue.colnames:
        indices = plain_values(findings.catalogue["spectral_index"])
    usable = np.isfinite(flux + places.lon_lat[0] + centres.lon_lat[0][owners])
    usable &= (parts["flags"] | rows["flags"][owners]) & Quality.UPPER_LIMIT == 0
    (frequency,), previous = cube.spectral.frequency_at(np.zeros(1)), -1
    lines, ids = [_FORMAT.format(frequency), ""], findings.ids
    for row, owner in zip(np.flatnonzero(usable).tolist(), owners[usable].tolist(), strict=True):
        patch = f"s{ids[owner]}"
        if owner != previous:
            lines.append(f", , {patch}, {_position(*centres.lon_lat[:, owner].tolist())}")
        previous = owner
        resolved = major[row] > 0 and not parts["flags"][row] & Quality.UNRESOLVED
        shape = f"{major[row]:.6g}, {minor[row]:.6g}, {angle[row]:.3f}" if resolved else "0, 0, 0"
        index = "" if np.isnan(indices[owner]) else f"{indices[owner]:.4f}"
        lines.append(
            f"{patch}_c{row + 1}, {'GAUSSIAN' if resolved else 'POINT'}, {patch}, "
            f"{_position(*places.lon_lat[:, row].tolist())}, {flux[row]:.6e}, 0, 0, 0, {shape}, "
            f"true, {frequency:.9e}, [{index}]"
        )
    (folder / "sources.skymodel").write_text("\n".join(lines) + "\n", encoding="ascii")


def _position(ra: float, dec: float) -> str:
    """Colons mean hours, and dots degrees."""
    hours = _sexagesimal(round(ra * 240e6) % (86_400 * 10**6), ":")
    return f"{hours}, {'-' if dec < 0 else '+'}{_sexagesimal(round(abs(dec) * 3600e6), '.')}"


def _sexagesimal(millionths: int, mark: str) -> str:
    seconds, fraction = divmod(millionths, 10**6)
    return f"{seconds // 3600:02}{mark}{seconds // 60 % 60:02}{mark}{seconds % 60:02}.{fraction:06}"
